"""Keeps a claim on a piece of background work for as long as its process is at it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chat.runtime import threads


@contextmanager
def kept(renew: Callable[[], object], lasts_seconds: float) -> Iterator[None]:
    """Run the query `renew` well before each lapse, until the block ends. Use it on the event loop."""

    async def keep() -> None:
        while True:
            await asyncio.sleep(lasts_seconds / 3)
            await threads.query_retrying(renew)

    renewal = asyncio.create_task(keep())
    try:
        yield
    finally:
        renewal.cancel()
