"""The server's event loop, and the threads that keep blocking work off it."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection

P = ParamSpec("P")
T = TypeVar("T")

OUTAGE = (OperationalError, InterfaceError)
OUTAGE_PATIENCE = 600

logger = logging.getLogger("rawi.runtime")
# Not Django's one thread for sync code, where a slow query would stall every socket.
_quick = ThreadPoolExecutor(6, "database")
_slow = ThreadPoolExecutor(32, "slow")

loop: asyncio.AbstractEventLoop | None = None  # None outside the server, as in a command
tasks: set[asyncio.Task[Any]] = set()
draining = False


async def database(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a few queries."""
    return await _run(_quick, partial(job, *args, **kwargs))


async def slowly(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run blocking work that may take seconds."""
    return await _run(_slow, partial(job, *args, **kwargs))


async def persistently(job: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run queries that must not be lost, waiting out a database that is down or full."""
    deadline = time.monotonic() + OUTAGE_PATIENCE
    while True:
        try:
            return await database(job, *args, **kwargs)
        except OUTAGE:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.5)


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that no request owns. The fresh context sheds the request's executor, which dies with it."""
    task = asyncio.get_running_loop().create_task(work, context=contextvars.Context())
    tasks.add(task)
    task.add_done_callback(_ended)
    return task


def soon(callback: Callable[..., object], *args: object) -> None:
    """Call back on the server's loop, from any thread."""
    if loop is not None:
        loop.call_soon_threadsafe(callback, *args, context=contextvars.Context())


def _ended(task: asyncio.Task[Any]) -> None:
    tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        logger.error("background task failed", exc_info=error)


async def _run(pool: ThreadPoolExecutor, job: Callable[[], T]) -> T:
    def run_and_release() -> T:
        try:
            return job()
        finally:
            if connection.vendor != "sqlite" or pool is _slow:
                connection.close()

    return await asyncio.get_running_loop().run_in_executor(pool, run_and_release)
