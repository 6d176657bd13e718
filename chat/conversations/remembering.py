"""What an agent will be shown next, and the user's say in it."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from chat import wording
from chat.agents import choosing, versions
from chat.calls import summaries
from chat.errors import Conflict, Refusal
from chat.notes import keeping
from chat.runtime import topics
from memory import blocks, branches, cache, history, log, parts, shelves, showing, summary, tokens
from memory.blocks import StoredMessage
from memory.history import Past
from memory.models import UNFINISHED, Chat, Note
from memory.parts import Kind
from memory.scope import Scope
from memory.shelves import Shelf
from memory.storage import writing
from memory.summary import State
from memory.values import clean

GIST_CHARACTERS = 200


@dataclass(frozen=True)
class Turn:
    role: str
    text: str
    chat: Chat


@dataclass(frozen=True)
class Preview:
    instructions: str
    notes: list[Note]
    shelf: Shelf
    summary: str
    summary_version: int  # changes whenever the summary does
    summary_is_pending: bool  # whether turns have left the window, or are about to, that it does not cover yet
    summary_is_being_written: bool
    can_undo_clearing: bool
    turns: list[Turn]
    tokens: dict[str, int]  # by layer

    @property
    def message_count(self) -> int:
        return len(self.turns)

    @property
    def total_tokens(self) -> int:
        return sum(self.tokens.values())


@dataclass(frozen=True)
class WindowLine:
    """The line in a chat above which the model sees nothing."""

    before: str  # the key of the first message in view; without one, the line goes at the end
    sentence: object


def preview(scope: Scope) -> Preview:
    scope = choosing.applied(scope)
    past = history.read(scope)
    shown = showing.with_documents(scope, versions.room_of(scope.agent), showing.before_a_message(scope, past))
    preamble = shown.preamble
    prefix = versions.prefix_of(scope.agent)
    ratio = cache.token_ratio(past.previous)

    def estimate(*texts: str) -> int:
        return round(sum(tokens.estimate(text) for text in texts if text) * ratio)

    attached = (block for message in shown.history for file in message.files.values() for block in file)
    documents = [*preamble.documents, *attached]
    is_pending = scope.is_summarised and past.standing.has_gap_after(past.cut)
    return Preview(
        instructions=preamble.instructions,
        notes=list(scope.notes().filter(key__in=shown.notes).with_sources().newest_first()),
        shelf=shown.shelf,
        summary=preamble.summary,
        summary_version=_summary_version(past),
        summary_is_pending=is_pending,
        summary_is_being_written=is_pending and past.standing.state is State.IN_FLIGHT,
        can_undo_clearing=summary.can_undo_clearing(past.standing.window),
        turns=_turns(scope, shown.history),
        tokens={
            "tools": prefix.tool_tokens,
            "system": prefix.system_tokens - prefix.document_tokens,
            "documents": prefix.document_tokens + round(sum(block.tokens for block in documents) * ratio),
            "instructions": estimate(preamble.instructions),
            "notes": estimate(preamble.notes, shown.news, *(message.news for message in shown.history)),
            "summary": estimate(preamble.summary),
            "history": round(sum(map(blocks.size, shown.history)) * ratio),
        },
    )


def shelf(scope: Scope) -> Shelf:
    """Say which documents the next request can draw on."""
    scope = choosing.applied(scope)
    has_files_in_the_log = scope.rules.history_is_the_log and scope.user.documents.exclude(message=None).exists()
    in_view = history.read(scope).kept if has_files_in_the_log else []  # elsewhere that changes nothing
    return shelves.of(scope, versions.room_of(scope.agent), in_view)


def window_line(scope: Scope, chat: Chat) -> WindowLine | None:
    """Say where the window starts in this chat and why, or None if nothing was cut from it."""
    if not scope.has_window:
        return None
    past = history.read(choosing.applied(scope))
    in_view = [message.message_id for message in past.kept if message.chat_id == chat.pk]
    shown = chat.messages.filter(shown=True, hidden=False).only("chat", "key", "depth", "forgotten", "log_position")
    first_in_view = shown.filter(pk=in_view[0]).first() if in_view else None
    outside = shown.filter(depth__lt=first_in_view.depth) if first_in_view else shown
    last_outside = outside.order_by("-depth").first()
    if last_outside is None:
        return None

    before = first_in_view.key if first_in_view else ""
    if scope.rules.history_is_the_log and last_outside.forgotten:
        return WindowLine(before, _("You had the agent start afresh, so it does not see earlier messages."))
    if past.cut:
        return WindowLine(before, wording.CUTS[past.cut.limit])
    # A turn may also be outside because it is still being answered, or was refused.
    position = getattr(last_outside, scope.position_field)
    if position is not None and position < past.standing.start and past.standing.window.cut_by:
        return WindowLine(before, wording.CUTS[past.standing.window.cut_by])
    return None


def rewrite_summary(scope: Scope, text: str, seen_version: int | None = None) -> None:
    """Store the user's own wording. With the version that they saw, refuse if another summary has come since."""
    if not scope.has_window or not scope.is_summarised:
        raise Refusal(_("There is no summary here."), "no_summary")
    text = clean(text).replace("\r\n", "\n").strip()
    if len(text) > summary.MAX_LENGTH:
        sentence = _("A summary may have %(limit)s characters at most.") % {"limit": f"{summary.MAX_LENGTH:,}"}
        raise Refusal(sentence, "summary_too_long")
    with writing(scope.user.pk):
        past = history.read(scope)
        if seen_version not in (None, _summary_version(past)):
            raise Conflict(_("The summary has changed since you opened it. Nothing was saved."), "summary_changed")
        seen = past.standing.summary_after(past.cut)
        if not text and not (seen and seen.text):
            return
        _settle_as_sending_would(scope)
        summary.save_own(scope, text)
    summaries.start_for_what_was_cut(scope)


def undo_clearing(scope: Scope) -> None:
    with writing(scope.user.pk):
        if not summary.undo_clearing(scope.window()):
            raise Conflict(_("The summary has changed since you opened it. Nothing was saved."), "summary_changed")


def start_afresh(scope: Scope, delete_notes: bool = False) -> None:
    """Have this agent, and those that share its memory, forget all that was said so far. No chat is deleted."""
    if not scope.rules.crosses_chats:
        raise Refusal(_("This agent does not remember across chats."), "nothing_to_reset")
    with writing(scope.user.pk):
        log.forget_all(scope)
        if delete_notes:
            keeping.delete_all(scope.user, scope.agent.project_id)
        topics.announce_change(scope.user.pk, "")


def _settle_as_sending_would(scope: Scope) -> None:
    """Store the branch and the cut of the next request, since the summary that the user saw was that request's."""
    if scope.chat and scope.chat.pk:
        summary.follow_branch(scope.chat)
        last = branches.last_shown(scope.chat)
        if last and last.status not in UNFINISHED and scope.rules.history_is_the_log:
            log.append_what_is_outside(scope.chat, last.depth + 1)
    if cut := history.read(scope).cut:
        summary.advance(scope, cut)


def _summary_version(past: Past) -> int:
    seen = past.standing.summary_after(past.cut)
    return seen.pk if seen else 0


def _turns(scope: Scope, in_view: list[StoredMessage]) -> list[Turn]:
    chats = scope.user.chats.in_bulk({message.chat_id for message in in_view})
    still_there = [message for message in in_view if message.chat_id in chats]
    return [Turn(message.role, _gist(message), chats[message.chat_id]) for message in still_there]


def _gist(message: StoredMessage) -> str:
    if text := parts.text_of(message.parts):
        return text[:GIST_CHARACTERS]
    return ", ".join(file["filename"] for file in parts.of_kind(message.parts, Kind.FILE))
