"""Daphne, with limits that hold before it buffers anything, and a shutdown that lets replies finish."""

import asyncio
import io
import json
import socket
import tempfile
import time
from collections.abc import Callable
from typing import IO, Any

from daphne.server import Server as Daphne  # first, because it installs the reactor

from config import allocator

# isort: split
from daphne.http_protocol import WebRequest
from daphne.ws_protocol import WebSocketProtocol
from django.conf import settings
from twisted.internet import defer, reactor

from chat import lifecycle, limits
from chat.errors import TooLarge

UNSENT_BYTES = 256 * 1024
STALLED_READER_SECONDS = 60
POLL_SECONDS = 0.02
PING_SECONDS = 50  # within the minute after which proxies drop a silent socket
UNREAD_FRAMES = 4
CROWD = 500  # connections
CHUNK_BYTES = 256 * 1024
LARGE_BYTES = limits.MB  # of a body or a frame, which then waits in chat.runtime.lines


def body_limit(path: bytes) -> tuple[int, str]:
    """Return the most bytes that a request to this path may have, and what to tell one that has more."""
    if path in (b"/api/v1/import", b"/settings/import"):
        return limits.IMPORT_BYTES + 64 * 1024, limits.IMPORT_ADVICE  # with room for the multipart framing
    if path.endswith((b"/documents", b"/documents/")):
        return limits.FILES_BYTES, f"An upload may be {limits.FILE_BYTES // limits.MB} MB at most."
    if path.endswith((b"/users/import", b"/user/import/")):
        # The admin's preview sends the file back as base64.
        return 2 * limits.LIST_BYTES, f"A list may be {limits.LIST_BYTES // limits.MB} MB at most."
    if path == b"/dictation":
        return limits.DICTATION_BYTES, f"A recording may be {limits.DICTATION_BYTES // limits.MB} MB at most."
    is_chat_request = path == b"/v1/chat/completions" or (
        path.startswith(b"/api/v1/agents/") and path.endswith(b"/chat")
    )
    limit = limits.CHAT_BYTES if is_chat_request else limits.BODY_BYTES
    return limit, f"This request's body may be {limit // limits.MB} MB at most."


class LimitedRequest(WebRequest):
    """Refuses a large body as it arrives. Twisted keeps an accepted one in a file, and it is passed on from there."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs, parsePOSTFormSubmission=False)
        self.received = 0
        self.refused = False
        self.body_file: Any = None
        self.content: Any

    def gotLength(self, length: int | None) -> None:
        self.limit, self.advice = body_limit(self.channel._path.partition(b"?")[0])
        super().gotLength(length)
        if (length or 0) > self.limit:
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        if self.received > self.limit and not self.refused:
            self._refuse()
        if not self.refused:
            super().handleContentChunk(data)

    def requestReceived(self, *args: Any) -> None:
        if self.refused:
            self.transport.loseConnection()
            return
        if self.received > CHUNK_BYTES:  # Daphne would copy all of it into a queue
            self.body_file = self.content
            self.content = io.BytesIO()
            self.body_file.seek(0)
        super().requestReceived(*args)

    def _refuse(self) -> None:
        self.refused = True
        self.requestHeaders.removeHeader(b"Expect")
        body = json.dumps(TooLarge(self.advice).as_json()).encode()
        head = b"HTTP/1.1 413 Content Too Large\r\ncontent-type: application/json\r\nconnection: close\r\n"
        origin = self.getHeader(b"origin") or b""
        if origin.decode("latin-1") in settings.CORS_ALLOWED_ORIGINS:
            head += b"access-control-allow-origin: %s\r\n" % origin  # or a browser would hide the answer
        self.transport.write(head + b"content-length: %d\r\n\r\n" % len(body) + body)
        # Most clients read no answer until they have sent everything, so the rest is discarded for a while.
        asyncio.get_running_loop().call_later(30, self.transport.abortConnection)


class PacedSocket(WebSocketProtocol):
    """Stops reading while the application is behind, and stops writing once either side has begun to close."""

    paused = False
    spooled: IO[bytes] | None = None

    def handle_reply(self, message: dict[str, Any]) -> None:
        # Daphne tells the application only when the connection has gone, and until then a send would raise.
        if self.state not in (self.STATE_CLOSING, self.STATE_CLOSED):
            super().handle_reply(message)
            if message.get("at_once") and not self.transport.disconnecting:
                self.transport.doWrite()  # Twisted would wait for the loop's next round, which in a crowd is long

    def onMessageFrameData(self, payload: bytes) -> None:
        """Put a large message into a file as it arrives, where it can wait for its turn."""
        if self.message_data_total_length <= LARGE_BYTES or self.failedByMe:
            super().onMessageFrameData(payload)
            return
        if self.spooled is None:
            self.spooled = tempfile.TemporaryFile()  # noqa: SIM115 (the application closes it)
            self.spooled.writelines(self.message_data)
            self.message_data.clear()
        self.spooled.write(payload)

    def onMessage(self, payload: bytes, isBinary: bool) -> None:
        file, self.spooled = self.spooled, None
        if file:
            file.seek(0)
            self.last_ping = time.time()
            self.application_queue.put_nowait({"type": "websocket.receive.file", "file": file})
        else:
            super().onMessage(payload, isBinary)
        may_be_unread = 0 if file else UNREAD_FRAMES
        if self.application_queue.qsize() > may_be_unread and not self.paused:
            self.paused = True
            self.transport.pauseProducing()
            self._resume_when_read()

    def _resume_when_read(self) -> None:
        if self.application_queue.empty() or self.state != self.STATE_OPEN:
            self.paused = False
            self.transport.resumeProducing()
        else:
            asyncio.get_running_loop().call_later(0.005, self._resume_when_read)


class Server(Daphne):
    _most_present = 0  # connections, since memory was last given back

    def __init__(self, application: Any, listener: socket.socket, ready: Callable[[], None]) -> None:
        super().__init__(
            application,
            endpoints=["adopted"],
            websocket_max_message_size=limits.CHAT_BYTES,
            websocket_max_frame_size=limits.CHAT_BYTES,
            websocket_timeout=-1,
            ping_interval=PING_SECONDS,
            ready_callable=lambda: self._prepare(listener, ready),
            server_name="rawi",
        )
        self.endpoints: list[str] = []  # the caller has bound the port already, to report a busy one in a line

    def _prepare(self, listener: socket.socket, ready: Callable[[], None]) -> None:
        build = self.http_factory.buildProtocol

        def build_limited(address: Any) -> Any:
            channel = build(address)
            channel.requestFactory = LimitedRequest
            return channel

        self.http_factory.buildProtocol = build_limited
        self.ws_factory.protocol = PacedSocket
        # The default of 1 is rounded down to the clock's next second, so a reset could overtake the close code.
        self.ws_factory.closeHandshakeTimeout = 5
        reactor.adoptStreamPort(listener.fileno(), listener.family, self.http_factory)
        listener.close()
        for step in (lifecycle.start, ready):
            asyncio.get_event_loop().call_soon(step)

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        scope["has_large_body"] = getattr(protocol, "received", 0) > LARGE_BYTES
        queue = super().create_application(protocol, scope)
        # A large body is fed to the application from its file, a chunk at a time.
        if file := getattr(protocol, "body_file", None):
            # The application reads this queue only after this returns, so its first items can be made on demand.
            take_queued = queue._get

            def next_message() -> Any:
                if file.closed:
                    return take_queued()
                if chunk := file.read(CHUNK_BYTES):
                    return {"type": "http.request", "body": chunk, "more_body": True}
                file.close()
                return take_queued()

            queue._get = next_message
        return queue

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        """Send once the reader has caught up. Twisted would buffer without end for one that has stopped reading."""
        transport = protocol.transport
        stalled_seconds = 0.0
        while transport and transport.connected and (unsent := _unsent(transport)) > UNSENT_BYTES:
            await asyncio.sleep(POLL_SECONDS)
            has_read_more = _unsent(transport) < unsent
            stalled_seconds = 0 if has_read_more else stalled_seconds + POLL_SECONDS
            if stalled_seconds > STALLED_READER_SECONDS:
                transport.abortConnection()
                return
        await super().handle_reply(protocol, message)

    def application_checker(self) -> None:
        """Daphne calls this every second, to forget the connections that have ended."""
        super().application_checker()
        present = len(self.connections)
        self._most_present = max(self._most_present, present)
        if self._most_present >= CROWD and present < self._most_present / 4:
            self._most_present = present
            for seconds in (1, 8):  # by the second, their timers have let go too
                asyncio.get_event_loop().call_later(seconds, allocator.give_back)

    def kill_all_applications(self) -> Any:
        """Wind down, when Daphne is about to stop. The port stays open meanwhile, so /healthz can say so."""

        async def wind_down() -> None:
            await lifecycle.stop()
            for details in self.connections.values():
                if task := details.get("application_instance"):
                    task.cancel()

        return defer.Deferred.fromFuture(asyncio.ensure_future(wind_down()))


def _unsent(transport: Any) -> int:
    return int(len(transport.dataBuffer) - transport.offset + transport._tempDataLen)
