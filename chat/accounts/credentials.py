"""Proof of who is asking: a token or a session. Either is checked against the database at every use."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from django.conf import settings
from django.contrib import auth

from chat import errors
from chat.accounts import tokens
from chat.errors import Unauthenticated
from chat.runtime import threads, topics
from memory.models import User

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
        """Return whose it is. Raises Unauthenticated."""
        if self.token:
            return tokens.holder_of_access_token(self.token)
        if self.session_key:
            session = import_module(settings.SESSION_ENGINE).SessionStore(self.session_key)
            request: Any = SimpleNamespace(session=session)  # all that Django reads of one
            user = auth.get_user(request)
            if isinstance(user, User):
                return user
        raise errors.signed_out()

    async def guard(self, user: User, work: Coroutine[Any, Any, None]) -> None:
        """Do `work`, but end it and raise Unauthenticated if this credential lapses first."""
        both = [asyncio.create_task(work), asyncio.create_task(self.until_it_lapses(user))]
        try:
            done, _pending = await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            for task in both:
                task.cancel()

    async def until_it_lapses(self, user: User) -> None:
        """Wait for as long as this credential holds, then raise Unauthenticated."""
        with topics.user(user.pk).subscribe() as inbox:
            check_at = time.time() + RECHECK_SECONDS
            while True:
                arrived = await inbox.take(check_at - time.time())
                access_changed = any(news["kind"] == "access" for news in arrived)
                if access_changed or time.time() >= check_at:
                    await threads.query_retrying(self.user)
                    check_at = time.time() + RECHECK_SECONDS


def recheck_streams(user: User) -> None:
    """Have the user's open streams check their credentials now."""
    topics.user(user.pk).publish_on_commit({"kind": "access"})


def sign_out(refresh_token: str) -> None:
    """End a sign-in to the API, and the streams that are open under it."""
    recheck_streams(tokens.revoke(refresh_token))
