"""The page on which a user makes and revokes their API keys."""

from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext as _

from chat import limits
from chat.accounts import keys
from chat.errors import Refusal
from chat.pages import sidebar
from chat.pages.base import signed_in
from memory.models import ApiKey, User
from memory.values import Json, clean

LIFETIMES = {"30": timedelta(days=30), "365": timedelta(days=365)}


@signed_in("GET", "POST")
def page(request: HttpRequest, user: User) -> HttpResponse:
    context: Json = {"address": request.build_absolute_uri("/").rstrip("/"), "most": limits.KEY_NAME_CHARACTERS}
    if "revoke" in request.POST:
        for key in user.api_keys.filter(key=clean(request.POST["revoke"])):  # another tab may have done so
            keys.revoke(key)
        return redirect("keys")
    if request.method == "POST":
        try:
            context["made"] = _make(request, user)
        except Refusal as refusal:
            context["refusal"] = refusal
    context["keys"] = user.api_keys.order_by("-id")
    response = render(request, "account/keys.html", sidebar.context(user) | context)
    add_never_cache_headers(response)
    return response


def _make(request: HttpRequest, user: User) -> ApiKey:
    name = " ".join(clean(request.POST.get("name", "")).split())
    if user.api_keys.filter(name=name).exists():  # as when the page is reloaded
        raise Refusal(_("You have a key of this name already. It cannot be shown again."))
    lifetime = LIFETIMES.get(request.POST.get("days", ""))
    expires_at = timezone.now() + lifetime if lifetime else None
    return keys.make(user, name, expires_at, for_end_users="for_end_users" in request.POST)
