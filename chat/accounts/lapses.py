"""Ends open streams whose credential has lapsed: at once on an event, and within seconds without one.

Checking each credential in full every few seconds would fill a core at 3,000 tabs. So one sweep reads the rows that
all of them rest on, and only a credential whose rows have changed is checked again.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from chat.accounts import grounds
from chat.accounts.credentials import Credential
from chat.errors import Refusal
from chat.runtime import threads, topics
from memory.models import User

SWEEP_SECONDS = 5
CHECKED_TOGETHER = 20

logger = logging.getLogger("rawi.accounts")


@dataclass(eq=False)
class Lapse:
    """What one stream is told."""

    on_lapse: Callable[[], object]
    refusal: Refusal | None = None


@dataclass(eq=False)
class _Watch:
    """A credential, with all the streams that are open under it."""

    credential: Credential
    user_ids: tuple[int, ...]  # whom it acts as, and their owner
    streams: set[Lapse] = field(default_factory=set)
    rested_on: object = None  # when it was last checked


_watches: dict[Credential, _Watch] = {}
_by_user: dict[int, set[_Watch]] = defaultdict(set)


@contextmanager
def watching(credential: Credential, user: User, on_lapse: Callable[[], object] = lambda: None) -> Iterator[Lapse]:
    """Use it on the event loop."""
    watch = _watches.get(credential)
    if watch is None:
        watch = _watches[credential] = _Watch(credential, tuple(filter(None, (user.pk, user.owner_id))))
        for user_id in watch.user_ids:
            _by_user[user_id].add(watch)
    lapse = Lapse(on_lapse)
    watch.streams.add(lapse)
    try:
        yield lapse
    finally:
        watch.streams.remove(lapse)
        if not watch.streams:
            _forget(watch)


@asynccontextmanager
async def guarding(credential: Credential, user: User) -> AsyncIterator[None]:
    """Cancel the block and raise its refusal, if the credential lapses first."""
    deadline = asyncio.timeout(None)
    with watching(credential, user, on_lapse=lambda: deadline.reschedule(0)) as lapse:
        try:
            async with deadline:
                yield
        except TimeoutError as error:
            raise lapse.refusal or error from None


async def obey_events() -> None:
    with topics.ACCESS.subscribe(backlog=10_000) as inbox:
        while True:
            user_ids = {event["user"] for event in await inbox.take(3600)}
            with _surviving():  # the next sweep finds it too
                await _check(list({watch for user_id in user_ids for watch in _by_user.get(user_id, ())}))


async def sweep_forever() -> None:
    while True:
        began = time.monotonic()
        if _watches:
            with _surviving():
                await _sweep(list(_watches.values()))
        await asyncio.sleep(began + SWEEP_SECONDS - time.monotonic())


@contextmanager
def _surviving() -> Iterator[None]:
    try:
        with suppress(*threads.DATABASE_OUTAGE):
            yield
    except Exception:
        logger.exception("checking credentials failed")


async def _sweep(watches: list[_Watch]) -> None:
    # Read before the check, so that a change between the two shows in the next sweep.
    now = await threads.query(grounds.of_all, [(watch.credential, watch.user_ids) for watch in watches])
    changed = {watch: rows for watch, rows in zip(watches, now, strict=True) if rows != watch.rested_on}
    await _check(sorted(changed, key=lambda watch: watch.rested_on is None))  # those that are merely new come last
    for watch, rows in changed.items():
        watch.rested_on = rows


async def _check(watches: list[_Watch]) -> None:
    for start in range(0, len(watches), CHECKED_TOGETHER):
        for watch, refusal in await threads.query(_refused_among, watches[start : start + CHECKED_TOGETHER]):
            for lapse in watch.streams:
                if lapse.refusal is None:
                    lapse.refusal = refusal
                    lapse.on_lapse()


def _refused_among(watches: list[_Watch]) -> list[tuple[_Watch, Refusal]]:
    refused = []
    for watch in watches:
        try:
            watch.credential.user(is_recheck=True)
        except Refusal as refusal:
            refused.append((watch, refusal))
    return refused


def _forget(watch: _Watch) -> None:
    del _watches[watch.credential]
    for user_id in watch.user_ids:
        _by_user[user_id].remove(watch)
        if not _by_user[user_id]:
            del _by_user[user_id]
