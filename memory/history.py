"""Reads what the model is shown. It reads only the window, however long the chat."""

import time
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from django.db.models import F, Max, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from pydantic_core import from_json

from memory import blocks, branches, cache, log, parts, recent, references, refused, summary, web
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.models import Chat, Message, ModelCall, Outcome, Purpose, Status, Window
from memory.parts import Kind, Part
from memory.scope import Scope, prepared_rows
from memory.summary import Standing, State
from memory.window import Cut, Limits, plan_cut, plan_early_cut, turns_within

OVERFLOW = 16  # turns that join a full window are read too, so that its summary extends the last request
TURN = 2  # messages: a question and its reply
WINDOWS_SUMMARISED = 4  # when a summary is made from what was cut earlier
MOST_MESSAGES_SUMMARISED = 2000
NO_END = 2**31 - 1  # a depth that no chat reaches


@dataclass
class Past:
    """The memory that comes before a message."""

    standing: Standing = field(default_factory=lambda: Standing(Window()))
    history: list[StoredMessage] = field(default_factory=list)  # from the stored cut on
    cut: Cut | None = None  # the cut that is due
    previous: PreviousRequest | None = None
    is_whole: bool = True  # whether `history` reaches back to the stored cut

    @property
    def kept(self) -> list[StoredMessage]:
        """The history once the cut that is due has been made."""
        return self.cut.keeps(self.history) if self.cut else self.history


@dataclass(frozen=True)
class Backlog:
    """The next turns to summarise, of those that were cut unread."""

    turns: list[StoredMessage]
    end: int  # the position after them


def read(scope: Scope, before_depth: int | None = None) -> Past:
    """Read the memory that comes before the chat's message at this depth.

    With no depth, it is the memory that the next message will find, and nothing is changed.
    """
    if not scope.has_window:
        return Past()
    standing = summary.standing(scope)
    previous = previous_request(scope)
    count = scope.agent.memory_window + OVERFLOW
    history = _in_the_window(scope, standing.start, before_depth, count)
    cut = plan_cut(history, limits(scope, previous)) or _cut_for_free(scope, standing, history, previous)
    return Past(standing, history, cut, previous, len(history) < count)


def cut_to_prepare(scope: Scope, history: list[StoredMessage], previous: PreviousRequest | None) -> Cut | None:
    """Return the cut that is due, or the one that the autopilot would make if the cache expired."""
    window_limits = limits(scope, previous)
    may_cut_early = scope.agent.is_on_autopilot and previous is not None and previous.warm_for is not None
    return plan_cut(history, window_limits) or (plan_early_cut(history, window_limits) if may_cut_early else None)


def _cut_for_free(
    scope: Scope, standing: Standing, history: list[StoredMessage], previous: PreviousRequest | None
) -> Cut | None:
    """A cut costs a miss. So one that is nearly due, and has its summary, is made once the cache has expired."""
    if previous is None or not previous.has_expired(time.time()):
        return None
    cut = cut_to_prepare(scope, history, previous)
    has_its_summary = standing.state is State.READY and not standing.has_gap_after(cut)
    return cut if has_its_summary or not scope.is_summarised else None


def up_to(scope: Scope, question: Message) -> list[StoredMessage]:
    """Return the turns in view when this question is answered, and the question."""
    return [*read(scope, question.depth).history, as_stored(scope, question)]


def as_stored(scope: Scope, message: Message) -> StoredMessage:
    content = references.for_the_model(scope, message.parts)
    stored = StoredMessage(message.role, content, message.header, message.depth, message.pk, message.chat_id)
    return replace(stored, told=message.told_notes or {}, found=message.excerpts)


def limits(scope: Scope, previous: PreviousRequest | None) -> Limits:
    return Limits(scope.agent.memory_window, scope.agent.memory_max_tokens, cache.token_ratio(previous))


def backlog(scope: Scope, standing: Standing, end: int | None = None) -> Backlog:
    """Read as much as one call can summarise of the turns between the summary and the cut, oldest first.

    Of turns that have been in a summary before, only the newest four windows are read again. Turns that never were,
    as after an import, are limited by the tokens of four windows alone.
    """
    end = standing.start if end is None else end
    position = scope.position_field
    rows = _shown_from(scope, standing.covered_to).filter(**{f"{position}__lt": end})
    never_read = rows.filter(**{f"{position}__gte": standing.window.summarised_to})
    count = max(
        never_read[:MOST_MESSAGES_SUMMARISED].count(), WINDOWS_SUMMARISED * max(TURN, scope.agent.memory_window)
    )
    tokens = scope.agent.memory_max_tokens
    window_tokens = scope.agent.unfitted_max_tokens or tokens  # a small model reads as much, in more calls
    turns = blocks.turns(_newest(scope, rows, count, position))
    affordable = turns[len(turns) - turns_within(turns[::-1], WINDOWS_SUMMARISED * window_tokens) :]
    if affordable and scope.rules.history_is_the_log and (joined_at := _crowds_out(never_read, affordable[0][0])):
        return backlog(scope, standing, joined_at)
    in_this_call = turns_within(affordable, tokens)
    later = affordable[in_this_call:]
    messages = [message for turn in affordable[:in_this_call] for message in turn]
    return Backlog(messages, later[0][0].position if later else end)


def _crowds_out(never_read: QuerySet[Message], oldest_affordable: StoredMessage) -> int | None:
    """Return where a long chat joined the log, if it would keep the turns before it out of every summary."""
    passed_over = never_read.filter(log_position__lt=oldest_affordable.position)
    last_of_others = passed_over.exclude(chat=oldest_affordable.chat_id).aggregate(last=Max("log_position"))["last"]
    return last_of_others + 1 if last_of_others else None


def previous_request(scope: Scope) -> PreviousRequest | None:
    """Find the conversation's last request that the provider took."""
    return next((call.as_previous_request() for call in _last_taken(scope)), None)


@prepared_rows
def _last_taken(scope: Scope) -> QuerySet[ModelCall]:
    taken = scope.calls().filter(purpose=Purpose.REPLY, input_tokens__gt=0).exclude(outcome=Outcome.UNFINISHED)
    return taken.order_by("-id")[:1]


def drop_signatures(history: list[StoredMessage]) -> None:
    """Remove the signatures from stored reasoning, so that what a provider has refused is never sent again."""
    for message in history:
        if not any(map(has_signature, message.parts)):
            continue
        # Read again, since `message` has its search results filled in.
        row = Message.objects.filter(pk=message.message_id)
        for stored in row.values_list("parts", flat=True):
            row.update(parts=[_without_signature(part) for part in stored])


def has_signature(part: Part) -> bool:
    replay = parts.replay_data(part)
    return replay is not None and (parts.kind_of(part) is Kind.REASONING or web.AS_SENT in replay["data"])


def _without_signature(part: Part) -> Part:
    return parts.without_replay_data(part) if has_signature(part) else part


def _shown_from(scope: Scope, position: int) -> QuerySet[Message]:
    return scope.messages().filter(shown=True, **{f"{scope.position_field}__gte": position})


def _about_to_join(scope: Scope, chat: Chat, count: int) -> list[StoredMessage]:
    """Read the chat's turns that the next message brings into the log, with the positions that they would get."""
    last = branches.last_shown(chat)
    if last is None:
        return []
    next_depth = last.depth - 1 if last.status == Status.STREAMING else last.depth + 1
    joining = _newest(scope, log.still_outside(chat, next_depth).filter(hidden=False), count, "depth")
    first_position = log.next_position(chat.user_id) if joining else 0
    return [replace(message, position=first_position + message.position) for message in joining]


def _in_the_window(scope: Scope, start: int, before_depth: int | None, count: int) -> list[StoredMessage]:
    if scope.rules.history_is_the_log and before_depth is None and scope.chat and scope.chat.pk:
        joining = _about_to_join(scope, scope.chat, count)
        rows = _shown_from(scope, start).exclude(pk__in=[message.message_id for message in joining])
        return _newest(scope, rows, count - len(joining), scope.position_field) + joining
    end = before_depth if scope.rules.history_is_the_chat and before_depth is not None else NO_END
    found = _newest_between(scope, start, end, count=count)
    if refused.turns_among(found):  # which is rare, and takes more queries
        return _newest(scope, _between(scope, start, end), count, scope.position_field)
    chat_id = scope.chat.pk if scope.chat and scope.rules.history_is_the_chat else None
    return recent.messages((scope.user.pk, scope.agent.pk, chat_id), found[::-1], partial(_worked_out, scope))


def _between(scope: Scope, start: int, end_depth: int) -> QuerySet[Message]:
    return _shown_from(scope, start).filter(depth__lt=end_depth)


@prepared_rows
def _newest_between(scope: Scope, start: int, end_depth: int, *, count: int) -> QuerySet[Message, Any]:
    return _newest_first(_between(scope, start, end_depth), scope.position_field)[:count]


def _newest_first(rows: QuerySet[Message], position_field: str) -> QuerySet[Message, Any]:
    # JSON stays text, since memory.recent has most of it parsed already.
    added: dict[str, Any] = {f"{name}_json": Cast(name, TextField()) for name in ("parts", "told_notes", "excerpts")}
    added |= {"reason": KT("metadata__reason"), "position": F(position_field)}
    newest_first = rows.annotate(**added).order_by(f"-{position_field}", "-id")
    return newest_first.values_list("id", "chat_id", "parent", "role", "status", "header", *added, named=True)


def _newest(scope: Scope, rows: QuerySet[Message], count: int, position_field: str) -> list[StoredMessage]:
    """Read the newest `count` of these rows, oldest first, without the turns that a provider refused."""
    newest_first = _newest_first(rows, position_field)
    left_out: set[int] = set()
    while True:
        found = list(newest_first.exclude(pk__in=left_out)[:count]) if count else []
        refused_turns = refused.turns_among(found)
        if not refused_turns:
            return [_worked_out(scope, row) for row in reversed(found)]
        left_out |= refused_turns


def _worked_out(scope: Scope, row: Any) -> StoredMessage:
    message = StoredMessage(
        role=row.role,
        parts=references.for_the_model(scope, from_json(row.parts_json)),
        header=row.header,
        position=row.position,
        message_id=row.id,
        chat_id=row.chat_id,
        told=from_json(row.told_notes_json or "null") or {},
        found=from_json(row.excerpts_json or "null"),
    )
    return _fitted(scope, message)


def _fitted(scope: Scope, message: StoredMessage) -> StoredMessage:
    """Drop the pages of a reply that would fill half the window. A cut would otherwise take its answer with them."""
    slimmer = web.without_pages(message.parts)
    if slimmer is message.parts or blocks.size(message) <= scope.agent.memory_max_tokens // 2:
        return message
    return replace(message, parts=slimmer)
