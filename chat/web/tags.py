"""The tags and filters that templates load as `rawi`."""

from typing import Any

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from chat import site, wording
from chat.accounts import second_factor, setup
from chat.rendering.direction import direction
from chat.web import numbers
from memory.models import Agent
from memory.scope import rules_of

_SPRITE = static("icons.svg")
_LOGO = static("logo.svg")

register = template.Library()
register.simple_tag(site.name, name="site_name")
register.filter("needs_second_factor", second_factor.is_required)
register.filter(direction)
register.filter(numbers.dollars)
register.filter(numbers.count)
register.filter(numbers.share_of)
register.filter(numbers.megabytes)
register.filter(numbers.gigabytes)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon i-{}" aria-hidden="true"><use href="{}#{}"/></svg>', name, _SPRITE, name)


@register.simple_tag
def site_setting(name: str) -> Any:
    of_the_environment = {"signup": settings.RAWI_SIGNUP, "mail": bool(settings.RAWI_MAIL_URL)}
    return (of_the_environment | {"notice": site.stored.notice, "terms": bool(site.stored.terms)})[name]


@register.simple_tag
def site_logo() -> str:
    return _of_the_site("logo") if site.stored.logo_type else _LOGO


@register.simple_tag
def site_style() -> str:
    return format_html('<link rel="stylesheet" href="{}">', _of_the_site("style.css")) if site.stored.accent else ""


def _of_the_site(name: str) -> str:
    return f"/site/{name}?{site.stored.changed_at.timestamp()}"


@register.simple_tag
def has_no_administrator() -> bool:
    return setup.token() is not None


@register.filter
def agent_name(agent: Agent) -> str:
    """Translate a ready-made agent's name, until staff change it."""
    return gettext(agent.name) if agent.shipped.get("name") == agent.name else agent.name


@register.filter
def suggestions(agent: Agent) -> list[str]:
    is_as_shipped = agent.shipped.get("suggestions") == agent.suggestions
    return [gettext(each) if is_as_shipped else each for each in agent.suggestion_list]


@register.filter
def remembers(mode: str) -> object:
    return wording.REMEMBERS[mode]


@register.filter
def keeps_chats(agent: Agent) -> bool:
    return rules_of(agent).keeps_chats


@register.filter
def colour_scheme(theme: str) -> str:
    return theme if theme in ("light", "dark") else "light dark"
