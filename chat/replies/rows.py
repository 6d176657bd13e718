"""A reply's row: its statuses, and every move between them.

It changes only by conditional update, since save() could bring a deleted one back.
"""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.db.models import QuerySet

from chat.runtime import topics
from memory import index, inserts, log, parts, prepared, tool_calls
from memory.metadata import ReplyMetadata, as_screened
from memory.models import UNFINISHED, Chat, Message, Status, User
from memory.models.fields import new_key
from memory.parts import Part
from memory.scope import Scope
from memory.storage import writing

STALE_SECONDS = 8  # without a heartbeat for this long, a running reply's process has died

# A reply begins as STREAMING. A status that is no key here is final.
MOVES: dict[str, set[str]] = {
    Status.STREAMING: {Status.AWAITING_APPROVAL, Status.COMPLETE, Status.STOPPED, Status.FAILED, Status.INTERRUPTED},
    Status.AWAITING_APPROVAL: {Status.STREAMING, Status.COMPLETE, Status.STOPPED},
}

_CHECKPOINT = f"""
    UPDATE {Message._meta.db_table} SET heartbeat = %s, revision = %s, metadata = %s, parts = %s
    WHERE id = %s AND status = 'streaming' AND revision <= %s
"""


@dataclass(frozen=True)
class ReplyState:
    """A reply at one moment, whether it comes from its row, its run or its events."""

    parts: list[Part]
    status: str = Status.STREAMING
    metadata: ReplyMetadata = field(default_factory=ReplyMetadata)
    revision: int = 0  # the last published event that `parts` includes

    @property
    def is_streaming(self) -> bool:
        return self.status == Status.STREAMING


def state_of(reply: Message) -> ReplyState:
    """Return it as its user may see it."""
    if is_withheld(reply) and reply.status == Status.STREAMING:
        return withheld(reply.metadata)
    content = [] if reply.hidden else reply.parts
    return ReplyState(content, reply.status, as_screened(reply.metadata, reply.screening), reply.revision)


def withheld(metadata: ReplyMetadata) -> ReplyState:
    return ReplyState([parts.step_start() | {"waiting": "screening"}], Status.STREAMING, metadata)


def is_withheld(reply: Message) -> bool:
    return reply.screened.get("withheld", False)


def is_stale(reply: Message) -> bool:
    return reply.status == Status.STREAMING and reply.heartbeat < time.time() - STALE_SECONDS


def kept_for_a_retry(reply: Message) -> list[Part]:
    """Return the steps of a broken reply from which the next one goes on, so that no tool is run twice."""
    is_broken = reply.status in (Status.FAILED, Status.INTERRUPTED)
    would_fail_again = reply.metadata.get("reason") == "too-long"
    if not is_broken or would_fail_again or reply.hidden:
        return []
    return tool_calls.settled_steps(reply.parts)


def begin(user: User, chat: Chat, question: Message, so_far: list[Part], metadata: ReplyMetadata) -> Message:
    """Store a streaming reply. Callers hold `writing`."""
    key = new_key()
    reply = Message(
        chat=chat,
        user=user,
        parent=question,
        depth=question.depth + 1,
        key=key,
        client_id=key,
        role="assistant",
        status=Status.STREAMING,
        heartbeat=time.time(),
        parts=so_far,
        metadata=metadata,
    )
    inserts.insert(reply)
    return reply


def checkpoint(states: dict[int, ReplyState]) -> list[int]:
    """Save running replies with a heartbeat, and return the ids of those that were stopped or deleted meanwhile."""
    now = time.time()
    updates = [
        (now, state.revision, json.dumps(state.metadata), json.dumps(state.parts), pk, state.revision)
        for pk, state in states.items()
    ]
    with writing(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL lock_timeout = '200ms'")  # so as to give way in a deadlock with a bulk delete
        cursor.executemany(_CHECKPOINT, updates)
        if cursor.rowcount == len(updates):
            return []
        still_streaming = Message.objects.filter(pk__in=states, status=Status.STREAMING)
        going_on = set(still_streaming.values_list("pk", flat=True))
    return [pk for pk in states if pk not in going_on]


def record_decisions(reply: Message, decided: list[Part], goes_on: bool) -> None:
    """Store a waiting reply's parts with the user's decisions, or a client's results. Callers hold `writing`."""
    reply.parts = decided
    reply.revision += 1
    if goes_on:
        _check_move(reply.status, Status.STREAMING)
        reply.status = Status.STREAMING
        reply.heartbeat = time.time()
    row = Message.objects.filter(pk=reply.pk)
    row.update(**{name: getattr(reply, name) for name in ("parts", "metadata", "revision", "status", "heartbeat")})


def finish(reply: Message, state: ReplyState) -> str | None:
    """Store how the reply ended, and return the status that it has now, or None if it was deleted.

    Callers hold `writing`.
    """
    _check_move(reply.status, state.status)
    if connection.vendor == "postgresql":  # a plain DELETE locks the chat first too, so the two cannot deadlock
        _lock_chat(reply.chat_id)
    columns = {"metadata": state.metadata, "revision": state.revision, "heartbeat": time.time()}
    if prepared.update(
        Message, {"id": reply.pk, "status": reply.status}, status=state.status, parts=state.parts, **columns
    ):
        if state.status != Status.AWAITING_APPROVAL:
            _remember_turn(reply, state)
        return state.status
    # Someone ended it first, from its last checkpoint. Their status stands, but this text is whole.
    row = Message.objects.filter(pk=reply.pk)
    ended_elsewhere = row.filter(status__in=(Status.STOPPED, Status.INTERRUPTED))
    may_be_unscreened = is_withheld(reply)
    if not may_be_unscreened and ended_elsewhere.update(parts=tool_calls.close_all(state.parts), **columns):
        index.add_messages(reply.user, [(reply.pk, state.parts)])
    return row.values_list("status", flat=True).first()


def end(reply: Message, status: str, only_if_stale: bool = False) -> None:
    """End an unfinished reply from outside its run, keeping its last checkpoint, and refresh `reply` from its row."""
    with writing(reply.user_id):
        # Whichever it is by now, since it may have reached an approval or passed one.
        unfinished = Message.objects.filter(pk=reply.pk, status__in=UNFINISHED)
        stored = unfinished.select_related("chat__agent", "user").first()
        if stored and (is_stale(stored) or not only_if_stale):
            was_waiting = stored.status == Status.AWAITING_APPROVAL
            closed = tool_calls.close_all(stored.parts, tool_calls.NOT_RUN if was_waiting else tool_calls.CANCELLED)
            finish(stored, ReplyState(closed, status, stored.metadata, stored.revision + 1))
            topics.reply(reply.pk).publish_on_commit({"reread": True})
            if was_waiting:  # and so no page is following it
                topics.announce_change(stored.user_id, stored.chat.session_id)
    with suppress(Message.DoesNotExist):
        reply.refresh_from_db(fields=["status", "parts", "metadata", "revision"])


def record_late_result(reply: Message, call: Part) -> None:
    """Store what came of a call that outlasted its reply, unless a later turn has been told that it is unknown."""
    with writing(reply.user_id):
        row = Message.objects.filter(pk=reply.pk)
        has_later_turn = Message.objects.filter(chat=reply.chat_id, depth=reply.depth + 1, parent=reply).exists()
        for stored in [] if has_later_turn else row.values_list("parts", flat=True):
            row.update(parts=[call if part.get("toolCallId") == call["toolCallId"] else part for part in stored])
            topics.announce_change(reply.user_id, reply.chat.session_id)


def _check_move(status: str, next_status: str) -> None:
    if next_status not in MOVES.get(status, ()):
        raise ValueError(f"a reply cannot go from {status} to {next_status}")


def _remember_turn(reply: Message, state: ReplyState) -> None:
    """Make a finished turn searchable, and add it to the log if its agent has one."""
    chat = reply.chat
    if chat.temporary:
        return
    turn = [(reply.pk, state.parts)]
    if reply.parent:
        turn.append((reply.parent.pk, reply.parent.parts))
    index.add_messages(reply.user, turn)
    if Scope(reply.user, chat.agent, chat).rules.history_is_the_log:
        log.append_turn(reply)


@prepared.rows
def _lock_chat(pk: int) -> QuerySet[Chat, Any]:
    return Chat.objects.select_for_update(no_key=True).filter(pk=pk).values_list("pk")
