"""Proof of who is asking: a token, a key or a session. Each is checked against the database at every use."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.contrib import auth

from chat import errors
from chat.accounts import keys, second_factor, tokens
from chat.errors import Refusal, Unauthenticated
from chat.runtime import topics
from memory.models import ApiKey, User


@dataclass(frozen=True)
class Credential:
    token: str = ""  # a JWT or a key
    session_key: str = ""
    end_user: str = ""  # whom a key for end users is to act as

    @classmethod
    def from_header(cls, header: str, end_user: str = "") -> "Credential":
        scheme, _space, token = header.strip().partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated("Send the access token or the key as Authorization: Bearer TOKEN.")
        return cls(token=token.strip(), end_user=end_user)

    @classmethod
    def from_headers(cls, headers: Mapping[str, str]) -> "Credential":
        name = headers.get("X-End-User", "")
        with suppress(UnicodeError):  # a header is read as Latin-1, and must name the same user as a field would
            name = name.encode("latin-1").decode()
        return cls.from_header(headers.get("Authorization", ""), name)

    def key(self) -> ApiKey | None:
        """Return the key that it is, or None if it is a token or a session. Raises Unauthenticated."""
        return keys.read(self.token) if self.token.startswith(keys.PREFIX) else None

    def owner(self) -> User:
        """Return whose it is, even if it is a key that acts only as their end users."""
        key = self.key()
        if key is None:
            return self.user()
        keys.note_use(key)
        return key.user

    def user(self, key: ApiKey | None = None, *, is_recheck: bool = False) -> User:
        """Return whom it acts as. Raises Unauthenticated. A caller that has read its `key` may pass that."""
        key = key or self.key()
        if key:
            second_factor.check_may_use_the_api(key.user)
        if key and not is_recheck:
            keys.note_use(key)
        if key and key.for_end_users:
            return keys.end_user_of(key.user, self.end_user, may_be_new=not is_recheck)
        user = key.user if key else self._signed_in_user()
        if self.end_user:  # or an app would believe that its users' memories are apart
            raise Refusal("X-End-User needs a key that was made for end users.", "not_for_end_users")
        return user

    def _signed_in_user(self) -> User:
        if self.token:
            return tokens.holder_of_access_token(self.token)
        if self.session_key:
            session = import_module(settings.SESSION_ENGINE).SessionStore(self.session_key)
            request: Any = SimpleNamespace(session=session)  # all that Django reads of one
            user = auth.get_user(request)
            if isinstance(user, User):
                return user
        raise errors.signed_out()


def recheck_streams(user: User) -> None:
    """Have the user's open streams check their credentials now."""
    topics.ACCESS.publish_on_commit({"user": user.pk})


def sign_out(refresh_token: str) -> None:
    """End a sign-in to the API, and the streams that are open under it."""
    recheck_streams(tokens.revoke(refresh_token))
