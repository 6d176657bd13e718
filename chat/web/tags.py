from typing import Any

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from chat import limits, providers, wording
from chat.rendering.direction import direction
from memory.models import Agent

register = template.Library()
register.filter("direction", direction)
register.simple_tag(providers.local_model, name="local_model")


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon {}" aria-hidden="true"><use href="{}#{}"/></svg>', f"i-{name}", _SPRITE, name)


@register.simple_tag
def site_setting(name: str) -> Any:
    return {"signup": settings.RAWI_SIGNUP, "mail": bool(settings.RAWI_MAIL_URL)}[name]


@register.filter
def agent_name(agent: Agent) -> str:
    """A ready-made agent's name is translated until staff change it."""
    return gettext(agent.name) if agent.shipped.get("name") == agent.name else agent.name


@register.filter
def remembers(mode: str) -> object:
    return wording.REMEMBERS[mode]


@register.filter
def dollars(amount: float | None) -> str:
    if not isinstance(amount, int | float):
        return "–"
    size = abs(amount)
    digits = f"{size:,.2f}" if size >= 0.1 or not size else f"{size:.4f}" if size >= 0.0001 else "0.0001"
    return f"{'−' * (amount < 0)}{'<' * (0 < size < 0.0001)}${digits}"


@register.filter
def count(number: float | None) -> str:
    return f"{number:,.0f}" if isinstance(number, int | float) else "–"


@register.filter
def share_of(part: float | None, whole: float | None) -> str:
    return f"{part / whole:.0%}" if isinstance(part, int | float) and whole else "–"


@register.filter
def megabytes(size: int) -> int:
    return size // limits.MB


@register.filter
def gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f}"


_SPRITE = static("icons.svg")
