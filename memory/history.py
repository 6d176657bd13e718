"""Reads what the model is shown. It reads only the window, however long the chat."""

from dataclasses import dataclass, field

from django.db.models import QuerySet

from memory import cache, parts, references
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.models import Message, Outcome, Purpose, Status, Window
from memory.parts import Kind, Part
from memory.scope import Scope
from memory.window import Cut, Limits, plan_cut

OVERFLOW = 16  # turns that join a full window are read too, so that its summary extends the last request
TURN = 2  # messages: a question and its reply


@dataclass
class Past:
    """The memory that comes before a message."""

    window: Window = field(default_factory=Window)
    history: list[StoredMessage] = field(default_factory=list)  # from the stored cut on
    cut: Cut | None = None  # the cut that is due
    previous: PreviousRequest | None = None

    @property
    def kept(self) -> list[StoredMessage]:
        """The history once the cut that is due has been made."""
        return self.cut.keeps(self.history) if self.cut else self.history


def read(scope: Scope, before_depth: int | None = None) -> Past:
    """Read the memory that comes before the chat's message at this depth, or before its next one."""
    if not scope.rules.keeps_chats:
        return Past()
    window = scope.window()
    previous = previous_request(scope)
    rows = _shown_from(scope, window.start)
    if before_depth is not None and scope.rules.history_is_the_chat:
        rows = rows.filter(depth__lt=before_depth)
    history = _newest(scope, rows, scope.agent.memory_window + OVERFLOW)
    return Past(window, history, plan_cut(history, limits(scope, previous)), previous)


def limits(scope: Scope, previous: PreviousRequest | None) -> Limits:
    return Limits(scope.agent.memory_window, scope.agent.memory_max_tokens, cache.token_ratio(previous))


def before_the_cut(scope: Scope, window: Window) -> list[StoredMessage]:
    """Read at most one window of the turns that the summary does not cover yet."""
    rows = _shown_from(scope, window.summary_start).filter(**{f"{scope.position_field}__lt": window.start})
    history = _newest(scope, rows, max(TURN, scope.agent.memory_window))
    while len(history) > TURN and plan_cut(history, Limits(len(history), scope.agent.memory_max_tokens)):
        quarter_of_the_turns = max(1, len(history) // TURN // 4)
        del history[: quarter_of_the_turns * TURN]
    return history


def previous_request(scope: Scope) -> PreviousRequest | None:
    """Find the conversation's last request that the provider took."""
    taken = scope.calls().filter(purpose=Purpose.REPLY, input_tokens__gt=0).exclude(outcome=Outcome.UNFINISHED)
    call = taken.order_by("-id").first()
    return call.as_previous_request() if call else None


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
    return parts.kind_of(part) is Kind.REASONING and parts.replay_data(part) is not None


def _without_signature(part: Part) -> Part:
    return parts.without_replay_data(part) if has_signature(part) else part


def _shown_from(scope: Scope, position: int) -> QuerySet[Message]:
    return scope.messages().filter(shown=True, **{f"{scope.position_field}__gte": position})


def _newest(scope: Scope, rows: QuerySet[Message], count: int) -> list[StoredMessage]:
    """Read the newest `count` of these rows, oldest first."""
    columns = ("role", "parts", "header", scope.position_field, "id", "chat_id", "status")
    newest_first = rows.order_by(f"-{scope.position_field}", "-id").values_list(*columns)[:count]
    messages = []
    left_out: set[int | None] = set()
    for role, content, header, position, message_id, chat_id, status in newest_first:
        if status == Status.FAILED and not parts.text_of(content):
            left_out.update(_turn_if_too_long(message_id))
        messages.append(StoredMessage(role, content, header, position, message_id, chat_id))
    kept = [message for message in reversed(messages) if message.message_id not in left_out]
    for message in kept:
        message.parts = references.for_the_model(scope, message.parts)
    return kept


def _turn_if_too_long(reply_id: int) -> tuple[int | None, ...]:
    """Return the ids of a turn that the model could not read. It would only push all else out of the window."""
    refused = Message.objects.filter(pk=reply_id, metadata__reason="too-long")
    return refused.values_list("pk", "parent").first() or ()
