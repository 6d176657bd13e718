"""Proof of who is asking: a token or a session. Either is checked against the database at every use."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _
from rest_framework_simplejwt.exceptions import TokenError
from rest_framework_simplejwt.tokens import AccessToken, RefreshToken, Token

from chat.accounts import suspension as accounts
from chat.errors import Unauthenticated
from chat.runtime import events
from chat.runtime import threads as runtime
from memory.models import TokenSession, User
from memory.storage import writing

RECHECK_SECONDS = 5


@dataclass(frozen=True)
class Credential:
    token: str = ""
    session_key: str = ""

    @classmethod
    def from_header(cls, header: str) -> "Credential":
        scheme, _space, token = header.strip().partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated("Send the access token as Authorization: Bearer TOKEN.")
        return cls(token=token.strip())

    def user(self) -> User:
        """Raises Unauthenticated."""
        if self.token:
            return _holder(_read(AccessToken, self.token))
        session = import_module(settings.SESSION_ENGINE).SessionStore(self.session_key)
        request: Any = SimpleNamespace(session=session)
        if self.session_key and isinstance(user := auth.get_user(request), User):
            return user
        raise Unauthenticated(_("You are signed out. Sign in again."))

    async def guard(self, user: User, work: Coroutine[Any, Any, None]) -> None:
        """Do `work`, but end it and raise Unauthenticated if this credential lapses first."""
        tasks = [asyncio.create_task(work), asyncio.create_task(self.lapse(user))]
        try:
            done, _pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            for task in tasks:
                task.cancel()

    async def lapse(self, user: User) -> None:
        """Waits for as long as this credential holds, then raises Unauthenticated."""
        with events.subscription(events.user_topic(user.pk)) as inbox:
            due = time.time() + RECHECK_SECONDS
            while True:
                news = await inbox.take(due - time.time())
                if time.time() >= due or any(event["kind"] == "access" for event in news):
                    await runtime.persistently(self.user)
                    due = time.time() + RECHECK_SECONDS


def issue(user: User) -> dict[str, str]:
    session = TokenSession(user=user)
    tokens = _next_tokens(user, session)
    with writing():
        session.save(force_insert=True)
    return tokens


def refresh(raw: str) -> dict[str, str]:
    """Each refresh token works once."""
    token = _read(RefreshToken, raw)
    session = TokenSession(key=token["sid"])
    tokens = _next_tokens(_holder(token), session)
    with writing():
        current = TokenSession.objects.filter(key=session.key, refresh_id=token["jti"])
        if not current.update(refresh_id=session.refresh_id, expires_at=session.expires_at):
            raise Unauthenticated("This refresh token has already been used.", "invalid_token")
    return tokens


def revoke(raw: str) -> None:
    """End the sign-in that the token belongs to, with its access tokens."""
    token = _read(RefreshToken, raw)
    user = _holder(token)
    with writing():
        user.token_sessions.filter(key=token["sid"]).delete()
        accounts.access_changed(user)


def _next_tokens(user: User, session: TokenSession) -> dict[str, str]:
    token = RefreshToken()
    token["user_id"], token["sid"], token["password"] = str(user.pk), session.key, _password_mark(user)
    session.refresh_id, session.expires_at = token["jti"], datetime.fromtimestamp(token["exp"], UTC)
    return {"access": str(token.access_token), "refresh": str(token)}


def _read(kind: type[Token], raw: Any) -> Token:
    try:
        return kind(raw)
    except (TokenError, UnicodeError):
        raise Unauthenticated("The token is invalid or has expired.", "invalid_token") from None


def _holder(token: Token) -> User:
    for user in User.objects.filter(token_sessions=token.get("sid", "")):
        if not user.is_active:
            raise Unauthenticated("This account is suspended.", "suspended")
        if token.get("password") == _password_mark(user):
            return user
    raise Unauthenticated("The token has been revoked.", "invalid_token")


def _password_mark(user: User) -> str:
    return salted_hmac("token-password", user.password, algorithm="sha256").hexdigest()[:16]
