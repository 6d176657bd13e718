"""Publish and subscribe. Events may be lost or repeated: the database is the truth, and they only bring it sooner.

Listeners in this process are served directly. With Redis, the channel layer carries events to other processes.
"""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from channels.layers import get_channel_layer
from django.db import transaction

from chat.runtime import threads as runtime
from memory.parts import Json

BACKLOG = 200
STOPS = "stops"

logger = logging.getLogger("rawi.events")
_inboxes: dict[str, set["Inbox"]] = {}
_outbox: asyncio.Queue[tuple[str, Json | None]] | None = None  # an event, or None if the topic's listeners changed
_process = secrets.token_hex(8)


def reply_topic(reply_id: int) -> str:
    return f"reply.{reply_id}"


def user_topic(user_id: int) -> str:
    return f"user.{user_id}"


class Inbox:
    """Keeps only the newest events, so a reader that stalls costs no more memory."""

    def __init__(self, backlog: int) -> None:
        self._events: deque[Json] = deque(maxlen=backlog)
        self._arrived = asyncio.Event()

    def put(self, event: Json) -> None:
        self._events.append(event)
        self._arrived.set()

    async def take(self, patience: float) -> list[Json]:
        """All that has arrived; nothing if `patience` seconds pass first."""
        if not self._events:
            self._arrived.clear()
            alarm = asyncio.get_running_loop().call_later(patience, self._arrived.set)
            try:
                await self._arrived.wait()
            finally:
                alarm.cancel()
        events = list(self._events)
        self._events.clear()
        return events


@contextmanager
def subscription(topic: str, backlog: int = BACKLOG) -> Iterator[Inbox]:
    inbox = Inbox(backlog)
    _inboxes.setdefault(topic, set()).add(inbox)
    _forward(topic, None)
    try:
        yield inbox
    finally:
        _inboxes[topic].remove(inbox)
        if not _inboxes[topic]:
            del _inboxes[topic]
            _forward(topic, None)


def publish(topic: str, event: Json) -> None:
    """From the loop."""
    _deliver(topic, event)
    _forward(topic, event)


def announce(topic: str, event: Json) -> None:
    """From any thread, once the transaction has committed."""
    transaction.on_commit(lambda: runtime.soon(publish, topic, event))


def tell_user(user_id: int, kind: str, **details: Any) -> None:
    announce(user_topic(user_id), {"kind": kind, **details})


async def bridge() -> None:
    """Carry events between this process and the others."""
    global _outbox
    if (layer := get_channel_layer("processes")) is None:
        return
    _outbox = asyncio.Queue(10_000)
    for topic in _inboxes:
        _forward(topic, None)
    channel = None
    while channel is None:
        try:
            channel = await layer.new_channel()
        except Exception:
            logger.warning("Redis is unreachable: other processes' replies are read from the database")
            await asyncio.sleep(5)
    await asyncio.gather(_receive(layer, channel), _send(layer, channel, _outbox))


def _deliver(topic: str, event: Json) -> None:
    for inbox in _inboxes.get(topic, ()):
        inbox.put(event)


def _forward(topic: str, event: Json | None) -> None:
    if _outbox is not None:
        with suppress(asyncio.QueueFull):
            _outbox.put_nowait((topic, event))


async def _receive(layer: Any, channel: str) -> None:
    # One task that is never timed out, since cancelling receive() loses messages.
    while True:
        message = await layer.receive(channel)
        if message["from"] != _process:
            _deliver(message["topic"], message["event"])


async def _send(layer: Any, channel: str, outbox: "asyncio.Queue[tuple[str, Json | None]]") -> None:
    while True:
        topic, event = await outbox.get()
        try:
            if event is not None:
                await layer.group_send(topic, {"from": _process, "topic": topic, "event": event})
            elif topic in _inboxes:
                await layer.group_add(topic, channel)
            else:
                await layer.group_discard(topic, channel)
        except Exception:
            if event is None:
                asyncio.get_running_loop().call_later(1, _forward, topic, None)
