"""/ws/chat, in the frames of the AI SDK's WebSocketChatTransport. Each request is authenticated on its own."""

import asyncio
import json
import logging
from collections.abc import Coroutine
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.http import parse_cookie
from django.utils import translation

from chat import errors, limits
from chat.accounts.credentials import Credential
from chat.conversations import sending
from chat.conversations.exchange import NewMessage, ReplyToFollow
from chat.errors import InternalError, OverLimit, Refusal, Unauthenticated
from chat.replies import stopping
from chat.runtime import tasks, threads, topics
from chat.socket import frames, origins
from chat.socket.frames import Frame
from chat.streams import stream
from chat.web import bodies, chat_request, conditions
from memory.models import User
from memory.values import Json

SIGNED_OUT = 4401  # a close code
SMALL_FRAME = 100_000  # characters; a larger one is read in a thread
PING_SECONDS = 15

logger = logging.getLogger("rawi.socket")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class _OpenRequest:
    """A request that this socket is still answering."""

    id: str
    language: str
    frame: Frame  # what every frame has
    given: Json  # the frame as it came, whose other fields are read only once its sender is known
    may_be_slow: bool
    followed: ReplyToFollow | None = None
    relay: asyncio.Task[Any] | None = None
    aborted: bool = False

    def stop_if_aborted(self) -> None:
        """Stop the reply. An abort may come before the reply exists or after, so this is called at both."""
        if self.aborted and self.followed:
            tasks.spawn(threads.in_thread(stopping.stop_if_running, self.followed.reply))


class ChatSocket(AsyncWebsocketConsumer):
    async def dispatch(self, message: Json) -> None:
        # Channels would first visit the one thread that all sync code shares, where any slow query stalls it.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        self.requests: dict[str, _OpenRequest] = {}
        self.is_closed = False
        self.cookie = Credential()
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        origin = headers.get("origin")
        if origins.is_own(origin, headers.get("host", "")):
            cookies = parse_cookie(headers.get("cookie", ""))
            self.cookie = Credential(session_key=cookies.get(settings.SESSION_COOKIE_NAME, ""))
            await self.accept()
        elif origins.is_allowed_with_a_token(origin):
            await self.accept()
        else:
            await self.close()

    async def disconnect(self, code: int) -> None:
        self.is_closed = True
        for request in self.requests.values():
            if request.relay:
                request.relay.cancel()  # only the watching ends; the reply goes on

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        raw = text_data or bytes_data or ""
        is_small = len(raw) < SMALL_FRAME
        request_id = ""
        language = settings.LANGUAGE_CODE
        try:
            given = bodies.load_json(raw) if is_small else await threads.in_thread(bodies.load_json, raw)
            request_id = frames.request_id(given)
            language = frames.language(given)
            if given.get("type") == "abort":
                self._abort(request_id)
            elif given.get("type") == "ping":  # for Rawi's own pages, which so learn of a dead connection
                await self._send({"type": "end", "requestId": request_id})
            else:
                may_be_slow = not is_small or '"file"' in json.dumps(given)
                self._open(_OpenRequest(request_id, language, Frame.model_validate(given), given, may_be_slow))
        except Refusal as refusal:
            await self._refuse(request_id, language, refusal)

    def _abort(self, request_id: str) -> None:
        if request := self.requests.get(request_id):
            request.aborted = True
            request.stop_if_aborted()

    def _open(self, request: _OpenRequest) -> None:
        if request.id in self.requests:
            raise Refusal("This requestId is still in use.", "bad_frame")
        if len(self.requests) >= limits.REQUESTS_PER_SOCKET:
            raise OverLimit("This socket has too many requests open.", "too_many_requests", retry_after=1)
        self.requests[request.id] = request
        tasks.spawn(self._serve(request))

    async def _serve(self, request: _OpenRequest) -> None:
        try:
            await self._answer(request)
        except Refusal as refusal:
            await self._refuse(request.id, request.language, refusal)
        except threads.DATABASE_OUTAGE:
            await self._refuse(request.id, request.language, errors.database_unavailable())
        except Exception:
            logger.exception("socket request failed")
            await self._refuse(request.id, request.language, InternalError("Something went wrong in Rawi."))
        finally:
            del self.requests[request.id]

    async def _answer(self, request: _OpenRequest) -> None:
        header = request.frame.header("authorization")
        end_user = request.frame.header("x-end-user") or ""
        credential = self.cookie if header is None else Credential.from_header(header, end_user)
        off_the_loop = threads.in_thread if request.may_be_slow else threads.query
        user, request.followed = await off_the_loop(_begin, credential, request)
        request.given = {}  # a history can be large, and the request may stay open for long
        request.stop_if_aborted()
        if self.is_closed:
            return
        request.relay = asyncio.current_task()
        if request.frame.type == "watch":
            await self._while_signed_in(credential, user, self._relay_news(request, user))
        elif request.followed:
            await self._while_signed_in(credential, user, self._relay_reply(request, request.followed))
        else:
            await self._send({"type": "no-active", "requestId": request.id})

    async def _while_signed_in(self, credential: Credential, user: User, work: Coroutine[Any, Any, None]) -> None:
        try:
            await credential.guard(user, work)
        except Unauthenticated:
            others_may_have_own_tokens = len(self.requests) > 1 and credential is not self.cookie
            if not others_may_have_own_tokens:
                # A moment later, so that the error frame goes first.
                asyncio.get_running_loop().call_later(0.05, tasks.spawn, self.close(SIGNED_OUT))
            raise

    async def _relay_reply(self, request: _OpenRequest, followed: ReplyToFollow) -> None:
        await self._send({"type": "start", "requestId": request.id})
        html_language = request.language if request.frame.wants_html else ""
        sequence = 0
        async with aclosing(stream.chunks(followed, html_language)) as batches:
            async for batch in batches:
                for chunk in batch:
                    await self._send({"type": "chunk", "requestId": request.id, "sequence": sequence, "chunk": chunk})
                    sequence += 1
        await self._send({"type": "end", "requestId": request.id})

    async def _relay_news(self, request: _OpenRequest, user: User) -> None:
        """Tell one of Rawi's own pages what changes in the user's chats. An empty list is a sign of life."""
        with topics.user(user.pk).subscribe() as inbox:
            news: list[topics.News] = [{"kind": "watching"}]
            while True:
                await self._send({"type": "news", "requestId": request.id, "news": news})
                news = await inbox.take(PING_SECONDS)

    async def _refuse(self, request_id: str, language: str, refusal: Refusal) -> None:
        with translation.override(language):
            frame: Json = {"type": "error", "requestId": request_id, "errorText": str(refusal), "code": refusal.code}
        if refusal.retry_after:
            frame["retryAfter"] = refusal.retry_after
        await self._send(frame)

    async def _send(self, frame: Json) -> None:
        await self.base_send({"type": "websocket.send", "text": _encode(frame)})


def _begin(credential: Credential, request: _OpenRequest) -> tuple[User, ReplyToFollow | None]:
    """Do all of a request's blocking work, in one visit to a thread."""
    frame = request.frame
    with translation.override(request.language):
        user = credential.user()
        if frame.type == "watch":
            return user, None
        slug = frame.agent_slug()
        if frame.type == "resume":
            return user, sending.resume(user, slug, frames.chat_id(request.given))
        if credential.session_key:
            conditions.check(user)
        asked = chat_request.parse(request.given, frame.body)
        if isinstance(asked, NewMessage) and credential.session_key:
            asked = replace(asked, is_from_the_pages=True)
        return user, sending.send(user, slug, asked)
