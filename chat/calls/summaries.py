"""Makes summaries in the background. One that fails costs nothing but itself."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from django.db import IntegrityError, transaction

from chat.agents import editing as agents
from chat.agents import prompts
from chat.calls.call import Call
from chat.calls.draft import Draft, ReplyState
from chat.errors import Refusal
from chat.providers.failures import ProviderError
from chat.runtime import threads as runtime
from memory import history, parts, prompt, summary
from memory.cache import Earlier
from memory.prompt import Said
from memory.scope import Scope
from memory.storage import writing

# What to summarise: the summary so far, the turns, the cut that it is for, and the request that it extends.
Material = tuple[str, list[Said], int, Earlier | None]


def of_the_full_window(scope: Scope, depth: int) -> Material | None:
    """The last request again, so that nearly all of it is read from the cache."""
    view = history.look(scope, depth)
    return (view.window.summary, view.history, view.cut.start, view.earlier) if view.cut else None


def of_what_was_cut(scope: Scope) -> Material | None:
    window = scope.window()
    if turns := history.before_the_cut(scope, window):
        return window.summary, turns, window.start, None
    with writing():
        summary.give_up(window)
    return None


def start(scope: Scope, material: Callable[[Scope], Material | None]) -> None:
    """Callers hold `writing`, so the next turn already sees that a summary is on its way."""
    if claim := summary.claim(scope):
        transaction.on_commit(lambda: runtime.soon(runtime.spawn, _make(scope, claim, material)))


async def _make(scope: Scope, claim: summary.Claim, material: Callable[[Scope], Material | None]) -> None:
    text, cut, end, renewal = "", 0, -1, asyncio.create_task(_keep_claimed(claim))
    try:
        with suppress(Refusal, ProviderError, IntegrityError):
            if prepared := await runtime.database(_prepare, scope, material):
                call, cut, end = prepared
                await call.run(draft := Draft(ReplyState([])))
                written = draft.state().parts
                # What comes before a tool call is a preamble, not a summary.
                if call.report.finish != "content-filter" and not any(map(parts.is_tool, written)):
                    text = parts.text_of(written)
    finally:
        renewal.cancel()
        await runtime.persistently(summary.deliver, claim, text, cut, end)


async def _keep_claimed(claim: summary.Claim) -> None:
    while True:
        await asyncio.sleep(summary.CLAIM_SECONDS / 3)
        await runtime.persistently(summary.renew, claim)


def _prepare(scope: Scope, material: Callable[[Scope], Material | None]) -> tuple[Call, int, int] | None:
    if (found := material(scope)) is None:
        return None
    so_far, turns, cut, earlier = found
    instruction = Said("user", [parts.text_part(prompts.read("summary"))])
    request = prompt.build(agents.static_of(scope.agent), so_far, [*turns, instruction])
    call = Call(scope.user, scope.agent, scope.chat, request, earlier, "summary", will_be_extended=False)
    return call.open(), cut, turns[-1].position
