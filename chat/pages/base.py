"""What every page view shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import unquote

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from chat import errors
from chat.pages.errors import is_from_a_script, show
from chat.web import refusals
from chat.zones import is_time_zone
from memory.models import User

PageView = Callable[..., HttpResponseBase]


def signed_in(*methods: str) -> Callable[[PageView], PageView]:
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
                zone = unquote(request.COOKIES.get("timeZone", ""))
                with timezone.override(zone if is_time_zone(zone) else "UTC"):
                    return view(request, request.user, **arguments)
            except Exception as failure:
                if refusal := refusals.behind(failure, user_id):
                    return show(request, refusal)
                raise

        return checked

    return decorate


def whole_number(request: HttpRequest, name: str) -> int | None:
    """Read a query parameter, or None unless it is a whole number that fits a column."""
    given = request.GET.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 10 else None
