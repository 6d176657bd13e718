"""The tags and filters that templates load as `rawi`."""

from typing import Any

from django import template
from django.conf import settings
from django.templatetags.static import static
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext

from chat import wording
from chat.accounts import setup
from chat.rendering.direction import direction
from chat.web import numbers
from memory.models import Agent
from memory.scope import rules_of

_SPRITE = static("icons.svg")

register = template.Library()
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
    return {"signup": settings.RAWI_SIGNUP, "mail": bool(settings.RAWI_MAIL_URL)}[name]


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
