"""The threads that keep blocking work off the event loop.

They are not Django's one thread for sync code, where a slow query would stall every socket.
"""

import asyncio
import atexit
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache, partial
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection

from chat.runtime.warm_pool import WarmPool

P = ParamSpec("P")
T = TypeVar("T")

DATABASE_OUTAGE = (OperationalError, InterfaceError)
RETRY_FOR_SECONDS = 600
RETRY_EVERY_SECONDS = 0.5
QUERY_THREADS = 6
TRUSTED_SECONDS = 1  # for which a connection that has just worked is taken to be alive
CROWDED = 100  # jobs that wait

_thread = threading.local()
_query_pool = WarmPool(QUERY_THREADS, "database")
_slow_pool = ThreadPoolExecutor(32, "slow")
_drawing_pool = ThreadPoolExecutor(4, "drawing")
_file_pool = ThreadPoolExecutor(4, "files")
atexit.register(_query_pool.wait_until_idle)  # a reply's last save may be waiting for the database


async def query(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a few queries, on a small pool that slow work cannot fill."""
    return await _run(_query_pool, partial(job, *args, **kwargs))


def is_crowded() -> bool:
    """Say whether a query would wait for about a second or more."""
    return _query_pool.jobs_waiting > CROWDED


async def query_retrying(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run queries that must not be lost, waiting out a database that is down or full."""
    deadline = time.monotonic() + RETRY_FOR_SECONDS
    while True:
        try:
            return await query(job, *args, **kwargs)
        except DATABASE_OUTAGE:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(RETRY_EVERY_SECONDS)


async def in_thread(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run blocking work that may take seconds."""
    return await _run(_slow_pool, partial(job, *args, **kwargs))


async def drawing(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Draw a long text. More at once would be no quicker, and each takes many times its size."""
    return await _run(_drawing_pool, partial(job, *args, **kwargs))


async def with_files(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run work that waits for users' files to be read, on a pool that neither Stop nor rendering needs."""
    return await _run(_file_pool, partial(job, *args, **kwargs))


async def _run(pool: Executor, job: Callable[[], T]) -> T:
    run = _keeping_the_connection if pool is _query_pool and _has_connections_to_spare() else _releasing_the_connection
    return await asyncio.get_running_loop().run_in_executor(pool, run, job)


def _releasing_the_connection(job: Callable[[], T]) -> T:
    try:
        return job()
    finally:
        connection.close()  # on PostgreSQL, it goes back to its pool


def _keeping_the_connection(job: Callable[[], T]) -> T:
    if connection.vendor != "sqlite" and time.monotonic() - getattr(_thread, "used_at", 0) > TRUSTED_SECONDS:
        connection.close()  # the pool tests the one that it hands out
    try:
        return job()
    except DATABASE_OUTAGE:
        connection.close()
        raise
    finally:
        _thread.used_at = time.monotonic()


@cache
def _has_connections_to_spare() -> bool:
    pool = connection.settings_dict["OPTIONS"].get("pool")
    return pool is None or pool["max_size"] >= 2 * QUERY_THREADS
