"""Publish and subscribe. Events may be lost or repeated: the database is the truth, and they only bring it sooner.

Listeners in this process are served directly. With Redis, the channel layer carries events to other processes.
The topics, and the shape of their events, are in chat.runtime.topics.
"""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from channels.layers import get_channel_layer
from django.db import transaction

from chat.runtime import tasks

Event = TypeVar("Event")

BACKLOG = 200
OUTBOX_SIZE = 10_000
GATHER_SECONDS = 0.03  # so that the work which an event announces goes before telling other processes of it
_LISTENERS_CHANGED = None  # in the outbox, in place of an event

logger = logging.getLogger("rawi.events")
_inboxes: dict[str, set["Inbox[Any]"]] = {}  # by the topic's name
_outbox: asyncio.Queue[tuple[str, object]] | None = None  # None without Redis
_this_process = secrets.token_hex(8)


class Inbox(Generic[Event]):
    """One listener's events. It keeps only the newest, so a reader that stalls costs no more memory."""

    def __init__(self, backlog: int) -> None:
        self._events: deque[Event] = deque(maxlen=backlog)
        self._arrived = asyncio.Event()

    def put(self, event: Event) -> None:
        self._events.append(event)
        self._arrived.set()

    async def take(self, wait_seconds: float) -> list[Event]:
        """Return all that has arrived, or nothing if the time passes first."""
        if not self._events:
            self._arrived.clear()
            alarm = asyncio.get_running_loop().call_later(wait_seconds, self._arrived.set)
            try:
                await self._arrived.wait()
            finally:
                alarm.cancel()
        events = list(self._events)
        self._events.clear()
        return events


@dataclass(frozen=True)
class Topic(Generic[Event]):
    name: str

    @contextmanager
    def subscribe(self, backlog: int = BACKLOG) -> Iterator[Inbox[Event]]:
        inbox: Inbox[Event] = Inbox(backlog)
        _inboxes.setdefault(self.name, set()).add(inbox)
        _forward(self.name, _LISTENERS_CHANGED)
        try:
            yield inbox
        finally:
            _inboxes[self.name].remove(inbox)
            if not _inboxes[self.name]:
                del _inboxes[self.name]
                _forward(self.name, _LISTENERS_CHANGED)

    def publish(self, event: Event) -> None:
        """Publish now. Call this only from the event loop."""
        _deliver(self.name, event)
        _forward(self.name, event)

    def publish_on_commit(self, event: Event) -> None:
        """Publish from any thread, once its transaction has committed."""
        transaction.on_commit(lambda: tasks.soon(self.publish, event))


async def bridge() -> None:
    """Carry events between this process and the others, for as long as the server runs."""
    global _outbox
    layer = get_channel_layer("processes")
    if layer is None:
        return
    _outbox = asyncio.Queue(OUTBOX_SIZE)
    for topic in _inboxes:
        _forward(topic, _LISTENERS_CHANGED)
    channel = await _new_channel(layer)
    await asyncio.gather(_receive(layer, channel), _send(layer, channel, _outbox))


def _deliver(topic: str, event: object) -> None:
    for inbox in _inboxes.get(topic, ()):
        inbox.put(event)


def _forward(topic: str, event: object) -> None:
    if _outbox is not None:
        with suppress(asyncio.QueueFull):
            _outbox.put_nowait((topic, event))


async def _new_channel(layer: Any) -> str:
    while True:
        try:
            return str(await layer.new_channel())
        except Exception:
            logger.warning("Redis is unreachable: other processes' replies are read from the database")
            await asyncio.sleep(5)


async def _receive(layer: Any, channel: str) -> None:
    # One task that is never timed out, since cancelling receive() loses messages.
    while True:
        message = await layer.receive(channel)
        if message["from"] != _this_process:
            _deliver(message["topic"], message["event"])


async def _send(layer: Any, channel: str, outbox: asyncio.Queue[tuple[str, object]]) -> None:
    while True:
        was_idle = outbox.empty()
        topic, event = await outbox.get()
        if was_idle:
            await asyncio.sleep(GATHER_SECONDS)
        try:
            if event is not _LISTENERS_CHANGED:
                await layer.group_send(topic, {"from": _this_process, "topic": topic, "event": event})
            elif topic in _inboxes:
                await layer.group_add(topic, channel)
            else:
                await layer.group_discard(topic, channel)
        except Exception:
            # An event may be lost, but a subscription may not.
            if event is _LISTENERS_CHANGED:
                asyncio.get_running_loop().call_later(1, _forward, topic, _LISTENERS_CHANGED)
