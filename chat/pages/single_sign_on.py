"""Fits allauth's single sign-on to Rawi: groups from a claim, imported people, and invitations."""

from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.http import HttpRequest

from chat.errors import NotFound
from chat.pages import errors
from chat.pages.joining import INVITATION
from chat.people import groups, invitations, welcomes
from memory.models import User
from memory.values import Json


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, login: Any) -> None:
        if not login.is_existing and not request.user.is_authenticated and (expected := _imported_as(login)):
            login.connect(request, expected)
        if login.is_existing:
            _follow_claim(login)

    def is_open_for_signup(self, request: HttpRequest, login: Any) -> bool:
        return bool(super().is_open_for_signup(request, login) or _invitation_in(request))

    def save_user(self, request: HttpRequest, login: Any, form: Any = None) -> User:
        token = _invitation_in(request)
        user: User = super().save_user(request, login, form)
        _follow_claim(login)
        if token:
            try:
                invitations.admit(token, user)
            except NotFound as refusal:
                raise ImmediateHttpResponse(errors.show(request, refusal)) from None
        return user


def _imported_as(login: Any) -> User | None:
    """Return the account that waits for this person. An address that the issuer has not verified claims none."""
    for address in login.email_addresses:
        waiting = welcomes.not_yet_arrived().filter(email__iexact=address.email, socialaccount=None)
        plain = waiting.filter(is_staff=False, is_superuser=False)
        if address.verified and len(plain) == 1:
            return plain[0]
    return None


def _invitation_in(request: HttpRequest) -> str:
    token: str = request.session.get(INVITATION, "")
    try:
        return token if token and invitations.get(token) else ""
    except NotFound:
        return ""


def _follow_claim(login: Any) -> None:
    name = settings.RAWI_OIDC_GROUPS_CLAIM
    if not name:
        return
    told = login.account.extra_data
    claims = told.get("id_token", {}) | told.get("userinfo", {})
    is_too_long_to_send = name in claims.get("_claim_names", ())  # as Entra says of more than 200 groups
    if not is_too_long_to_send:
        groups.follow_claim(login.user, _names_in(claims, name))


def _names_in(claims: Json, name: str) -> list[str]:
    """Issuers leave the claim out for someone who is in no group. A dot in its name may lead into another claim."""
    value: Any = claims
    for step in [name] if name in claims else name.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    listed = value if isinstance(value, list | dict) else [value]
    return [each for each in listed if isinstance(each, str)]
