"""Puts together all that stands before a new message. Requests, summaries and the Memory panel all get it here."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import CharField, OuterRef, QuerySet, Subquery
from django.db.models.functions import Cast, Left

from memory import note_lines, references, shelves
from memory.blocks import StoredMessage
from memory.history import Past
from memory.models import Chat, Note, Window
from memory.note_lines import Line, Notebook, Told
from memory.prompt import Preamble
from memory.scope import Scope, prepared_rows
from memory.shelves import Room, Shelf

LEAST_NOTE_TOKENS = 500


@dataclass(frozen=True)
class Shown:
    preamble: Preamble
    history: list[StoredMessage]
    snapshot: list[str] | None = None  # the keys of the notes in the preamble; None if the chat reads none
    told: Told = field(default_factory=dict)  # what the new message's header tells
    news: str = ""  # the same, written out
    notes: frozenset[str] = frozenset()  # the keys of all the current notes that the request carries
    all_notes: frozenset[str] = frozenset()  # the same, with those that have been replaced
    shelf: Shelf = field(default_factory=Shelf)


def before_a_message(scope: Scope, past: Past, already_told: Told | None = None) -> Shown:
    """Show the past once its cut is made. A reply that goes on gives what its question was `already_told`."""
    standing = past.standing
    summary = standing.summary_after(past.cut)
    has_moved = past.cut is not None or standing.start != standing.window.start
    is_first_turn = not past.kept and already_told is None
    snapshot = None if has_moved or is_first_turn else standing.window.notes
    summary_text = summary.text if summary and scope.is_summarised else ""
    cached = _last_snapshot(scope) if is_first_turn and scope.rules.reads_notes else []
    return around(scope, past.kept, summary_text, snapshot, already_told, cached)


def with_documents(scope: Scope, room: Room, shown: Shown, question: StoredMessage | None = None) -> Shown:
    """Add the documents. With the new `question`, its attachments count too, though it is not filled in."""
    turns = [*shown.history, question] if question else shown.history
    shelf = shelves.of(scope, room, turns)
    in_view = {turn.message_id for turn in turns}
    before_them = [each for each in shelf.documents if each.user_id and each.message_id not in in_view]
    preamble = replace(
        shown.preamble,
        documents=tuple(shelves.before_the_history(scope, shelf, turns)),
        users_documents=frozenset(each.key for each in before_them if each.pk in shelf.whole),
    )
    return replace(shown, preamble=preamble, history=shelves.filled_in(shelf, shown.history), shelf=shelf)


def around(
    scope: Scope,
    turns: list[StoredMessage],
    summary: str,
    snapshot: list[str] | None,
    told: Told | None = None,
    cached: list[str] | None = None,
) -> Shown:
    """Put a preamble before these turns, and write out their headers.

    With no `snapshot`, a new one is taken, unless the one that is probably `cached` will do.
    """
    can_try_to_write = references.REMEMBER in scope.agent.tools
    if not scope.rules.reads_notes:
        return Shown(Preamble(scope.instructions, note_lines.NOTES_ARE_OFF if can_try_to_write else "", summary), turns)
    notebook = Notebook(map(Line._make, _lines(scope)))
    chosen = notebook.chosen(_budget(scope))
    if snapshot is None:
        snapshot = cached if cached and notebook.is_nearly(cached, chosen) else chosen
    known = set(snapshot)
    for message in turns:
        known.update(message.told, references.noted_keys(message.parts))
    if told is None:
        told = notebook.news(chosen, known)
    remarks = [note_lines.NOTES_ARE_READ_ONLY] if can_try_to_write and not scope.rules.writes_notes else []
    return Shown(
        preamble=Preamble(scope.instructions, notebook.snapshot_text(snapshot, remarks), summary),
        history=[replace(each, news=notebook.news_text(each.told, snapshot)) if each.told else each for each in turns],
        snapshot=snapshot,
        told=told,
        news=notebook.news_text(told, snapshot),
        notes=frozenset(filter(notebook.is_current, known.union(told))),
        all_notes=frozenset(known.union(told)),
    )


def _last_snapshot(scope: Scope) -> list[str]:
    """Return the snapshot of the user's last chat with this agent."""
    return next(iter(_newest_snapshot(scope)), None) or []


@prepared_rows
def _newest_snapshot(scope: Scope) -> QuerySet[Window, Any]:
    # Not a join, for which PostgreSQL may pair each of the user's windows with each of the agent's chats.
    its_agent = Subquery(Chat.objects.filter(pk=OuterRef("chat"), temporary=False).values("agent"))
    windows = Window.objects.alias(its_agent=its_agent).filter(user=scope.user, its_agent=scope.agent.pk)
    return windows.order_by("-id").values_list("notes", flat=True)[:1]


@prepared_rows
def _lines(scope: Scope) -> QuerySet[Note, Any]:
    # The day is cut from the time as text, since parsing a thousand times takes longer than all the rest.
    rows = scope.notes().annotate(day=Left(Cast("created_at", CharField()), 10)).order_by("created_at", "id")
    return rows.values_list(*Line._fields)


def _budget(scope: Scope) -> int:
    """Give a model with a small window fewer notes."""
    return min(note_lines.BUDGET_TOKENS, max(LEAST_NOTE_TOKENS, scope.agent.memory_max_tokens // 2))
