"""The API's JWTs. Each names its sign-in, a TokenSession, and works only while that row exists."""

import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from django.db.models import QuerySet
from rest_framework_simplejwt.exceptions import TokenError
from rest_framework_simplejwt.tokens import AccessToken, RefreshToken, Token

from chat import site
from chat.accounts import second_factor
from chat.errors import Unauthenticated
from memory import prepared
from memory.models import TokenSession, User
from memory.storage import writing


def issue(user: User, program: str = "", address: str = "") -> dict[str, str]:
    """Begin a sign-in, and return its first access and refresh tokens."""
    session = TokenSession(user=user, program=program, address=address, password_mark=password_mark(user))
    pair = _next_pair(user, session)
    with writing():
        session.save(force_insert=True)
    return pair


def refresh(raw: str) -> dict[str, str]:
    """Exchange a refresh token for a new pair. Each works once."""
    token = _read(RefreshToken, raw)
    session = TokenSession(key=token["sid"])
    user = _holder(token)
    if site.has_terms_for(user):
        raise Unauthenticated("The terms have changed. Read them at /terms, and sign in again.", "terms_not_accepted")
    pair = _next_pair(user, session)
    with writing():
        unused = TokenSession.objects.filter(key=session.key, refresh_id=token["jti"])
        if not unused.update(refresh_id=session.refresh_id, expires_at=session.expires_at, seen_at=session.seen_at):
            raise Unauthenticated("This refresh token has already been used.", "invalid_token")
    return pair


def revoke(raw: str) -> User:
    """End the sign-in that a refresh token belongs to, with its access tokens, and return whose it was."""
    token = _read(RefreshToken, raw)
    user = _holder(token)
    with writing():
        user.token_sessions.filter(key=token["sid"]).delete()
    return user


def holder_of_access_token(raw: str) -> User:
    token = _verified(raw)
    return _holder(token if token["exp"] > time.time() else _read(AccessToken, raw))


@lru_cache(maxsize=2000)
def _verified(raw: str) -> Token:
    """A signature needs checking only once."""
    return _read(AccessToken, raw)


def _next_pair(user: User, session: TokenSession) -> dict[str, str]:
    """Make new tokens, and put the refresh token's id and expiry into `session`, unsaved."""
    token = RefreshToken()
    token["user_id"] = str(user.pk)
    token["sid"] = session.key
    token["password"] = password_mark(user)
    session.refresh_id = token["jti"]
    session.seen_at = datetime.now(UTC)
    session.expires_at = datetime.fromtimestamp(token["exp"], UTC)
    return {"access": str(token.access_token), "refresh": str(token)}


def _read(kind: type[Token], raw: Any) -> Token:
    try:
        return kind(raw)
    except (TokenError, UnicodeError):
        raise Unauthenticated("The token is invalid or has expired.", "invalid_token") from None


def _holder(token: Token) -> User:
    for user in _signed_in_as(token.get("sid", "")):
        if not user.is_active:
            raise Unauthenticated("This account is suspended.", "suspended")
        if token.get("password") == password_mark(user):
            second_factor.check_may_use_the_api(user)
            return user
    raise Unauthenticated("The token has been revoked.", "invalid_token")


def password_mark(user: User) -> str:
    """Return a value that changes with the password, so that a new password ends the old tokens."""
    return user.password_marks["token"]


@prepared.rows
def _signed_in_as(session_key: str) -> QuerySet[User]:
    return User.objects.filter(token_sessions=session_key)
