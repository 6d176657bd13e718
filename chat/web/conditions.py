"""What a signed-in user must do before any page opens: set up a second factor, and accept the terms."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from chat import site
from chat.accounts import devices, second_factor
from chat.errors import Forbidden
from memory.models import User


def detour(request: HttpRequest, user: User, *, needs_terms: bool = True) -> HttpResponse | None:
    """Return the redirect to what comes first, if anything does."""
    devices.note_visit(request, user)
    if second_factor.is_lacking(user):
        return redirect("mfa_activate_totp")
    if needs_terms and site.has_terms_for(user):
        return redirect(reverse("terms", query={"next": request.get_full_path()} if request.method == "GET" else None))
    return None


def check(user: User) -> None:
    """Refuse a page's script, which cannot be redirected."""
    second_factor.check_not_lacking(user)
    if site.has_terms_for(user):
        raise Forbidden(_("This site has new terms. Reload the page to read them."), "terms_not_accepted")
