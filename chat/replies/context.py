"""Settles what a reply's model is shown. It is read once, so that it cannot change between the reply's calls."""

import asyncio
import time
from dataclasses import dataclass

from chat.agents import editing as agents
from chat.calls import summaries
from chat.runtime import threads as runtime
from memory import history, prompt, summary
from memory.cache import Earlier
from memory.models import Message, Mode, Window
from memory.parts import Part
from memory.prompt import Prompt, Said, Static
from memory.scope import Scope
from memory.storage import writing
from memory.window import Cut

SUMMARY_PATIENCE = 1.8  # with the work around it, a turn waits under 2 s


@dataclass
class Context:
    static: Static
    summary: str
    history: list[Said]
    question: Said
    earlier: Earlier | None
    window_moves: int

    def prompt(self, so_far: list[Part]) -> Prompt:
        return prompt.build(self.static, self.summary, [*self.history, self.question, Said("assistant", so_far)])


def gather(scope: Scope, question: Message, patient: bool = False, new_chat: bool = False) -> Context | None:
    """None if `patient`, and the summary for a cut that is due is still being made."""
    static, has_no_past = agents.static_of(scope.agent), new_chat and scope.mode == Mode.SESSION
    view = history.View() if has_no_past else history.look(scope, question.depth)
    window = view.window
    if patient and view.cut and summary.in_flight(window):
        return None
    summarised = scope.agent.memory_summary and scope.mode != Mode.NONE
    # The log's row is made at once, so that a deletion always finds it.
    unmade = scope.mode == Mode.USER and window.pk is None
    if view.cut or unmade or summary.is_due(window) or (summarised and summary.is_missing(window)):
        window = store_cut(scope, view.cut)
    asked = Said("user", history.filled_in(scope, question.parts), question.header, question.depth)
    return Context(static, window.summary if summarised else "", view.kept, asked, view.earlier, window.moves)


def store_cut(scope: Scope, cut: Cut | None) -> Window:
    with writing(scope.user.pk):
        window = summary.advance(scope, cut)
        if scope.agent.memory_summary and summary.is_missing(window):
            summaries.start(scope, summaries.of_what_was_cut)
    return window


async def wait_for_summary(scope: Scope) -> None:
    deadline = time.monotonic() + SUMMARY_PATIENCE
    while time.monotonic() < deadline and summary.in_flight(await runtime.database(scope.window)):  # noqa: ASYNC110
        await asyncio.sleep(0.03)
