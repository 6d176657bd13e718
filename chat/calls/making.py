"""Makes a model call: its budget check, its ledger row, its turn at a cold prefix, and its stream."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any

from chat.calls import gate, ledger, lessons, planning, reliance
from chat.calls.call import Call
from chat.calls.draft import Draft
from chat.providers.failures import REJECTIONS, ProviderError
from chat.runtime import tasks, threads
from chat.usage import budgets
from memory import clients, tokens
from memory.blocks import wire_name
from memory.cache import Lifetime
from memory.models import Agent, Outcome, Purpose, User
from memory.parts import Part
from memory.storage import writing
from memory.values import to_json

HELD_POLL_SECONDS = 0.5


def admit(call: Call) -> None:
    """Check the budgets, and enter the call in the ledger so that even a killed one is there.

    Raises OverLimit, which is a BudgetIsHeld if it is worth asking again once other calls have ended.
    """
    call.model.load_prices()  # here, since `ledger.measure` runs on the event loop
    planning.plan(call)
    # A spent budget must not switch screening off.
    is_never_refused = call.purpose in (Purpose.CHECK, Purpose.SCREENING)
    with writing() if is_never_refused else budgets.spending(call.user, call.agent.project):
        ledger.enter(call)


async def wait_while_held(user: User | None, agent: Agent) -> None:
    """Wait until the calls that may use up a budget have ended. Raises OverLimit if they have used it up."""
    is_held = True
    while is_held:
        await asyncio.sleep(HELD_POLL_SECONDS)
        is_held = await threads.query_retrying(budgets.is_held, user, agent.project)


async def unless_cancelled(admission: Coroutine[Any, Any, Call]) -> Call:
    """Wait for a call to be admitted. The thread that does so cannot be cancelled, so the call is then withdrawn."""
    admitting = asyncio.create_task(admission)
    try:
        return await asyncio.shield(admitting)
    except asyncio.CancelledError:
        tasks.spawn(_withdraw(admitting))
        raise


async def _withdraw(admitting: asyncio.Task[Call]) -> None:
    """Close the row of a call that was admitted but never made, so that it counts against no budget."""
    await asyncio.wait([admitting])
    if admitting.cancelled() or admitting.exception():  # never admitted
        return
    call = admitting.result()
    ledger.measure(call, Outcome.STOPPED, estimated_output=None)
    await threads.query_retrying(ledger.save, call)


def start_warming(call: Call) -> asyncio.Task[None]:
    """Make an admitted call that only warms the cache. If it fails, nobody waits to be told."""

    async def warm() -> None:
        with suppress(ProviderError):
            await run(call, Draft(), only_warms=True)

    return tasks.spawn(warm())


async def run(call: Call, draft: Draft, *, only_warms: bool = False) -> None:
    """Stream an admitted call into the draft. Raises ProviderError. However it ends, its row holds what it used."""
    provider = call.model.provider
    first_part = len(draft.parts)
    tool_names = {wire_name(name): name for name in call.agent.tools}
    tool_names |= {tool["name"]: clients.TOOL_PREFIX + tool["name"] for tool in clients.tools_of(call.agent.client)}
    draft.begin_step(call.prompt.prefix.origin, call.prompt.tip, tool_names)
    outcome = Outcome.FAILED
    has_begun = False
    was_refused = False
    sent_at = 0.0
    try:
        if provider is None:
            raise ProviderError("no-provider")
        await provider.ready()
        async with _turn_at_the_gate(call, only_warms) as let_others_go:
            sent_at = time.monotonic()

            def response_began() -> None:
                nonlocal has_begun
                has_begun = True
                let_others_go()

            def first_token() -> None:
                call.report.has_output = True
                call.row.first_token_ms = round(1000 * (time.monotonic() - sent_at))

            if only_warms:
                await provider.warm(call.request(), draft, call.report, response_began)
            else:
                draft.on_next_output = first_token
                await provider.stream(call.request(), draft, call.report, response_began)
        outcome = Outcome.COMPLETE
    except asyncio.CancelledError:
        outcome = Outcome.STOPPED
        has_begun = has_begun or (bool(sent_at) and not draft.is_waiting())  # the provider is reading it, at a price
        raise
    except ProviderError as error:
        if error.code in REJECTIONS and draft.step_is_blank():  # it said so inside a stream, but took nothing
            has_begun = False
        was_refused = error.code == "refused"
        raise
    finally:
        draft.wait_for("")
        written = draft.snapshot()[first_part:]
        ledger.measure(call, outcome, _estimated_tokens(written) if has_begun else None, was_refused)
        # Shielded, so that Stop cannot keep a call out of the ledger.
        await asyncio.shield(tasks.spawn(threads.query_retrying(_save, call)))
    if learnt := lessons.of(call):
        with suppress(*threads.DATABASE_OUTAGE):  # the next call shows it again
            await threads.query(lessons.remember, call, learnt)


def _turn_at_the_gate(call: Call, only_warms: bool) -> AbstractAsyncContextManager[Callable[[], None]]:
    if only_warms or call.lifetimes.prefix is Lifetime.NONE:  # neither writes a prefix that others could wait for
        return nullcontext(lambda: None)
    return gate.turn(call.prompt.prefix, call.model.cache_rules(long_cache=call.agent.has_long_cache))


def _save(call: Call) -> None:
    ledger.save(call)
    if reliance.has_failed_a_test(call) and (learnt := reliance.lessons_from(call)):
        lessons.remember(call, learnt)


def _estimated_tokens(written: list[Part]) -> int:
    texts = (part.get("text") or to_json(part.get("input", "")) for part in written)
    return sum(map(tokens.estimate, texts))
