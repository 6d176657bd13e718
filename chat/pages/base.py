"""What every page view shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import unquote

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from chat import errors
from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.agents.lookup import get_agent
from chat.conversations import chats, folders
from chat.pages.errors import is_from_a_script, show
from chat.web import conditions, refusals
from chat.zones import is_time_zone
from memory.models import Chat, User
from memory.scope import Scope
from memory.values import clean

PageView = Callable[..., HttpResponseBase]


def signed_in(*methods: str, needs_terms: bool = True) -> Callable[[PageView], PageView]:
    """Keep a view for signed-in users, and for these methods.

    It gets the user as its second argument, runs in their time zone, and may raise a Refusal.
    """

    def decorate(view: PageView) -> PageView:
        @require_http_methods(list(methods))
        @wraps(view)
        def checked(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            user_id = None
            try:
                if not isinstance(request.user, User):
                    if is_from_a_script(request):
                        raise errors.signed_out()
                    return redirect_to_login(request.get_full_path())
                user_id = request.user.pk
                if first := conditions.detour(request, request.user, needs_terms=needs_terms):
                    if is_from_a_script(request):
                        conditions.check(request.user)
                    return first
                zone = unquote(request.COOKIES.get("timeZone", ""))
                with timezone.override(zone if is_time_zone(zone) else "UTC"):
                    return view(request, request.user, **arguments)
            except Exception as failure:
                if refusal := refusals.behind(failure, user_id):
                    return show(request, refusal)
                raise

        return checked

    return decorate


def scope_in(given: QueryDict, user: User) -> Scope:
    """Read which chat a page has open. One that has no message yet is given as an unsaved chat."""
    agent = get_agent(user, clean(given.get("agent", "")))
    scope = chats.scope_of(user, agent, given.get("chat", ""))
    if scope.chat:
        return scope
    is_temporary = bool(given.get("temporary"))
    folder = folders.get(user, key) if (key := given.get("folder")) else None
    unsaved = Chat(user=user, agent=agent, folder=folder, temporary=is_temporary, incognito=is_temporary)
    choice = choosing.changed(user, agent, Choice(), given.get("model") or None, given.get("effort") or None)
    unsaved.model, unsaved.effort = choice
    return Scope(user, agent, unsaved) if folder or is_temporary or any(choice) else scope


def whole_number(request: HttpRequest, name: str) -> int | None:
    """Read a query parameter, or None unless it is a whole number that fits a column."""
    given = request.GET.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 10 else None
