"""Fills in a model call's ledger row: tokens, cost, and the cache's verdict."""

import logging

from chat.calls import lessons
from chat.calls.call import Call
from chat.providers.prices import MILLION
from chat.runtime import metrics
from chat.usage import budgets
from memory import cache, tokens
from memory.cache import Verdict
from memory.models import ModelCall, Outcome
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
    "verdict",
    "miss_cost",
    "token_ratio",
)


def enter(call: Call) -> ModelCall:
    """Store the row of a call that is about to be made, with its input estimated."""
    prompt = call.prompt
    ratio = cache.token_ratio(call.previous)
    row = ModelCall(
        user=call.user,
        chat=call.chat,
        agent=call.agent,
        version_id=call.agent.version_id,
        project_id=call.agent.project_id,
        chosen_model=call.agent.model_id if call.agent.unchosen else None,
        trace_id=call.trace_id,
        purpose=call.purpose.value,
        input_tokens=round(prompt.tokens * ratio),
        static_tokens=prompt.prefix.tokens,
        static_fingerprint=prompt.prefix.fingerprint,
        tip_fingerprint=prompt.tip,
        window_moves=call.window_moves,
        estimated_tokens=prompt.tokens,
        token_ratio=ratio,
    )
    if call.previous:
        row.gap_seconds = row.started_at.timestamp() - call.previous.began
        if cache.extends(prompt, call.previous):
            row.reusable_tokens = call.previous.input_tokens
    row.save(force_insert=True)
    call.model.load_prices()  # here, since `measure` runs on the event loop
    return row


def measure(call: Call, outcome: Outcome, estimated_output: int | None) -> None:
    """Put what a call used into its row, without saving it. `estimated_output` is None if no response began.

    A call that began but gave no counts is charged by estimate, or Stop would make tokens free.
    """
    row = call.row
    report = call.report
    row.outcome = outcome.value
    row.output_tokens = report.output_tokens or estimated_output or 0
    if report.input_tokens is not None:
        row.reported = True
        row.input_tokens = report.input_tokens
        row.cache_read_tokens = report.cache_read_tokens
        row.cache_write_tokens = report.cache_write_tokens
        if not lessons.count_is_doubtful(call):
            row.token_ratio = _corrected_ratio(call)
    elif estimated_output is None:
        row.input_tokens = 0
    if row.reported or outcome is Outcome.COMPLETE:
        row.verdict = cache.verdict(
            call.prompt,
            call.previous,
            call.cache_rules,
            read=row.cache_read_tokens,
            window_moves=row.window_moves,
            began=row.started_at.timestamp(),
        )
    _price(call)


def save(row: ModelCall) -> None:
    """Store a measured row, add it to its project's total, and report it to the metrics and the log."""
    with writing():
        # Conditional, so that a retry after a lost connection adds nothing twice.
        unfinished = ModelCall.objects.filter(pk=row.pk, outcome=Outcome.UNFINISHED)
        is_first_save = unfinished.update(**{name: getattr(row, name) for name in _MEASURED})
        if is_first_save:
            budgets.charge_project(row)
    _observe(row)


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


def _price(call: Call) -> None:
    row = call.row
    rates = call.model.rates(long_cache=call.agent.has_long_cache, input_tokens=row.input_tokens, at=row.started_at)
    if rates is None:
        row.cost = call.report.cost
        return
    # Without counts, the likeliest case is that the previous request was read back.
    likely_read = min(row.reusable_tokens, row.input_tokens)
    read = (row.cache_read_tokens or 0) if row.reported else likely_read
    written = row.cache_write_tokens or 0
    row.cost = rates.cost(total=row.input_tokens, read=read, written=written, output=row.output_tokens)
    row.uncached_cost = rates.cost(total=row.input_tokens, output=row.output_tokens)
    if call.report.cost is not None:  # it wins, and the saving stays as the rates give it
        row.uncached_cost += call.report.cost - row.cost
        row.cost = call.report.cost
    if call.previous and row.verdict in cache.MISSES:
        readable = min(call.previous.input_tokens, row.input_tokens)
        missed = max(0, readable - read)
        paid_rate = rates.write if written else rates.input
        row.miss_cost = missed * (paid_rate - rates.read) / MILLION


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
    if row.verdict in (*cache.MISSES, Verdict.UNREPORTED):  # an operator wants to see those too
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
