"""Fits allauth to Rawi: RAWI_SIGNUP, for passwords and single sign-on alike, the throttle, and second factors."""

import base64
import re
import secrets
import time
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _

from chat import site
from chat.accounts import credentials, devices, second_factor
from chat.pages import errors
from chat.providers import sealing
from memory import storage
from memory.models import User

_SEALED_FOR = "second factor"
_SIGNED_IN_AT = "signed_in_at"  # in a session
RECENT_SECONDS = 300


class AccountAdapter(DefaultAccountAdapter):
    def authenticate(self, request: HttpRequest, **given: Any) -> Any:
        try:
            return super().authenticate(request, **given)
        except ValidationError:
            storage.try_writing()  # allauth takes a throttle that it cannot write for one that is used up
            raise

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return bool(settings.RAWI_SIGNUP != "closed")

    def populate_username(self, request: HttpRequest, user: User) -> None:
        # The one hook that every kind of sign-up passes through just before the user is saved.
        super().populate_username(request, user)
        if user.pk is None and settings.RAWI_SIGNUP == "approval":
            user.is_active, user.awaiting_approval = False, True

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return redirect(reverse("account_inactive", query={"waiting": "1"} if user.awaiting_approval else None))

    def post_login(self, request: HttpRequest, user: User, **options: Any) -> HttpResponse:
        """Go on to where the browser was, unless that is a chat of whoever used it before."""
        response: HttpResponse = super().post_login(request, user, **options)
        request.session[_SIGNED_IN_AT] = time.time()
        devices.note_visit(request, user)
        if _is_anothers_chat(response["Location"], user):
            response["Location"] = settings.LOGIN_REDIRECT_URL
        return response

    def is_reauthentication_required(self, *, app: str) -> bool:
        """Spare someone who has just signed in, and someone who has only single sign-on and so could not."""
        has_just_signed_in = time.time() - self.request.session.get(_SIGNED_IN_AT, 0) < RECENT_SECONDS
        if app == "allauth.mfa" and (has_just_signed_in or not self.get_reauthentication_methods(self.request.user)):
            return False
        return bool(super().is_reauthentication_required(app=app))

    def is_safe_url(self, url: str) -> bool:
        """Likewise for a tab that was left on the sign-in page, when someone has signed in from another."""
        user = getattr(self.request, "user", None)
        return bool(super().is_safe_url(url)) and not (isinstance(user, User) and _is_anothers_chat(url, user))

    def send_mail(self, template_prefix: str, email: str, context: Any) -> None:
        try:
            super().send_mail(template_prefix, email, context)
        except OSError as failure:  # smtplib's errors too
            sentence = _("Rawi could not send the mail. Try again later, or ask an administrator for help.")
            raise ImmediateHttpResponse(errors.other_server_is_down(self.request, sentence, failure)) from None

    def format_email_subject(self, subject: str) -> str:
        return str(settings.ACCOUNT_EMAIL_SUBJECT_PREFIX.replace("Rawi", site.name()) + subject)

    def set_password(self, user: User, password: str) -> None:
        super().set_password(user, password)
        credentials.recheck_streams(user)

    def logout(self, request: HttpRequest) -> None:
        user = request.user
        super().logout(request)
        if isinstance(user, User):
            credentials.recheck_streams(user)

    def add_message(
        self, request: HttpRequest, level: int, message_template: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        if message_template != "account/messages/logged_in.txt":  # the page that follows says as much
            super().add_message(request, level, message_template, *args, **kwargs)


class SecondFactorAdapter(DefaultMFAAdapter):
    def get_totp_issuer(self) -> str:
        return site.name()

    def get_totp_label(self, user: User) -> str:
        return user.username

    def encrypt(self, text: str) -> str:
        return sealing.seal(text, _SEALED_FOR)

    def decrypt(self, encrypted_text: str) -> str:
        # Under another secret key, no code must match.
        return sealing.unseal(encrypted_text, _SEALED_FOR) or base64.b32encode(secrets.token_bytes(20)).decode()

    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return not second_factor.is_required(authenticator.user)


def _is_anothers_chat(path: str, user: User) -> bool:
    chat_page = re.match(r"/chat/([\w-]+)", path)
    return chat_page is not None and not user.chats.filter(session_id=chat_page[1]).exists()
