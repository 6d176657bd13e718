"""Write transactions, and making deletion final, on both databases."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import OperationalError, connection, transaction
from django.db.models import QuerySet

from memory import index, prepared
from memory.models import User

WAIT_SECONDS = 20
LARGE_VALUE_BYTES = 2**20
_TRIAL_WRITE = """
    INSERT INTO ai_cache (cache_key, value, expires) VALUES ('trial', %s, '2000-01-01 00:00:00')
    ON CONFLICT (cache_key) DO UPDATE SET value = excluded.value
"""
# SQLite has one writer. Threads queue here, which is far quicker than its own sleep-and-retry.
_sqlite_writer = threading.RLock()  # re-entrant, for what runs on commit


@contextmanager
def writing(user_id: int | None = None) -> Iterator[None]:
    """Open a write transaction. Those given the same user take turns, across processes too."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with _sole_writer(), transaction.atomic():
            yield
        return
    with transaction.atomic():
        if user_id is not None and connection.vendor != "sqlite":
            take_turn(user_id)
        yield


def take_turn(user_id: int) -> bool:
    """Within `writing()`, wait for this user's turn as `writing(user_id)` does, and say whether they are active."""
    return any(_lock(user_id))


def try_writing() -> None:
    """Raise OperationalError if nothing can be stored, as on a full disk. Reading still works then."""
    with writing(), connection.cursor() as cursor:
        # New bytes each time, since SQLite skips a write that changes nothing.
        cursor.execute(_TRIAL_WRITE, [secrets.token_hex(2000)])


def after_moving(size: int) -> None:
    """Have the pool replace a connection that has carried a large value, since its buffers never shrink again."""
    if connection.vendor == "postgresql" and size > LARGE_VALUE_BYTES:
        connection.connection._expire_at = 0  # closing it here would end its transaction, and log a warning


def scrub() -> None:
    """Remove every trace of a committed deletion from SQLite's files."""
    if connection.vendor != "sqlite":
        return
    with writing():
        index.sweep()
    deadline = time.monotonic() + WAIT_SECONDS
    with connection.cursor() as cursor:
        (usual_timeout,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        # Writers wait while the checkpoint waits for a reader, so it tries briefly and often.
        cursor.execute("PRAGMA busy_timeout = 50")
        try:
            while time.monotonic() < deadline:
                with _sole_writer():
                    (busy, *_) = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                if not busy:
                    return
                time.sleep(0.1)
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual_timeout:d}")


@contextmanager
def _sole_writer() -> Iterator[None]:
    if not _sqlite_writer.acquire(timeout=WAIT_SECONDS):
        raise OperationalError("database is locked")
    try:
        yield
    finally:
        _sqlite_writer.release()


@prepared.rows
def _lock(user_id: int) -> QuerySet[User, Any]:
    return User.objects.select_for_update(no_key=True).filter(pk=user_id).values_list("is_active", flat=True)
