"""The replies that this process is writing, and the loops that save and stop them."""

import asyncio
import logging
from typing import Protocol

from chat.calls.draft import ReplyState
from chat.replies import rows
from chat.runtime import events, metrics
from chat.runtime import threads as runtime
from memory.models import Message, Status

CHECKPOINT_SECONDS = 0.5

logger = logging.getLogger("rawi.replies")


class Running(Protocol):
    def state(self) -> ReplyState: ...

    def cancel(self, status: str) -> None: ...


here: dict[int, Running] = {}
metrics.running_replies.set_function(lambda: len(here))


def batch_interval() -> float:
    """50 ms, and longer under load, since a batch costs the same however much text it holds."""
    return min(0.25, 0.05 + len(here) / 1500)


def settle(reply: Message) -> Message:
    """Mark the reply interrupted if its process has died."""
    if rows.is_stale(reply) and reply.pk not in here:
        rows.end(reply, Status.INTERRUPTED, only_if_stale=True)
    return reply


async def save_forever() -> None:
    loop, failing = asyncio.get_running_loop(), False
    while True:
        began = loop.time()
        if runs := dict(here):
            try:
                states = {pk: run.state() for pk, run in runs.items()}
                for pk in await runtime.database(rows.checkpoint, states):
                    runs[pk].cancel(Status.STOPPED)
                failing = False
            except Exception:
                if not failing:
                    logger.exception("cannot save running replies; they go on, and are saved when that is possible")
                failing = True
        await asyncio.sleep(max(0.05, began + CHECKPOINT_SECONDS - loop.time()))


async def obey_stops() -> None:
    with events.subscription(events.STOPS, backlog=10_000) as inbox:
        while True:
            for event in await inbox.take(3600):
                if run := here.get(event["reply"]):
                    run.cancel(Status.STOPPED)


async def drain(grace: float) -> None:
    """Give running replies time to finish, then save the rest as interrupted."""
    await _emptied(grace)
    for run in list(here.values()):
        run.cancel(Status.INTERRUPTED)
    await _emptied(5)


async def _emptied(seconds: float) -> None:
    for _ in range(round(seconds * 20)):
        if here:
            await asyncio.sleep(0.05)
