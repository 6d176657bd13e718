"""/ws/chat, in the frames of the AI SDK's WebSocketChatTransport. Each request is authenticated on its own."""

import asyncio
import json
import logging
from collections.abc import Coroutine
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.http import parse_cookie
from django.http.request import split_domain_port, validate_host
from django.utils import translation

from chat import errors, limits
from chat.accounts.credentials import Credential
from chat.conversations import chats, sending
from chat.errors import OverLimit, Refusal, Unauthenticated
from chat.runtime import events
from chat.runtime import threads as runtime
from chat.streams import stream
from chat.streams.stream import Watch
from chat.web import chat_request as requests
from memory.models import Message, User
from memory.parts import Json, clean

SIGNED_OUT = 4401
QUICK_FRAME = 100_000
PING_SECONDS = 15

logger = logging.getLogger("rawi.socket")


@dataclass
class Request:
    id: str
    frame: Json
    relay: "asyncio.Task[Any] | None" = None
    watch: Watch | None = None
    aborted: bool = False

    @property
    def body(self) -> Json:
        return dict(self.frame.get("body") or {})

    @property
    def language(self) -> str:
        wanted = str(self.body.get("locale"))[:2] if isinstance(self.frame.get("body"), dict) else ""
        return wanted if wanted in dict(settings.LANGUAGES) else settings.LANGUAGE_CODE


class ChatSocket(AsyncWebsocketConsumer):
    async def dispatch(self, message: Json) -> None:
        # Channels would first visit the one thread that all sync code shares, where any slow query stalls it.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        self.requests: dict[str, Request] = {}
        self.gone = False
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]}
        origin = headers.get("origin")
        ours = origin is None or _is_own_origin(origin, headers.get("host", ""))
        cookies = parse_cookie(headers.get("cookie", "")) if ours else {}
        self.cookie = Credential(session_key=cookies.get(settings.SESSION_COOKIE_NAME, ""))
        await (self.accept() if ours or origin in settings.CORS_ALLOWED_ORIGINS else self.close())

    async def disconnect(self, code: int) -> None:
        self.gone = True
        for request in self.requests.values():
            if request.relay:
                request.relay.cancel()  # only the watching ends; the reply goes on

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        raw, request = text_data or bytes_data or "", Request("", {})
        try:
            frame = requests.load_json(raw) if len(raw) < QUICK_FRAME else await runtime.slowly(requests.load_json, raw)
            if not isinstance(frame, dict) or not isinstance(name := frame.get("requestId"), str) or len(name) > 200:
                raise Refusal("A frame must be an object with a type and a requestId.", "bad_frame")
            request = Request(clean(name), frame)
            self._take(request, quick=len(raw) < QUICK_FRAME)
        except Refusal as refusal:
            await self._refuse(request, refusal)

    def _take(self, request: Request, quick: bool) -> None:
        kind = request.frame.get("type")
        if kind == "abort":
            if target := self.requests.get(request.id):
                target.aborted = True
                if target.watch:
                    _stop(target.watch.reply)
            return
        if kind not in ("send", "resume", "watch"):
            raise Refusal("A frame's type must be send, resume or abort.", "bad_frame")
        if not all(isinstance(request.frame.get(name) or {}, dict) for name in ("body", "headers")):
            raise Refusal("A frame's body and headers must be objects.", "bad_frame")
        if request.id in self.requests:
            raise Refusal("This requestId is still in use.", "bad_frame")
        if len(self.requests) >= limits.REQUESTS_PER_SOCKET:
            raise OverLimit("This socket has too many requests open.", "too_many_requests", 1)
        self.requests[request.id] = request
        runtime.spawn(self._serve(request, quick))

    async def _serve(self, request: Request, quick: bool) -> None:
        try:
            credential = self._credential(request.frame)
            has_files = not quick or '"file"' in json.dumps(request.frame)
            user, request.watch = await (runtime.slowly if has_files else runtime.database)(_begin, credential, request)
            request.frame = {"type": request.frame["type"], "body": request.body}  # a history can be large
            if request.watch and request.aborted:
                _stop(request.watch.reply)
            if self.gone:
                return
            request.relay = asyncio.current_task()
            if request.frame["type"] == "watch":
                await self._while_signed_in(credential, user, self._relay_news(request, user))
            elif request.watch is None:
                await self._send({"type": "no-active", "requestId": request.id})
            else:
                await self._while_signed_in(credential, user, self._relay_reply(request, request.watch))
        except Refusal as refusal:
            await self._refuse(request, refusal)
        except runtime.OUTAGE:
            await self._refuse(request, errors.database_unavailable())
        except Exception:
            logger.exception("socket request failed")
            await self._refuse(request, Refusal("Something went wrong in Rawi.", "internal"))
        finally:
            del self.requests[request.id]

    def _credential(self, frame: Json) -> Credential:
        for name, value in (frame.get("headers") or {}).items():
            if name.lower() == "authorization":
                return Credential.from_header(str(value))
        return self.cookie

    async def _while_signed_in(self, credential: Credential, user: User, work: Coroutine[Any, Any, None]) -> None:
        try:
            await credential.guard(user, work)
        except Unauthenticated:
            if len(self.requests) == 1 or credential is self.cookie:
                asyncio.get_running_loop().call_later(0.05, runtime.spawn, self.close(SIGNED_OUT))
            raise

    async def _relay_reply(self, request: Request, watch: Watch) -> None:
        await self._send({"type": "start", "requestId": request.id})
        sequence = 0
        async with aclosing(
            stream.chunks(watch, request.language if request.body.get("html") is True else "")
        ) as batches:
            async for batch in batches:
                for chunk in batch:
                    await self._send({"type": "chunk", "requestId": request.id, "sequence": sequence, "chunk": chunk})
                    sequence += 1
        await self._send({"type": "end", "requestId": request.id})

    async def _relay_news(self, request: Request, user: User) -> None:
        """For Rawi's own pages: what changed in the user's chats, and a sign of life."""
        with events.subscription(events.user_topic(user.pk)) as inbox:
            news = [{"kind": "watching"}]
            while True:
                await self._send({"type": "news", "requestId": request.id, "news": news})
                news = await inbox.take(PING_SECONDS)

    async def _refuse(self, request: Request, refusal: Refusal) -> None:
        with translation.override(request.language):
            frame = {"type": "error", "requestId": request.id, "errorText": str(refusal), "code": refusal.code}
        await self._send(frame | ({"retryAfter": refusal.retry_after} if refusal.retry_after else {}))

    async def _send(self, frame: Json) -> None:
        await self.base_send({"type": "websocket.send", "text": _encode(frame)})


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _begin(credential: Credential, request: Request) -> tuple[User, Watch | None]:
    frame, body = request.frame, request.body
    with translation.override(request.language):
        user = credential.user()
        if frame["type"] == "watch":
            return user, None
        slug = requests.identifier(body.get("agent"), "body.agent")
        if frame["type"] == "resume":
            return user, sending.resume(user, slug, requests.identifier(frame.get("id"), "id"))
        return user, sending.send(user, slug, requests.parse(frame, body))


def _stop(reply: Message) -> None:
    runtime.spawn(runtime.slowly(chats.stop_reply, Message(pk=reply.pk, user_id=reply.user_id, status="streaming")))


def _is_own_origin(origin: str, host: str) -> bool:
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    name = split_domain_port(host)[0]
    return origin == settings.RAWI_URL or (parts.netloc == host and validate_host(name, settings.ALLOWED_HOSTS))
