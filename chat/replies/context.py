"""Settles what a reply's model is shown. It is read once, so that it cannot change between the reply's calls."""

import asyncio
import time
from dataclasses import dataclass

from chat.agents import versions
from chat.calls import summaries
from chat.runtime import threads
from memory import history, prompt, references, summary
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.history import Past
from memory.models import Message, Window
from memory.parts import Part
from memory.prompt import Preamble, Prefix, Prompt
from memory.scope import Scope
from memory.storage import writing
from memory.summary import State
from memory.window import Cut

SUMMARY_WAIT_SECONDS = 1.8  # with the work around it, a turn waits under 2 s
POLL_SECONDS = 0.03


class SummaryOnItsWay(Exception):
    """The window must be cut, and the summary for that cut is still being made."""


@dataclass
class Context:
    prefix: Prefix
    preamble: Preamble
    history: list[StoredMessage]
    question: StoredMessage
    previous: PreviousRequest | None
    window_moves: int

    def with_reply(self, so_far: list[Part]) -> list[StoredMessage]:
        return [*self.history, self.question, StoredMessage("assistant", so_far)]

    def prompt(self, so_far: list[Part]) -> Prompt:
        return prompt.build(self.prefix, self.preamble, self.with_reply(so_far))


def gather(scope: Scope, question: Message, *, may_wait: bool = False, is_new_chat: bool = False) -> Context:
    """Read the context, and move the window if that is due. Raises SummaryOnItsWay if the caller `may_wait`."""
    prefix = versions.record_prefix(scope.agent)
    has_no_past = is_new_chat and scope.rules.history_is_the_chat
    past = Past() if has_no_past else history.read(scope, question.depth)
    window = past.window
    if may_wait and past.cut and summary.state_of(window) is State.IN_FLIGHT:
        raise SummaryOnItsWay
    if _window_must_be_written(scope, past):
        window = advance_window(scope, past.cut)
    content = references.for_the_model(scope, question.parts)
    return Context(
        prefix=prefix,
        preamble=Preamble(window.summary if scope.is_summarised else ""),
        history=past.kept,
        question=StoredMessage("user", content, question.header, question.depth),
        previous=past.previous,
        window_moves=window.moves,
    )


def advance_window(scope: Scope, cut: Cut | None) -> Window:
    """Store the cut and adopt its summary, or have one made."""
    with writing(scope.user.pk):
        window = summary.advance(scope, cut)
        if scope.is_summarised and summary.state_of(window) is State.MISSING:
            summaries.start_for_what_was_cut(scope)
    return window


async def wait_for_summary(scope: Scope) -> None:
    deadline = time.monotonic() + SUMMARY_WAIT_SECONDS
    while time.monotonic() < deadline:
        window = await threads.query(scope.window)
        if summary.state_of(window) is not State.IN_FLIGHT:
            return
        await asyncio.sleep(POLL_SECONDS)


def _window_must_be_written(scope: Scope, past: Past) -> bool:
    state = summary.state_of(past.window)
    # The log's row is made at once, so that a deletion always finds it.
    log_has_no_row = scope.rules.history_is_the_log and past.window.pk is None
    lacks_summary = scope.is_summarised and state is State.MISSING
    return past.cut is not None or state is State.DUE or lacks_summary or log_has_no_row
