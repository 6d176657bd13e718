"""Error pages. Under /api/ they are JSON, in the shape of every other error."""

import logging

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from chat.errors import Forbidden, InternalError, NotFound, Refusal, Unavailable
from chat.web import refusals

_WAYS_IN = ("/accounts/login/", "/accounts/signup/", "/setup/", "/welcome/", "/join/", "/accounts/2fa/authenticate/")

logger = logging.getLogger("rawi.pages")


def is_from_a_script(request: HttpRequest) -> bool:
    return request.headers.get("X-Requested-With") == "fetch"


def show(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if request.path.startswith("/api/") or is_from_a_script(request):
        return refusals.as_json(refusal)
    titles = {403: _("You cannot open this"), 404: _("Nothing is here"), 500: _("Something went wrong")}
    is_a_way_in = refusal.status == 404 and request.path.startswith(_WAYS_IN)
    title = _("This link does not work") if is_a_way_in else titles.get(refusal.status, _("That did not work"))
    context = {"title": title, "refusal": refusal, "offers_sign_in": is_a_way_in and request.user.is_anonymous}
    response = render(request, "error.html", context, status=refusal.status)
    if refusal.retry_after:
        response["Retry-After"] = refusal.retry_after
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return show(request, Refusal("Rawi does not answer to this address. Set RAWI_URL to it.", "wrong_host"))
    return show(request, Refusal(_("Rawi could not read this request.")))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return show(request, Forbidden(_("Your account does not have the permission for this page.")))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.user.is_authenticated and request.path.startswith(_WAYS_IN):  # a double click, whose first signed in
        return redirect(settings.LOGIN_REDIRECT_URL)
    return show(request, Forbidden(_("This page is out of date. Reload it, and try again."), "csrf"))


def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return show(request, NotFound(_("There is nothing at this address.")))


def other_server_is_down(request: HttpRequest, sentence: str, failure: Exception) -> HttpResponse:
    """Answer for the mail or sign-on server. The failure's own words stay out of the log: they may hold an address."""
    fields = {"path": request.path, "cause": type(failure).__name__}
    logger.warning("the mail or sign-on server failed", extra={"fields": fields})
    return show(request, Unavailable(sentence))


def failed(request: HttpRequest) -> HttpResponse:
    return show(request, InternalError(_("Something went wrong in Rawi. Try again.")))
