"""Fills in a model call's ledger row: tokens, cost, and the cache's verdict."""

import logging
from typing import TYPE_CHECKING

from django.db.models import F

from chat.providers import prices
from chat.runtime import metrics
from memory import cache, tokens
from memory.cache import Verdict
from memory.models import ModelCall, ProjectMonth
from memory.parts import Json
from memory.storage import writing

if TYPE_CHECKING:
    from chat.calls.call import Call

logger = logging.getLogger("rawi.calls")
_MEASURED = """outcome first_token_ms reported input_tokens cache_read_tokens cache_write_tokens output_tokens cost
    uncached_cost verdict miss_cost token_ratio""".split()  # noqa: SIM905
_USAGE = {"cacheReadTokens": "cache_read_tokens", "cacheWriteTokens": "cache_write_tokens", "costUsd": "cost"}


def enter(call: "Call") -> ModelCall:
    prompt, earlier, agent = call.prompt, call.earlier, call.agent
    ratio = earlier.token_ratio if earlier else 1
    row = ModelCall(
        user=call.user,
        chat=call.chat,
        agent=agent,
        version_id=agent.version_id,
        project_id=agent.project_id,
        trace_id=call.trace_id,
        purpose=call.purpose,
        input_tokens=round(prompt.tokens * ratio),
        static_tokens=prompt.static.tokens,
        static_fingerprint=prompt.static.fingerprint,
        tip_fingerprint=prompt.tip,
        window_moves=call.window_moves,
        estimated_tokens=prompt.tokens,
        token_ratio=ratio,
    )
    if earlier:
        row.gap_seconds = row.started_at.timestamp() - earlier.began
        row.reusable_tokens = earlier.input_tokens if cache.extends(prompt, earlier) else 0
    row.save(force_insert=True)
    prices.rates(agent)  # loads the price list here, off the event loop
    return row


def measure(call: "Call", outcome: str, estimated_output: int | None) -> None:
    """A call that began but gave no counts is charged by estimate, or Stop would make tokens free."""
    row, report = call.row, call.report
    row.outcome, row.reported = outcome, report.input_tokens is not None
    row.output_tokens = report.output_tokens or estimated_output or 0
    if report.input_tokens is not None:
        row.input_tokens = report.input_tokens
        row.cache_read_tokens, row.cache_write_tokens = report.cache_read_tokens, report.cache_write_tokens
        row.token_ratio = _ratio(call)
    elif estimated_output is None:
        row.input_tokens = 0
    if row.reported or outcome == "complete":
        began = row.started_at.timestamp()
        row.verdict = cache.verdict(
            call.prompt,
            call.earlier,
            call.rules,
            read=row.cache_read_tokens,
            window_moves=row.window_moves,
            began=began,
        )
    _price(call)


def save(row: ModelCall) -> None:
    with writing():
        # Conditional, so that a retry after a lost connection adds nothing twice.
        unfinished = ModelCall.objects.filter(pk=row.pk, outcome="unfinished")
        if unfinished.update(**{name: getattr(row, name) for name in _MEASURED}) and row.cost:
            total = ProjectMonth.objects.filter(project=row.project_id, month=row.day.replace(day=1))
            if not total.update(cost=F("cost") + row.cost):
                month = ProjectMonth(project_id=row.project_id, month=row.day.replace(day=1))
                ProjectMonth.objects.bulk_create([month], ignore_conflicts=True)
                total.update(cost=F("cost") + row.cost)
    _observe(row)


def with_usage(metadata: Json, call: "Call") -> Json:
    """A reply's metadata, with one more call added. What the provider did not report is left out."""
    row, added = call.row, dict(metadata)
    if row.input_tokens:  # the provider took the request
        added.setdefault("cache", str(row.verdict or (Verdict.UNREPORTED if call.earlier else Verdict.FIRST_TURN)))
    # Ceilings count estimates too.
    spent = metadata.get("spent", [0, 0])
    added["spent"] = [spent[0] + row.input_tokens + row.output_tokens, spent[1] + (row.cost or 0)]
    if not row.reported:
        return added
    counts = {"inputTokens": row.input_tokens, "outputTokens": call.report.output_tokens}
    counts |= {name: getattr(row, column) for name, column in _USAGE.items()}
    usage = metadata.get("usage", {})
    added["usage"] = usage | {name: round(usage.get(name, 0) + n, 10) for name, n in counts.items() if n is not None}
    if row.cost is not None and row.uncached_cost is not None:
        added["savedUsd"] = round(metadata.get("savedUsd", 0) + row.uncached_cost - row.cost, 10)
    return added


def _ratio(call: "Call") -> float:
    """Measured on what was added since the previous request, so that the system prompt does not blur it."""
    row, earlier = call.row, call.earlier
    if earlier and earlier.reported and cache.extends(call.prompt, earlier):
        estimated, reported = earlier.estimated_tokens, earlier.input_tokens
        trust = 100 + min(2000, max(0, estimated - row.static_tokens))
    else:
        estimated = reported = row.static_tokens
        trust = 200 + row.static_tokens // 2
    added = {"estimated": row.estimated_tokens - estimated, "reported": row.input_tokens - reported}
    return tokens.corrected(row.token_ratio, trust=trust, **added)


def _price(call: "Call") -> None:
    row = call.row
    if (rates := prices.rates(call.agent, row.input_tokens)) is None:
        return
    # Without counts, the likeliest case is that the previous request was read back.
    read = (row.cache_read_tokens or 0) if row.reported else min(row.reusable_tokens, row.input_tokens)
    row.cost = rates.cost(row.input_tokens, read, row.cache_write_tokens or 0, row.output_tokens)
    row.uncached_cost = rates.cost(row.input_tokens, 0, 0, row.output_tokens)
    if call.earlier and row.verdict not in ("", Verdict.HIT, Verdict.UNREPORTED):
        missed = max(0, min(call.earlier.input_tokens, row.input_tokens) - read)
        row.miss_cost = missed * ((rates.write if row.cache_write_tokens else rates.input) - rates.read) / 1e6


def _observe(row: ModelCall) -> None:
    counts = {kind: getattr(row, f"{kind}_tokens") for kind in ("input", "cache_read", "cache_write", "output")}
    for kind, count in counts.items():
        metrics.tokens.labels(kind).inc(count or 0)
    metrics.calls.labels(row.outcome).inc()
    if row.first_token_ms is not None:
        metrics.first_token.observe(row.first_token_ms / 1000)
    if row.verdict not in ("", Verdict.HIT):
        metrics.misses.labels(row.verdict).inc()
    about = {"trace_id": row.trace_id, "agent": row.agent.slug, "purpose": row.purpose, "outcome": row.outcome}
    logger.info("model call", extra={"fields": about | counts | {"cache": str(row.verdict) or None}})
