"""The server's event loop, and the tasks on it that no request owns."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

logger = logging.getLogger("rawi.runtime")

loop: asyncio.AbstractEventLoop | None = None  # None outside the server, as in a command
running: set[asyncio.Task[Any]] = set()
draining = False  # whether the server is stopping, and takes no new messages


def spawn(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Start a task that no request owns. The fresh context sheds the request's executor, which dies with it."""
    task = asyncio.get_running_loop().create_task(work, context=contextvars.Context())
    running.add(task)
    task.add_done_callback(_ended)
    return task


def soon(callback: Callable[..., object], *args: object) -> None:
    """Call back on the server's loop, from any thread."""
    if loop is not None:
        loop.call_soon_threadsafe(callback, *args, context=contextvars.Context())


def _ended(task: asyncio.Task[Any]) -> None:
    running.discard(task)
    if not task.cancelled() and (error := task.exception()):
        logger.error("background task failed", exc_info=error)
