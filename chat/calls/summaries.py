"""Makes summaries in the background. One that fails costs nothing but itself."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from django.db import IntegrityError, transaction

from chat.agents import prompts
from chat.calls import side
from chat.errors import Refusal
from chat.providers.failures import ProviderError
from chat.runtime import tasks, threads
from memory import history, summary
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.models import Purpose
from memory.prompt import Preamble
from memory.scope import Scope
from memory.storage import writing


@dataclass(frozen=True)
class _Material:
    """What a summary is made from."""

    summary_so_far: str
    turns: list[StoredMessage]
    cut: int  # the start of the window that the summary is for
    previous: PreviousRequest | None = None


_ReadMaterial = Callable[[], _Material | None]


def start_for_full_window(scope: Scope, next_depth: int) -> None:
    """Summarise ahead of the cut that the next turn will make, from the cache. Callers hold `writing`."""
    _start(scope, partial(_full_window, scope, next_depth))


def start_for_what_was_cut(scope: Scope) -> None:
    """Summarise turns that have left the window unread. Callers hold `writing`."""
    _start(scope, partial(_what_was_cut, scope))


def _full_window(scope: Scope, next_depth: int) -> _Material | None:
    past = history.read(scope, next_depth)
    if past.cut is None:
        return None
    return _Material(past.window.summary, past.history, past.cut.start, past.previous)


def _what_was_cut(scope: Scope) -> _Material | None:
    window = scope.window()
    if turns := history.before_the_cut(scope, window):
        return _Material(window.summary, turns, window.start)
    with writing():
        summary.give_up(window)
    return None


def _start(scope: Scope, read_material: _ReadMaterial) -> None:
    # Claimed in the caller's transaction, so the next turn already sees that a summary is on its way.
    if claim := summary.claim(scope):
        transaction.on_commit(lambda: tasks.soon(tasks.spawn, _make(scope, claim, read_material)))


async def _make(scope: Scope, claim: summary.Claim, read_material: _ReadMaterial) -> None:
    # What is delivered if no summary is made.
    text = ""
    cut = 0
    last_read = summary.NOTHING_READ
    renewal = asyncio.create_task(_keep_claimed(claim))
    try:
        # IntegrityError means that the chat or the user was deleted meanwhile.
        with suppress(Refusal, ProviderError, IntegrityError):
            if material := await threads.query(read_material):
                cut = material.cut
                last_read = material.turns[-1].position
                text = await _ask(scope, material)
    finally:
        renewal.cancel()
        await threads.query_retrying(summary.deliver, claim, text, cut, last_read)


async def _ask(scope: Scope, material: _Material) -> str:
    side_call = side.SideCall(
        purpose=Purpose.SUMMARY,
        instruction=prompts.read("summary"),
        agent=scope.agent,
        user=scope.user,
        chat=scope.chat,
        preamble=Preamble(material.summary_so_far),
        turns=material.turns,
        previous=material.previous,
    )
    return (await side.ask(side_call)).text


async def _keep_claimed(claim: summary.Claim) -> None:
    while True:
        await asyncio.sleep(summary.CLAIM_SECONDS / 3)
        await threads.query_retrying(summary.renew, claim)
