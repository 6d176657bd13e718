"""A user's second factor and devices."""

from typing import Any

from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added
from django.contrib import messages
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from chat.accounts import devices, second_factor
from chat.pages import sidebar
from chat.pages.base import signed_in
from memory.models import User


@signed_in("GET", "POST")
def page(request: HttpRequest, user: User) -> HttpResponse:
    if request.method == "POST":
        if device_id := request.POST.get("end"):
            devices.end(user, device_id)
        elif "end_others" in request.POST:
            devices.end_all_but(request, user)
            messages.success(request, _("You are signed out everywhere else."))
        return redirect("security")
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    context = {
        "devices": devices.of(user),
        "has_second_factor": second_factor.is_set_up(user),
        "is_required": second_factor.is_required(user),
        "codes_left": len(codes.wrap().get_unused_codes()) if codes else 0,
    }
    return render(request, "account/security.html", sidebar.context(user) | context)


@receiver(authenticator_added)
def _end_what_began_without_it(request: HttpRequest, user: User, authenticator: Any, **_others: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        devices.end_all_but(request, user)
