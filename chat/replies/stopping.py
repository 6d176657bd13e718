"""Stops replies, in whichever process they run. Users, moderators, suspension and deletion all come here.

The reply's own process is told first, since it has the newest text. If it never hears, its next checkpoint finds
the row ended or gone, and that stops it too.
"""

import time

from django.db.models import QuerySet

from chat.replies import rows
from chat.runtime import topics
from memory.models import UNFINISHED, Message, Status

WAIT_SECONDS = 1.0
POLL_SECONDS = 0.02


def stop(reply: Message) -> None:
    """End a reply that is running or awaits approval. It may wait a second, so call it outside any transaction."""
    if reply.status not in UNFINISHED:
        return
    if reply.status == Status.STREAMING:
        _tell_its_process(reply.pk)
        _wait_until_ended(reply.pk)
    rows.end(reply, Status.STOPPED)


def stop_if_running(reply: Message) -> None:
    """Stop a reply that was running a moment ago. `reply` may be its run's own object, and is left unchanged."""
    stop(Message(pk=reply.pk, user_id=reply.user_id, status=Status.STREAMING))


def stop_at_once(messages: QuerySet[Message]) -> None:
    """End the running replies among these messages from their last checkpoints, within the caller's transaction."""
    for reply in messages.filter(status=Status.STREAMING):
        _tell_its_process(reply.pk)
        rows.end(reply, Status.STOPPED)


def abandon(messages: QuerySet[Message]) -> None:
    """Stop the running replies among messages that the caller's transaction is about to delete."""
    for reply_id in messages.filter(status=Status.STREAMING).values_list("pk", flat=True):
        _tell_its_process(reply_id)


def _tell_its_process(reply_id: int) -> None:
    topics.STOPS.publish_on_commit({"reply": reply_id})


def _wait_until_ended(reply_id: int) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    still_streaming = Message.objects.filter(pk=reply_id, status=Status.STREAMING)
    while time.monotonic() < deadline and still_streaming.exists():
        time.sleep(POLL_SECONDS)
