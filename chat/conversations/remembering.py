"""What an agent will be shown next, and the user's say in it."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from chat import wording
from chat.agents import versions
from chat.errors import Refusal
from memory import blocks, cache, history, log, parts, summary, tokens
from memory.blocks import StoredMessage
from memory.models import Chat
from memory.parts import Kind
from memory.scope import Scope
from memory.storage import writing
from memory.values import clean

GIST_CHARACTERS = 200


@dataclass(frozen=True)
class Turn:
    role: str
    text: str
    chat: Chat


@dataclass(frozen=True)
class Preview:
    summary: str
    turns: list[Turn]
    tokens: dict[str, int]  # by layer
    cut_by: str  # the limit that last moved the window
    first_in_view: int | None  # the id of this chat's first message that the model sees


@dataclass(frozen=True)
class WindowLine:
    """The line in a chat above which the model sees nothing."""

    before: str  # the key of the first message in view; without one, the line goes at the end
    sentence: object


def preview(scope: Scope) -> Preview:
    past = history.read(scope)
    in_view = past.kept
    summary_text = summary.text_after(past.window, past.cut) if scope.is_summarised else ""
    prefix = versions.prefix_of(scope.agent)
    ratio = cache.token_ratio(past.previous)
    layers = {
        "tools": prefix.tool_tokens,
        "system": prefix.system_tokens,
        "summary": round(tokens.estimate(summary_text) * ratio) if summary_text else 0,
        "history": round(sum(map(blocks.size, in_view)) * ratio),
    }
    from_this_chat = [message for message in in_view if scope.chat and message.chat_id == scope.chat.pk]
    return Preview(
        summary=summary_text,
        turns=_turns(scope, in_view),
        tokens=layers,
        cut_by=past.cut.limit if past.cut else past.window.cut_by,
        first_in_view=from_this_chat[0].message_id if from_this_chat else None,
    )


def window_line(scope: Scope, chat: Chat) -> WindowLine | None:
    """Say where the window starts in this chat and why, or None if nothing was cut from it."""
    if not scope.rules.keeps_chats:
        return None
    coming = preview(scope)
    shown = chat.messages.filter(shown=True, hidden=False).only("chat", "key", "depth", "forgotten", "log_position")
    first_in_view = shown.filter(pk=coming.first_in_view).first() if coming.first_in_view else None
    outside = shown.filter(depth__lt=first_in_view.depth) if first_in_view else shown
    last_outside = outside.order_by("-depth").first()
    if last_outside is None:
        return None

    before = first_in_view.key if first_in_view else ""
    if scope.rules.history_is_the_log and last_outside.forgotten:
        return WindowLine(before, _("You had the agent start afresh, so it does not see earlier messages."))
    # An imported message is outside the log without having been cut from it.
    was_in_view = scope.rules.history_is_the_chat or last_outside.log_position is not None
    if coming.cut_by and was_in_view:
        return WindowLine(before, wording.CUTS[coming.cut_by])
    return None


def rewrite_summary(scope: Scope, text: str) -> None:
    if not scope.has_window:
        raise Refusal(_("There is no summary here yet."))
    if len(text) > summary.MAX_LENGTH:
        raise Refusal(_("A summary may have %(limit)s characters at most.") % {"limit": f"{summary.MAX_LENGTH:,}"})
    with writing(scope.user.pk):
        # The user saw the summary for the next request, so the cut that goes with it is stored first.
        if cut := history.read(scope).cut:
            summary.advance(scope, cut)
        summary.rewrite(scope, clean(text).replace("\r\n", "\n").strip())


def start_afresh(scope: Scope) -> None:
    """Have the agents that share this log forget all that was said so far. No chat is deleted."""
    if not scope.rules.history_is_the_log:
        raise Refusal(_("This agent does not remember across chats."))
    with writing(scope.user.pk):
        log.forget_all(scope)


def _turns(scope: Scope, in_view: list[StoredMessage]) -> list[Turn]:
    chats = scope.user.chats.in_bulk({message.chat_id for message in in_view})
    still_there = [message for message in in_view if message.chat_id in chats]
    return [Turn(message.role, _gist(message), chats[message.chat_id]) for message in still_there]


def _gist(message: StoredMessage) -> str:
    if text := parts.text_of(message.parts):
        return text[:GIST_CHARACTERS]
    return ", ".join(file["filename"] for file in parts.of_kind(message.parts, Kind.FILE))
