"""Settles what a reply's model is shown. It is read once, so that it cannot change between the reply's calls."""

import asyncio
import time
from dataclasses import dataclass, replace

from chat.agents import versions
from chat.calls import summaries
from chat.runtime import threads
from memory import history, prompt, shelves, showing, summary
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.closeness import Meaning
from memory.history import Past
from memory.models import Document, Message, Window
from memory.parts import Part
from memory.prompt import Preamble, Prefix, Prompt
from memory.scope import Scope
from memory.shelves import Room
from memory.showing import Shown
from memory.storage import writing
from memory.summary import State
from memory.values import Json
from memory.window import Cut

SUMMARY_WAIT_SECONDS = 1.8  # with the work around it, a turn waits under 2 s
IMPORT_WAIT_SECONDS = 30  # no model has read an imported chat, so its first answer would know nothing of what is cut
POLL_SECONDS = 0.03


class SummaryOnItsWay(Exception):
    """Turns are leaving the window, or have left it, and their summary is still being made."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds  # for which it is worth waiting


class MeaningWanted(Exception):
    """The question's passages could be found by its meaning, which no database thread should wait for."""

    def __init__(self, text: str) -> None:
        self.text = text


@dataclass
class Context:
    prefix: Prefix
    preamble: Preamble
    history: list[StoredMessage]
    question: StoredMessage
    previous: PreviousRequest | None
    window_moves: int
    summary_series: int  # changes when the user corrects or clears the summary
    documents: list[Document]  # all that it may cite
    room: Room
    was_cut_early: bool  # for this reply

    @property
    def document_tokens(self) -> int:
        """Of the user's documents that it holds whole."""
        attached = [block for turn in (*self.history, self.question) for file in turn.files.values() for block in file]
        return sum(block.tokens for block in (*self.preamble.documents, *attached) if block.is_whole_file)

    def with_reply(self, so_far: list[Part]) -> list[StoredMessage]:
        return [*self.history, self.question, StoredMessage("assistant", so_far)]

    def prompt(self, so_far: list[Part]) -> Prompt:
        return prompt.build(self.prefix, self.preamble, self.with_reply(so_far))


def gather(
    scope: Scope,
    question: Message,
    *,
    goes_on: bool,
    may_wait: bool = False,
    is_new_chat: bool = False,
    is_cramped: bool = False,
    meaning: Meaning | None = None,
    may_want_meaning: bool = False,
) -> Context:
    """Read the context, and move the window if that is due. Raises SummaryOnItsWay if the caller `may_wait`.

    If it `may_want_meaning`, it may raise MeaningWanted too.
    A reply that `goes_on`, after an approval or a failure, keeps the notes that it began with.
    If the model `is_cramped`, having less context than Rawi thought, the user's documents are all searched.
    """
    stock = shelves.stock_of(scope)
    prefix = versions.record_prefix(scope.agent, stock)
    has_no_past = is_new_chat and scope.rules.history_is_the_chat
    past = Past() if has_no_past else history.read(scope, question.depth)
    if past.cut and past.cut.limit == "early" and goes_on:  # a cut would drop the reasoning of a reply under way
        past = replace(past, cut=None)
    if past.cut and _only_tries_a_smaller_model(scope, prefix, past):
        past = replace(past, history=past.kept, cut=None)
    was_cut_early = past.cut is not None and past.cut.limit == "early"
    seconds = IMPORT_WAIT_SECONDS if past.cut and _is_imported(past) else SUMMARY_WAIT_SECONDS
    if past.cut or (scope.is_summarised and past.standing.state is State.MISSING):
        advance_window(scope, past.cut)
        past = replace(past, standing=summary.standing(scope), history=past.kept, cut=None)
    if may_wait and past.standing.state is State.IN_FLIGHT and past.standing.has_gap:
        raise SummaryOnItsWay(seconds)
    shown = showing.before_a_message(scope, past, (question.told_notes or {}) if goes_on else None)
    asked = replace(history.as_stored(scope, question), news=shown.news)
    room = Room(lambda: 0, prefix.sees_images) if is_cramped else versions.room_of(scope.agent, stock)
    shown = showing.with_documents(scope, room, shown, asked)
    if goes_on:
        excerpts = question.excerpts
    elif may_want_meaning and (text := shelves.to_look_up(shown.shelf, asked)):
        raise MeaningWanted(text)
    else:
        excerpts = shelves.excerpts_for(scope, shown.shelf, asked, shown.history, meaning)
    _freeze(scope, past.standing.window, question, shown, excerpts)
    asked = replace(asked, found=excerpts)
    return Context(
        prefix=prefix,
        preamble=shown.preamble,
        history=shown.history,
        question=shelves.filled_in(shown.shelf, [asked])[0],
        previous=past.previous,
        window_moves=past.standing.window.moves,
        summary_series=past.standing.current.series if past.standing.current else 0,
        documents=shown.shelf.documents,
        room=room,
        was_cut_early=was_cut_early,
    )


def cut_for_this_reply(scope: Scope, context: Context, cut: Cut) -> None:
    """Drop the turns before the cut. Their attachments move to before the history."""
    kept = Shown(context.preamble, cut.keeps(context.history))
    shown = showing.with_documents(scope, context.room, kept, context.question)
    context.preamble = shown.preamble
    context.history = shown.history
    context.window_moves += 1


def advance_window(scope: Scope, cut: Cut | None) -> None:
    """Store the cut, and have a summary made if none is on its way."""
    if cut:
        with writing(scope.user.pk):
            summary.advance(scope, cut)
    summaries.start_for_what_was_cut(scope)


async def wait_for_summary(scope: Scope, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        standing = await threads.query(summary.standing, scope)
        if standing.state is not State.IN_FLIGHT:
            return
        await asyncio.sleep(POLL_SECONDS)


def _only_tries_a_smaller_model(scope: Scope, prefix: Prefix, past: Past) -> bool:
    """The first turn on a model that the user has picked stores no cut, so that going back costs them nothing."""
    is_first_on_it = past.previous is not None and past.previous.prefix_fingerprint != prefix.fingerprint
    return bool(scope.agent.unchosen and scope.agent.unfitted_max_tokens and is_first_on_it)


def _is_imported(past: Past) -> bool:
    return any(message.role == "user" and not message.header for message in past.history)


def _freeze(scope: Scope, window: Window, question: Message, shown: Shown, excerpts: Json | None) -> None:
    """Store which notes and passages this request carries, so that later ones repeat it."""
    has_new_snapshot = shown.snapshot not in (None, window.notes)
    has_new_header = shown.told != (question.told_notes or {}) or excerpts != question.excerpts
    if not (has_new_snapshot or has_new_header):
        return
    with writing(scope.user.pk):
        if has_new_snapshot:
            Window.objects.filter(pk=summary.stored_window(scope).pk).update(notes=shown.snapshot)
        if has_new_header:
            question.told_notes = shown.told
            question.excerpts = excerpts
            Message.objects.filter(pk=question.pk).update(told_notes=shown.told, excerpts=excerpts)
