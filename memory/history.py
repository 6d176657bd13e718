"""Reads what the model is shown. It reads only the window, however long the chat."""

import base64
import time
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Q, QuerySet

from memory import search
from memory.cache import Earlier
from memory.models import Attachment, Message, Mode, Status, Window
from memory.models.chats import UNFINISHED
from memory.parts import SEARCH_PART, Part, replay_data, text_of, without_replay_data
from memory.prompt import Said
from memory.scope import Scope
from memory.window import Cut, Limits, plan_cut

OVERFLOW = 16  # turns that join a full window are read too, so that its summary extends the last request
_FIELDS = ("role", "parts", "header", "id", "chat_id", "status")


@dataclass
class View:
    window: Window = field(default_factory=Window)
    history: list[Said] = field(default_factory=list)  # from the stored cut on
    cut: Cut | None = None  # the cut that is due
    earlier: Earlier | None = None

    @property
    def kept(self) -> list[Said]:
        return [said for said in self.history if not self.cut or said.position >= self.cut.start]


def look(scope: Scope, depth: int | None = None) -> View:
    """The memory that comes before the chat's message at `depth`, or before its next one."""
    if scope.mode == Mode.NONE:
        return View()
    window, earlier = scope.window(), previous_request(scope)
    rows = scope.messages().filter(shown=True, **{f"{scope.position}__gte": window.start})
    if depth is not None and scope.mode == Mode.SESSION:
        rows = rows.filter(depth__lt=depth)
    history = _newest(scope, rows, scope.agent.memory_window + OVERFLOW)
    return View(window, history, plan_cut(history, limits(scope, earlier)), earlier)


def limits(scope: Scope, earlier: Earlier | None) -> Limits:
    return Limits(scope.agent.memory_window, scope.agent.memory_max_tokens, earlier.token_ratio if earlier else 1)


def before_the_cut(scope: Scope, window: Window) -> list[Said]:
    """At most one window of the turns that the summary does not cover yet."""
    span = {f"{scope.position}__gte": window.summary_start, f"{scope.position}__lt": window.start}
    history = _newest(scope, scope.messages().filter(shown=True, **span), max(2, scope.agent.memory_window))
    while len(history) > 2 and plan_cut(history, Limits(len(history), scope.agent.memory_max_tokens)):
        del history[: max(2, len(history) // 8 * 2)]
    return history


def previous_request(scope: Scope) -> Earlier | None:
    taken = scope.calls().filter(purpose="reply", input_tokens__gt=0).exclude(outcome="unfinished")
    call = taken.order_by("-id").first()
    return call.as_earlier() if call else None


def filled_in(scope: Scope, parts: list[Part]) -> list[Part]:
    """Parts with what they refer to: the text or image of each file, and the messages that a search found."""
    if not any(part["type"] in ("file", SEARCH_PART) for part in parts):
        return parts
    return [_with_content(scope, part) if part["type"] == "file" else part for part in search.expanded(scope, parts)]


def join_log(reply: Message) -> None:
    """Put a finished turn, whole, at the end of the user's log."""
    # All replies to the question move with it, so the turn stays together whichever of them is shown.
    turn = Q(pk=reply.parent_id) | Q(parent=reply.parent_id)
    rows = Message.objects.filter(turn, chat=reply.chat_id, depth__in=(reply.depth - 1, reply.depth))
    rows.update(log_position=time.time_ns() // 1000, forgotten=False)


def bring_into_log(scope: Scope, parent: Message) -> None:
    """Let the last turns of an imported or moved chat join the log, now that the user goes on with it."""
    depths = (parent.depth + 1 - max(2, scope.agent.memory_window // 4 * 2), parent.depth)
    rows = Message.objects.filter(
        chat=parent.chat_id, shown=True, forgotten=False, log_position=None, depth__range=depths
    )
    position = time.time_ns() // 1000 - (depths[1] - depths[0]) - 2
    for pk, role in rows.exclude(status__in=UNFINISHED).order_by("depth").values_list("pk", "role"):
        position += role == "user"
        Message.objects.filter(pk=pk).update(log_position=position)


def drop_signatures(history: list[Said]) -> None:
    """For good, so that reasoning which a provider has refused is never sent again."""
    for said in history:
        if any(part["type"] == "reasoning" and replay_data(part) for part in said.parts):
            row = Message.objects.filter(pk=said.message_id)
            for parts in row.values_list("parts", flat=True):
                row.update(parts=[without_replay_data(p) if p["type"] == "reasoning" else p for p in parts])


def _newest(scope: Scope, rows: QuerySet[Message], count: int) -> list[Said]:
    newest: Any = rows.order_by(f"-{scope.position}", "-id").values_list(scope.position, *_FIELDS)[:count]
    found = list(newest)[::-1]
    # A message that the model could not read would only push everything else out of the window.
    unread = {pk for row in found if row[-1] == Status.FAILED and not text_of(row[2]) for pk in _if_too_long(row[4])}
    return [
        Said(role, filled_in(scope, parts), header, position, pk, chat_id)
        for position, role, parts, header, pk, chat_id, _ in found
        if pk not in unread
    ]


def _if_too_long(reply_id: int) -> tuple[int | None, ...]:
    refused = Message.objects.filter(pk=reply_id, metadata__reason="too-long")
    return refused.values_list("pk", "parent").first() or ()


def _with_content(scope: Scope, part: Part) -> Part:
    files = Attachment.objects.filter(key=part["url"].rpartition("/")[2], message__user=scope.user)
    for text, image, image_type, tokens in files.values_list("text", "image", "image_type", "tokens"):
        if not image_type:
            return part | {"content": text}
        return part | {"image": base64.b64encode(image).decode(), "imageType": image_type, "tokens": tokens}
    return part
