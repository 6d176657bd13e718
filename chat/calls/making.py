"""Makes a model call: its budget check, its ledger row, its turn at a cold prefix, and its stream."""

import asyncio
import time
from contextlib import suppress

from chat.calls import gate, ledger, lessons
from chat.calls.call import Call
from chat.calls.draft import Draft
from chat.providers.failures import REJECTIONS, ProviderError
from chat.runtime import tasks, threads
from chat.usage import budgets
from memory import tokens
from memory.blocks import wire_name
from memory.models import Outcome
from memory.parts import Part
from memory.storage import writing
from memory.values import to_json


def admit(call: Call) -> None:
    """Check the budgets, and enter the call in the ledger so that even a killed one is there. Raises OverLimit."""
    if call.user:
        budgets.check(call.user, call.agent.project)
    with writing():
        call.row = ledger.enter(call)


async def withdraw(call: Call) -> None:
    """Close the row of a call that was admitted but never made, so that it counts against no budget."""
    ledger.measure(call, Outcome.STOPPED, estimated_output=None)
    await threads.query_retrying(ledger.save, call.row)


async def run(call: Call, draft: Draft) -> None:
    """Stream an admitted call into the draft. Raises ProviderError. However it ends, its row holds what it used."""
    provider = call.model.provider
    first_part = len(draft.parts)
    tool_names = {wire_name(name): name for name in call.agent.tools}
    draft.begin_step(call.prompt.prefix.origin, call.prompt.tip, tool_names)
    outcome = Outcome.FAILED
    has_begun = False
    try:
        if provider is None:
            raise ProviderError("no-provider")
        await provider.ready()
        async with gate.turn(call.prompt.prefix, call.cache_rules) as let_others_go:
            sent_at = time.monotonic()

            def response_began() -> None:
                nonlocal has_begun
                has_begun = True
                let_others_go()

            def first_token() -> None:
                call.row.first_token_ms = round(1000 * (time.monotonic() - sent_at))

            draft.on_next_output = first_token
            await provider.stream(call.request(), draft, call.report, response_began)
        outcome = Outcome.COMPLETE
    except asyncio.CancelledError:
        outcome = Outcome.STOPPED
        raise
    except ProviderError as error:
        if error.code in REJECTIONS and draft.step_is_blank():  # it said so inside a stream, but took nothing
            has_begun = False
        raise
    finally:
        draft.wait_for("")
        written = draft.snapshot()[first_part:]
        ledger.measure(call, outcome, _estimated_tokens(written) if has_begun else None)
        # Shielded, so that Stop cannot keep a call out of the ledger.
        await asyncio.shield(tasks.spawn(threads.query_retrying(ledger.save, call.row)))
    if learnt := lessons.of(call):
        with suppress(*threads.DATABASE_OUTAGE):  # the next call shows it again
            await threads.query(lessons.remember, call, learnt)


def _estimated_tokens(written: list[Part]) -> int:
    texts = (part.get("text") or to_json(part.get("input", "")) for part in written)
    return sum(map(tokens.estimate, texts))
