"""Pages of a user's chats, and of one chat's messages."""

from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Q, QuerySet

from chat.errors import Refusal
from chat.replies import running
from memory import branches
from memory.models import Chat, Message

_CURSOR_TIME = "%Y%m%dT%H%M%S.%fZ"
_CURSOR_ID_DIGITS = 18  # more would not fit the column


@dataclass(frozen=True)
class ChatPage:
    chats: list[Chat]
    next_cursor: str  # empty on the last page


@dataclass(frozen=True)
class Transcript:
    messages: list[Message]
    alternatives: dict[int, list[str]]  # by a message's id, the keys of it and its siblings
    older: int | None  # the `before` that leads to older messages
    newer: int | None  # the depth after which there are newer ones


def newest_chats(chats: QuerySet[Chat], limit: int, cursor: str = "") -> ChatPage:
    if cursor:
        updated_at, pk = _read_cursor(cursor)
        chats = chats.filter(Q(updated_at__lt=updated_at) | Q(pk__lt=pk), updated_at__lte=updated_at)
    newest_first = (
        chats.select_related("agent", "folder")
        .defer("client", "agent__system_prompt", "folder__instructions")
        .order_by("-updated_at", "-id")
    )
    found = list(newest_first[: limit + 1])
    if len(found) <= limit:
        return ChatPage(found, "")
    last = found[limit - 1]
    return ChatPage(found[:limit], f"{last.updated_at:{_CURSOR_TIME}}_{last.pk}")


def transcript(chat: Chat, limit: int, before: int | None = None, through: Message | None = None) -> Transcript:
    """Return the newest messages above depth `before`, oldest first. They are of the shown branch, unless `through`."""
    path = branches.path_of(chat, through)
    messages, has_older = branches.page(path, limit, before)
    for message in messages:
        running.interrupt_if_dead(message)
    older = messages[0].depth if has_older else None
    last_depth = messages[-1].depth if messages else -1
    has_newer = before is not None and path.filter(depth__gt=last_depth).exists()
    return Transcript(messages, branches.siblings(chat, messages), older, last_depth if has_newer else None)


def _read_cursor(cursor: str) -> tuple[datetime, int]:
    time, _separator, pk = cursor.partition("_")
    try:
        return datetime.strptime(time, _CURSOR_TIME).replace(tzinfo=UTC), int(pk[:_CURSOR_ID_DIGITS])
    except ValueError:
        raise Refusal("That cursor did not come from a list's next link.", "invalid_cursor") from None
