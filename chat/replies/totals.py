"""Adds each of a reply's model calls to the totals in its metadata."""

from typing import Any, cast

from chat.calls.call import Call
from chat.providers import features
from memory import tool_calls, web
from memory.cache import Verdict
from memory.metadata import ReplyMetadata, Usage
from memory.parts import Part

DECIMALS = 10  # enough for any price, and few enough to hide the noise of adding floats


def with_estimate(metadata: ReplyMetadata, call: Call) -> ReplyMetadata:
    """Add a call that has only just been admitted, as the ledger has it."""
    return metadata | {"usage": _usage_with(metadata.get("usage", {}), call)}


def with_call(metadata: ReplyMetadata, call: Call) -> ReplyMetadata:
    row = call.row
    if not row.was_taken:
        return metadata
    updated = metadata.copy()
    updated.setdefault("cache", _verdict(call))
    tokens, cost = spent(metadata)
    updated["spent"] = [tokens + row.input_tokens + row.output_tokens, cost + (row.cost or 0)]
    updated["usage"] = _usage_with(metadata.get("usage", {}), call)
    if row.cost is not None and row.uncached_cost is not None:
        keep_alives = (call.previous and call.previous.warming_cost) or 0  # of the pause before it
        saved = row.uncached_cost - row.cost - keep_alives
        updated["savedUsd"] = round(metadata.get("savedUsd", 0) + saved, DECIMALS)
    return updated


def spent(metadata: ReplyMetadata) -> tuple[float, float]:
    """Return the tokens and the dollars so far, estimates included."""
    tokens, cost = metadata.get("spent", [0, 0])
    return tokens, cost


def fees_of_searches(reply: list[Part]) -> float:
    """Return what a search service has charged for it. Those are rows of their own, and so not in `spent`."""
    answered = [part for part in reply if tool_calls.needs_an_answer(part) and web.has_sources(part)]
    searches = sum(tool_calls.name_of(call) == web.WEB_SEARCH for call in answered)
    return searches * features.search_fee(by_the_provider=False)


def _verdict(call: Call) -> str:
    if call.row.verdict:
        return str(call.row.verdict)
    return str(Verdict.UNREPORTED if call.previous else Verdict.FIRST_TURN)


def _usage_with(usage: Usage, call: Call) -> Usage:
    """Add what the ledger has charged. Cache counts that the provider did not report are left out."""
    counts = {
        "inputTokens": call.row.input_tokens,
        "outputTokens": call.row.output_tokens,
        "cacheReadTokens": call.row.cache_read_tokens,
        "cacheWriteTokens": call.row.cache_write_tokens,
        "costUsd": call.row.cost,
    }
    sums: dict[str, Any] = dict(usage)
    for name, count in counts.items():
        if count is not None:
            sums[name] = round(sums.get(name, 0) + count, DECIMALS)
    if call.report.input_tokens is None or call.report.output_tokens is None:
        sums["estimated"] = True
    return cast(Usage, sums)
