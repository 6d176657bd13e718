"""Follows a reply, from any process and from any point. The socket, SSE and resume all use this."""

import time
from collections.abc import AsyncGenerator

from chat.replies import rows, running
from chat.replies.rows import ReplyState
from chat.runtime import threads, topics
from chat.streams.replica import Replica
from memory.models import Message, Status

SILENCE_SECONDS = 1.0  # without an event for this long, the row is read
GAP_SECONDS = 0.2  # likewise while an event is missing


async def follow(reply_id: int) -> AsyncGenerator[ReplyState]:
    """Yield the reply as it grows, and at least once a second. The last state is the stored one."""
    # Subscribed before the first read, so that nothing falls between the two.
    with topics.reply(reply_id).subscribe() as inbox:
        replica = Replica(await _read(reply_id))
        read_at = time.monotonic()
        while True:
            yield replica.state
            if not replica.state.is_streaming:
                return
            events = await inbox.take(GAP_SECONDS if replica.has_gap else SILENCE_SECONDS)
            changed_elsewhere = False
            for event in events:
                if "reread" in event:
                    changed_elsewhere = True
                else:
                    replica.receive(event)
            gap_has_lasted = replica.has_gap and time.monotonic() - read_at > GAP_SECONDS
            if changed_elsewhere or gap_has_lasted or not events:
                replica.reread(await _read(reply_id))
                read_at = time.monotonic()


async def _read(reply_id: int) -> ReplyState:
    if run := running.here.get(reply_id):  # fresher than its row, and costs no query
        return run.state_to_show()
    return await threads.query_retrying(_stored, reply_id)


def _stored(reply_id: int) -> ReplyState:
    reply = Message.objects.filter(pk=reply_id).first()
    if reply is None:  # its chat was deleted
        return ReplyState([], Status.STOPPED)
    running.interrupt_if_dead(reply)
    return rows.state_of(reply)
