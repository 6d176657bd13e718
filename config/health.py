"""/healthz: whether this process can read and write its database, and is not stopping."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from django.db import connection

from chat.runtime import tasks, threads
from memory import storage

READ_SECONDS = 3
WRITE_SECONDS = 0.5  # a write that takes longer only waits for another
WRITE_EVERY_SECONDS = 1

_writing: asyncio.Task[None] | None = None
_tried_at = 0.0
_can_write = True


async def answer(send: Any) -> None:
    state = await _state()
    headers = [(b"content-type", b"text/plain"), (b"cache-control", b"no-store")]
    await send({"type": "http.response.start", "status": 200 if state == b"ok" else 503, "headers": headers})
    await send({"type": "http.response.body", "body": state})


async def _state() -> bytes:
    global _writing
    try:
        await asyncio.wait_for(threads.query(_read), READ_SECONDS)
    except (*threads.DATABASE_OUTAGE, TimeoutError):
        return b"database unavailable"
    if (_writing is None or _writing.done()) and time.monotonic() - _tried_at > WRITE_EVERY_SECONDS:
        _writing = tasks.spawn(threads.in_thread(_write))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(_writing), WRITE_SECONDS)
    if not _can_write:
        return b"database cannot be written"
    return b"stopping" if tasks.draining else b"ok"


def _read() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")


def _write() -> None:
    global _tried_at, _can_write
    try:
        storage.try_writing()
        _can_write = True
    except threads.DATABASE_OUTAGE:
        _can_write = False
    _tried_at = time.monotonic()
