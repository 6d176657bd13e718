"""Watching a reply, from any process and from any point. The socket, SSE and resume all use this."""

import time
from collections.abc import AsyncGenerator

from chat.calls.draft import Replica, ReplyState
from chat.replies import rows, running
from chat.runtime import events
from chat.runtime import threads as runtime
from memory.models import Message, Status

STALL_SECONDS = 1.0
GAP_SECONDS = 0.2


async def follow(reply_id: int) -> AsyncGenerator[ReplyState]:
    """The reply as it grows, and at least once a second. The last state is the stored one."""
    with events.subscription(events.reply_topic(reply_id)) as inbox:
        replica, read_at = Replica(await _read(reply_id)), time.monotonic()
        while True:
            yield replica.state
            if replica.state.status != Status.STREAMING:
                return
            arrived = await inbox.take(GAP_SECONDS if replica.has_gap else STALL_SECONDS)
            for event in arrived:
                if "revision" in event:
                    replica.receive(event)
            told = any("reread" in event for event in arrived)
            if told or not arrived or (replica.has_gap and time.monotonic() - read_at > GAP_SECONDS):
                replica.reread(await _read(reply_id))
                read_at = time.monotonic()


async def _read(reply_id: int) -> ReplyState:
    if run := running.here.get(reply_id):  # fresher than its row, and costs no query
        return run.state()
    return await runtime.persistently(_stored, reply_id)


def _stored(reply_id: int) -> ReplyState:
    reply = Message.objects.filter(pk=reply_id).first()
    return rows.state_of(running.settle(reply)) if reply else ReplyState([], Status.STOPPED)
