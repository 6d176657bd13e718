"""The replies that this process is writing, and the loops that save and stop them."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

from django.db import Error, connection

from chat.replies import rows
from chat.replies.rows import ReplyState
from chat.runtime import metrics, threads, topics
from memory.models import Message, Status

CHECKPOINT_SECONDS = 0.5
MIN_BATCH_SECONDS = 0.05
MAX_BATCH_SECONDS = 0.25
LAST_SAVE_SECONDS = 5  # for the replies that a shutdown interrupts
POLL_SECONDS = 0.05

logger = logging.getLogger("rawi.replies")


class RunningReply(Protocol):
    def state(self) -> ReplyState: ...

    def state_to_show(self) -> ReplyState: ...

    def cancel(self, status: str) -> None: ...


here: dict[int, RunningReply] = {}  # by the reply's id
_saving = asyncio.Lock()  # or an older state could be written after a newer one
metrics.running_replies.set_function(lambda: len(here))


def batch_seconds() -> float:
    """Say how long text is gathered into one event. It grows with the load, since an event's cost is fixed."""
    return min(MAX_BATCH_SECONDS, MIN_BATCH_SECONDS + len(here) / 1500)


def interrupt_if_dead(reply: Message) -> None:
    """Mark a streaming reply as interrupted, in its row and in `reply`, if its process has died."""
    if rows.is_stale(reply) and reply.pk not in here:
        rows.end(reply, Status.INTERRUPTED, only_if_stale=True)


def is_alive_else_interrupt(reply: Message) -> bool:
    """Say whether some process is writing this reply. One whose process has died is ended on the way."""
    interrupt_if_dead(reply)
    return reply.status == Status.STREAMING


async def save_forever() -> None:
    was_failing = False
    while True:
        next_round = time.monotonic() + CHECKPOINT_SECONDS
        if here:
            try:
                await _save(here)
                was_failing = False
            except Exception:
                if not was_failing:
                    logger.exception("cannot save running replies; they go on, and are saved when that is possible")
                was_failing = True
        await asyncio.sleep(max(POLL_SECONDS, next_round - time.monotonic()))


async def obey_stops() -> None:
    with topics.STOPS.subscribe(backlog=10_000) as inbox:
        while True:
            for request in await inbox.take(3600):
                if run := here.get(request["reply"]):
                    run.cancel(Status.STOPPED)


async def drain(grace_seconds: float) -> None:
    """Give running replies time to finish, then save the rest as interrupted."""
    await _wait_until_none_run(grace_seconds)
    for run in list(here.values()):
        run.cancel(Status.INTERRUPTED)
    await _wait_until_none_run(LAST_SAVE_SECONDS)


async def save_now(reply_id: int) -> None:
    """Save one reply without waiting for the next round. If the database is down, that round says so."""
    with suppress(Error):
        await _save([reply_id])


async def _save(reply_ids: Iterable[int]) -> None:
    async with _saving:
        runs = {pk: here[pk] for pk in reply_ids if pk in here}
        states = {pk: run.state() for pk, run in runs.items()}
        # Behind a crowd's queries, the heartbeats could be so late that another process would end these replies.
        off_the_loop = threads.query if connection.vendor == "sqlite" else threads.in_thread
        for ended_elsewhere in await off_the_loop(rows.checkpoint, states):
            runs[ended_elsewhere].cancel(Status.STOPPED)


async def _wait_until_none_run(seconds: float) -> None:
    for _ in range(round(seconds / POLL_SECONDS)):
        if not here:
            return
        await asyncio.sleep(POLL_SECONDS)
