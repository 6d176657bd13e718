"""/ws/chat, in the frames of the AI SDK's WebSocketChatTransport. Each request is authenticated on its own."""

import asyncio
import json
import logging
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import IO, Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.http import parse_cookie
from django.utils import translation

from chat import errors, limits
from chat.accounts import lapses
from chat.accounts.credentials import Credential
from chat.conversations import sending
from chat.conversations.exchange import NewMessage, ReplyToFollow
from chat.errors import InternalError, OverLimit, Refusal, Unauthenticated
from chat.replies import stopping
from chat.runtime import lines, tasks, threads, topics
from chat.socket import frames, origins
from chat.socket.frames import Frame
from chat.streams import stream
from chat.web import bodies, chat_request, conditions
from memory.models import User
from memory.values import Json

SIGNED_OUT = 4401  # a close code
SMALL_FRAME = 100_000  # characters; a larger one is read in a thread
PING_SECONDS = 25
FILES_WAITING = 4  # large frames of one socket. With more, it is not read until one has had its turn.

logger = logging.getLogger("rawi.socket")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class _OpenRequest:
    """A request that this socket is still answering."""

    id: str
    language: str
    frame: Frame  # what every frame has
    given: Json  # the frame as it came, whose other fields are read only once its sender is known
    is_small: bool
    end_turn: Callable[[], object]  # in the line of large frames, once it has been dealt with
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
        self.room_for_files = asyncio.Semaphore(FILES_WAITING)
        self.files_waiting = 0
        self.turn_to_send = asyncio.Lock()
        self.aborted_early: deque[str] = deque(maxlen=FILES_WAITING)  # the ids of requests that may be among those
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
        await self._take(text_data or bytes_data or "", end_turn=lambda: None)

    async def websocket_receive_file(self, message: Json) -> None:
        """Take a large frame, which config.server has put into a file. Smaller ones may overtake it while it waits."""
        await self.room_for_files.acquire()
        self.files_waiting += 1
        tasks.spawn(self._take_in_turn(message["file"]))

    async def _take_in_turn(self, file: IO[bytes]) -> None:
        is_dealt_with = asyncio.Event()
        try:
            async with lines.FILES.turn(self.cookie.session_key or self):
                if await self._take(await threads.in_thread(file.read), is_dealt_with.set):
                    await is_dealt_with.wait()
        except Refusal as refusal:
            await self._refuse(await threads.in_thread(frames.request_id_in, file), settings.LANGUAGE_CODE, refusal)
        finally:
            file.close()
            self.room_for_files.release()
            self.files_waiting -= 1
            if not self.files_waiting:
                self.aborted_early.clear()

    async def _take(self, raw: str | bytes, end_turn: Callable[[], object]) -> bool:
        """Return whether the frame has opened a request."""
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
                self._open(_OpenRequest(request_id, language, Frame.model_validate(given), given, is_small, end_turn))
                return True
        except Refusal as refusal:
            await self._refuse(request_id, language, refusal)
        return False

    def _abort(self, request_id: str) -> None:
        if request := self.requests.get(request_id):
            request.aborted = True
            request.stop_if_aborted()
        elif self.files_waiting:
            self.aborted_early.append(request_id)

    def _open(self, request: _OpenRequest) -> None:
        if request.id in self.requests:
            raise Refusal("This requestId is still in use.", "bad_frame")
        if len(self.requests) >= limits.REQUESTS_PER_SOCKET:
            raise OverLimit("This socket has too many requests open.", "too_many_requests", retry_after=1)
        request.aborted = request.id in self.aborted_early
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
            request.end_turn()
            del self.requests[request.id]

    async def _answer(self, request: _OpenRequest) -> None:
        header = request.frame.header("authorization")
        end_user = request.frame.header("x-end-user") or ""
        credential = self.cookie if header is None else Credential.from_header(header, end_user)
        off_the_loop = threads.query if request.is_small else threads.in_thread
        if chat_request.has_files(request.given):
            off_the_loop = threads.with_files
        user, request.followed = await off_the_loop(_begin, credential, request)
        request.given = {}  # a history can be large, and the request may stay open for long
        request.end_turn()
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
            async with lapses.guarding(credential, user):
                await work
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
        async with aclosing(stream.chunks(followed, html_language, self.turn_to_send)) as batches:
            async for batch in batches:
                for chunk in batch:
                    frame = {"type": "chunk", "requestId": request.id, "sequence": sequence, "chunk": chunk}
                    await self._send(frame, at_once=sequence > 0 and chunk is batch[-1])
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

    async def _send(self, frame: Json, at_once: bool = False) -> None:
        await self.base_send({"type": "websocket.send", "text": _encode(frame), "at_once": at_once})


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
