"""Has a cold prefix written once: calls that share it wait until the first one's response begins.

Within a process they wait on an event. Between processes they agree through Django's cache, where a prefix's entry
is WRITING, or the time until which it is warm.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from django.core.cache import cache

from chat.runtime import tasks, threads
from memory.cache import CacheRules
from memory.prompt import Prefix

MAX_WAIT_SECONDS = 20
POLL_SECONDS = 0.05
WORTH_WAITING_TOKENS = 256
MAX_WARM_SECONDS = 12 * 3600
WRITING = "writing"

# Each by a prefix's key.
_warm_until: dict[str, float] = {}
_shared_until: dict[str, float] = {}  # what other processes were last told
_first_here: dict[str, asyncio.Event] = {}  # set when this process's first call lets the others go


@asynccontextmanager
async def turn(prefix: Prefix, rules: CacheRules) -> AsyncIterator[Callable[[], None]]:
    """Wait until a call with this prefix may go, and yield the function to call when its response begins."""
    may_be_cached = prefix.tokens >= 0.8 * rules.minimum  # the count is an estimate
    if not may_be_cached or prefix.tokens < WORTH_WAITING_TOKENS:
        yield lambda: None
        return
    waiter = _Waiter(f"prefix:{prefix.fingerprint}", warm_seconds=0.95 * min(rules.lifetime, MAX_WARM_SECONDS))
    try:
        await waiter.wait()
        yield waiter.response_began
    finally:
        waiter.leave()


class _Waiter:
    """One call at the gate."""

    def __init__(self, key: str, warm_seconds: float) -> None:
        self.key = key
        self.warm_seconds = warm_seconds
        self.followers: asyncio.Event | None = None  # if it is the first in this process
        self.is_first_anywhere = False
        self.went_at = 0.0

    async def wait(self) -> None:
        deadline = time.time() + MAX_WAIT_SECONDS
        await self._wait_for_this_process()
        if not self._is_warm() and self.key not in _first_here:
            self.followers = _first_here[self.key] = asyncio.Event()
            self.is_first_anywhere = await self._claim_or_wait_for_other_processes(deadline)
            if not self.is_first_anywhere:
                self.followers.set()
        self.went_at = time.time()

    def response_began(self) -> None:
        until = self.went_at + self.warm_seconds
        _warm_until[self.key] = until
        # Not for every call, since it is a write to the database.
        others_are_far_behind = until - _shared_until.get(self.key, 0) > self.warm_seconds / 20
        if self.is_first_anywhere or others_are_far_behind:
            _shared_until[self.key] = until
            tasks.spawn(_tell_other_processes(cache.set, self.key, until, self.warm_seconds))
        if self.followers:
            self.followers.set()

    def leave(self) -> None:
        if self.followers:
            del _first_here[self.key]
            self.followers.set()
        if self.is_first_anywhere and not self._is_warm():  # it failed, so another may try
            tasks.spawn(_tell_other_processes(cache.delete, self.key))

    def _is_warm(self) -> bool:
        return _warm_until.get(self.key, 0) > time.time()

    async def _wait_for_this_process(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                # Again and again, since another call takes the place of a first one that fails.
                while (first := _first_here.get(self.key)) and not first.is_set() and not self._is_warm():
                    await first.wait()

    async def _claim_or_wait_for_other_processes(self, deadline: float) -> bool:
        """Return True if this call is the one to write the prefix."""
        with suppress(*threads.DATABASE_OUTAGE):
            while time.time() < deadline:
                entry = await threads.query(cache.get, self.key)
                if entry is None and await threads.query(cache.add, self.key, WRITING, MAX_WAIT_SECONDS):
                    return True
                if isinstance(entry, float):
                    _warm_until[self.key] = max(entry, time.time() + 1)
                    return False
                await asyncio.sleep(POLL_SECONDS)
        return False


async def _tell_other_processes(write: Callable[..., object], *args: object) -> None:
    with suppress(*threads.DATABASE_OUTAGE):
        await threads.query(write, *args)
