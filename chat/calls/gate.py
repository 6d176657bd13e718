"""A cold prefix is written once: calls that share it wait until the first one's response begins."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from django.core.cache import cache

from chat.runtime import threads as runtime
from memory.cache import CacheRules
from memory.prompt import Static

PATIENCE = 20
WORTH_WAITING_TOKENS = 256
WRITING = "writing"

_warm_until: dict[str, float] = {}
_shared_until: dict[str, float] = {}
_first_here: dict[str, asyncio.Event] = {}


@asynccontextmanager
async def turn(static: Static, rules: CacheRules) -> AsyncIterator[Callable[[], None]]:
    """Yields the function to call when the response begins."""
    if static.tokens < max(rules.minimum * 0.8, WORTH_WAITING_TOKENS):
        yield lambda: None
        return
    key, deadline, lifetime = (
        f"prefix:{static.fingerprint}",
        time.time() + PATIENCE,
        0.95 * min(rules.lifetime, 12 * 3600),
    )
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE):
            while (ahead := _first_here.get(key)) and not ahead.is_set() and not _is_warm(key):
                await ahead.wait()
    first = None if _is_warm(key) or key in _first_here else _first_here.setdefault(key, asyncio.Event())
    claimed = False

    def began() -> None:
        _warm_until[key] = until = started + lifetime
        if claimed or until - _shared_until.get(key, 0) > lifetime / 20:
            _shared_until[key] = until
            runtime.spawn(_share(cache.set, key, until, lifetime))
        if first:
            first.set()

    try:
        claimed = bool(first) and await _first_anywhere(key, deadline)
        if first and not claimed:
            first.set()
        started = time.time()
        yield began
    finally:
        if first:
            del _first_here[key]
            first.set()
        if claimed and not _is_warm(key):
            runtime.spawn(_share(cache.delete, key))


def _is_warm(key: str) -> bool:
    return _warm_until.get(key, 0) > time.time()


async def _first_anywhere(key: str, deadline: float) -> bool:
    """Wait for another process that is writing the prefix, or claim the writing for this call."""
    with suppress(*runtime.OUTAGE):
        while time.time() < deadline:
            known = await runtime.database(cache.get, key)
            if known is None and await runtime.database(cache.add, key, WRITING, PATIENCE):
                return True
            if isinstance(known, float):
                _warm_until[key] = max(known, time.time() + 1)
                break
            await asyncio.sleep(0.05)
    return False


async def _share(write: Callable[..., object], *args: object) -> None:
    with suppress(*runtime.OUTAGE):
        await runtime.database(write, *args)
