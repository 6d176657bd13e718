"""A reply's row. It changes only by conditional update, since save() could bring a deleted one back."""

import json
import time
from contextlib import suppress

from django.db import connection

from chat.calls.draft import ReplyState
from chat.runtime import events
from memory import history, index, parts
from memory.models import Chat, Message, Mode, Status
from memory.storage import writing

STALE_SECONDS = 8
_CHECKPOINT = f"""UPDATE {Message._meta.db_table} SET heartbeat = %s, revision = %s, metadata = %s, parts = %s
    WHERE id = %s AND status = 'streaming' AND revision <= %s"""


def state_of(reply: Message) -> ReplyState:
    return ReplyState([] if reply.hidden else reply.parts, reply.status, reply.metadata, reply.revision)


def checkpoint(states: dict[int, ReplyState]) -> list[int]:
    """Save each with a heartbeat, and return those that were stopped or deleted meanwhile."""
    now = time.time()
    rows = [(now, s.revision, json.dumps(s.metadata), json.dumps(s.parts), pk, s.revision) for pk, s in states.items()]
    with writing(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL lock_timeout = '200ms'")  # so as to give way in a deadlock with a bulk delete
        cursor.executemany(_CHECKPOINT, rows)
        if cursor.rowcount == len(rows):
            return []
        running = set(Message.objects.filter(pk__in=states, status=Status.STREAMING).values_list("pk", flat=True))
    return [pk for pk in states if pk not in running]


def finish(reply: Message, state: ReplyState) -> str | None:
    """Store how the reply ended, and return its status; None if it was deleted. Callers hold `writing`."""
    if connection.vendor == "postgresql":  # a plain DELETE locks the chat first too, so the two cannot deadlock
        Chat.objects.select_for_update(no_key=True).filter(pk=reply.chat_id).exists()
    row = Message.objects.filter(pk=reply.pk)
    values = {"parts": state.parts, "metadata": state.metadata, "revision": state.revision, "heartbeat": time.time()}
    if row.filter(status=reply.status).update(status=state.status, **values):
        if state.status != Status.AWAITING_APPROVAL:
            _remember(reply, state)
        return state.status
    # Someone ended it first, from its last checkpoint. Their verdict stands, but this text is whole.
    ended = row.filter(status__in=(Status.STOPPED, Status.INTERRUPTED))
    if ended.update(**values | {"parts": parts.closed(state.parts)}):
        index.add_messages(reply.user, [(reply.pk, state.parts)])
    return row.values_list("status", flat=True).first()


def end(reply: Message, status: str, only_if_stale: bool = False) -> None:
    """End an unfinished reply from outside, keeping its last checkpoint."""
    with writing(reply.user_id):
        for current in Message.objects.filter(pk=reply.pk, status=reply.status).select_related("chat__agent", "user"):
            if not only_if_stale or is_stale(current):
                finish(current, ReplyState(parts.closed(current.parts), status, current.metadata, current.revision + 1))
                events.announce(events.reply_topic(reply.pk), {"reread": True})
    with suppress(Message.DoesNotExist):
        reply.refresh_from_db(fields=["status", "parts", "metadata", "revision"])


def is_stale(reply: Message) -> bool:
    return reply.status == Status.STREAMING and reply.heartbeat < time.time() - STALE_SECONDS


def _remember(reply: Message, state: ReplyState) -> None:
    chat = reply.chat
    if chat.temporary:
        return
    question = reply.parent
    index.add_messages(reply.user, [(reply.pk, state.parts), *([(question.pk, question.parts)] if question else [])])
    if chat.agent.memory_mode == Mode.USER and chat.remembered:
        history.join_log(reply)
