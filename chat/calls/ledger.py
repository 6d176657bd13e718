"""Fills in a model call's ledger row: tokens, cost, and the cache's verdict."""

import logging
import math

from chat.calls import lessons, pricing, reliance, warmth
from chat.calls.call import Call
from chat.runtime import metrics
from chat.usage import budgets
from memory import cache, inserts, prepared, tokens
from memory.cache import Lifetime, Verdict
from memory.models import WARMING, ModelCall, Outcome, Purpose
from memory.storage import writing

logger = logging.getLogger("rawi.calls")

# The columns that are known only when a call has ended.
_MEASURED = (
    "outcome",
    "first_token_ms",
    "reported",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cost",
    "uncached_cost",
    "searches",
    "verdict",
    "miss_cost",
    "token_ratio",
    "lifetime",
    "warm_for",
    "rescued",
    "relied_on",
)


def enter(call: Call) -> None:
    """Store the row of a call that is about to be made, with its input estimated."""
    prompt = call.prompt
    ratio = cache.token_ratio(call.previous)
    row = ModelCall(
        user=call.user,
        owner_id=call.user.owner_id if call.user else None,
        group_ids=budgets.group_ids_for(call.user),
        chat=call.chat,
        agent=call.agent,
        version_id=call.agent.version_id,
        project_id=call.agent.project_id,
        chosen_model=call.agent.chosen_model,
        trace_id=call.trace_id,
        purpose=call.purpose.value,
        input_tokens=round(prompt.tokens * ratio),
        static_tokens=prompt.prefix.tokens,
        static_fingerprint=prompt.prefix.fingerprint,
        tip_fingerprint=prompt.tip,
        window_moves=call.window_moves,
        estimated_tokens=prompt.tokens,
        token_ratio=ratio,
        question_id=call.question_id,
        summary_series=call.summary_series,
        lifetime=call.lifetimes.rest.value,
        shard=call.shard,
        is_apart=call.chat is not None and call.chat.stands_apart,
    )
    if call.agent.is_on_autopilot and call.purpose is Purpose.REPLY:
        row.earlier_turns = call.earlier_turns
    if call.previous:
        row.gap_seconds = row.started_at.timestamp() - call.previous.began
        if cache.extends(prompt, call.previous):
            row.reusable_tokens = call.previous.input_tokens
    call.row = row
    pricing.estimate(call)
    inserts.insert(row)


def measure(call: Call, outcome: Outcome, estimated_output: int | None, was_refused: bool = False) -> None:
    """Put what a call used into its row, without saving it. `estimated_output` is None if no response began.

    A call that began but gave no counts is charged by estimate, or Stop would make tokens free.
    """
    row = call.row
    report = call.report
    row.outcome = outcome.value
    row.output_tokens = report.output_tokens or estimated_output or 0
    row.searches = report.searches or None
    if report.input_tokens is not None:
        row.reported = True
        row.input_tokens = report.input_tokens
        row.cache_read_tokens = report.cache_read_tokens
        row.cache_write_tokens = report.cache_write_tokens
        if not (row.searches or lessons.count_is_doubtful(call)):
            row.token_ratio = _corrected_ratio(call)
    elif estimated_output is None:
        row.input_tokens = 0
    if row.reported or outcome is Outcome.COMPLETE:
        row.verdict = _verdict(call)
    row.lifetime = lifetime = _lifetime_left_behind(call)
    row.warm_for = _seconds_of(call, lifetime) if row.was_taken else None
    row.relied_on = reliance.tested_by(call, was_refused)
    pricing.settle(call)


def save(call: Call) -> None:
    """Store a measured row, add it to the running totals, and report it to the metrics and the log."""
    row = call.row
    # The autopilot changes several of a chat's rows, and would deadlock with its deletion unless they take turns.
    with writing(row.user_id if call.agent.is_on_autopilot else None):
        # Conditional, so that a retry after a lost connection adds nothing twice.
        unfinished = {"id": row.pk, "outcome": Outcome.UNFINISHED}
        is_first_save = prepared.update(ModelCall, unfinished, **{name: getattr(row, name) for name in _MEASURED})
        if is_first_save:
            budgets.charge(row)
            warmth.record(call)
    _observe(row)


def _verdict(call: Call) -> Verdict:
    row = call.row
    verdict = cache.verdict(
        call.prompt,
        call.previous,
        call.cache_rules,
        read=row.cache_read_tokens,
        window_moves=row.window_moves,
        began=row.started_at.timestamp(),
        total=row.input_tokens,
        change=call.change,
    )
    # An early cut is made because the cache has expired, so it is not what cost anything.
    return Verdict.EXPIRED if verdict is Verdict.WINDOW_MOVED and call.was_cut_early else verdict


def _lifetime_left_behind(call: Call) -> Lifetime:
    """A request that is read whole writes nothing, so its entry keeps the lifetime that it had."""
    previous = call.previous
    was_there = previous is not None and previous.tip == call.prompt.tip and call.row.verdict == Verdict.HIT
    if previous and was_there and previous.lifetime in (Lifetime.SHORT, Lifetime.LONG):
        return previous.lifetime
    return call.lifetimes.rest


def _seconds_of(call: Call, lifetime: Lifetime) -> float | None:
    if lifetime is Lifetime.NONE:
        return 0
    seconds = call.model.cache_rules(long_cache=lifetime is Lifetime.LONG).lifetime
    return None if math.isinf(seconds) else seconds


def _corrected_ratio(call: Call) -> float:
    """Correct the token ratio by what was added since the previous request, so that the prefix does not blur it."""
    row = call.row
    previous = call.previous
    if previous and previous.reported and cache.extends(call.prompt, previous):
        estimated_before = previous.estimated_tokens
        reported_before = previous.input_tokens
        history_tokens = max(0, estimated_before - row.static_tokens)
        trust = 100 + min(2000, history_tokens)
    else:
        # The prefix's true size is unknown, so the larger it is, the less this measurement says.
        estimated_before = reported_before = row.static_tokens
        trust = 200 + row.static_tokens // 2
    return tokens.corrected(
        row.token_ratio,
        trust=trust,
        estimated=row.estimated_tokens - estimated_before,
        reported=row.input_tokens - reported_before,
    )


def _observe(row: ModelCall) -> None:
    counts = {
        "input": row.input_tokens,
        "cache_read": row.cache_read_tokens,
        "cache_write": row.cache_write_tokens,
        "output": row.output_tokens,
    }
    for kind, count in counts.items():
        metrics.tokens.labels(kind).inc(count or 0)
    metrics.calls.labels(row.outcome).inc()
    if row.first_token_ms is not None:
        metrics.first_token.observe(row.first_token_ms / 1000)
    is_of_interest = row.verdict in (*cache.MISSES, Verdict.UNREPORTED)  # an operator wants to see those too
    if is_of_interest and row.purpose not in WARMING:
        metrics.misses.labels(row.verdict).inc()
    fields = {
        "trace_id": row.trace_id,
        "agent": row.agent.slug if row.agent else None,
        "purpose": row.purpose,
        "outcome": row.outcome,
        **counts,
        "cache": str(row.verdict) or None,
    }
    logger.info("model call", extra={"fields": fields})
