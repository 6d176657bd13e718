"""Fits allauth to Rawi: RAWI_SIGNUP, for passwords and single sign-on alike, and the throttle."""

import threading
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.http import HttpRequest

from chat.accounts import credentials
from memory.models import User

# allauth counts an attempt as failed until its password is checked, so many right ones at once would be throttled.
_password_checks = threading.BoundedSemaphore(2)


class AccountAdapter(DefaultAccountAdapter):
    def authenticate(self, request: HttpRequest, **given: Any) -> Any:
        with _password_checks:
            return super().authenticate(request, **given)

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return bool(settings.RAWI_SIGNUP != "closed")

    def populate_username(self, request: HttpRequest, user: User) -> None:
        # The one hook that every kind of sign-up passes through just before the user is saved.
        super().populate_username(request, user)
        if user.pk is None and settings.RAWI_SIGNUP == "approval":
            user.is_active, user.awaiting_approval = False, True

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
