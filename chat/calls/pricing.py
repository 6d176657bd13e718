"""Prices a call's ledger row: what it cost, what it would have cost uncached, and what a miss or a keep-alive meant."""

from chat.calls.call import Call
from chat.providers import features
from chat.providers.prices import MILLION, Rates
from chat.usage import budgets
from memory import cache
from memory.cache import Lifetime
from memory.models import WARMING, Purpose


def estimate(call: Call) -> None:
    """Price the input of a call that is about to be made, and what budgets set aside for its output."""
    settle(call)
    if rates := _rates(call, long_cache=False):
        output = min(budgets.HELD_TOKENS, call.agent.max_output_tokens or budgets.HELD_TOKENS)
        call.row.held_cost = rates.cost(total=0, output=output)


def settle(call: Call) -> None:
    _price_tokens(call)
    row = call.row
    if row.searches and call.report.cost is None:
        fees = row.searches * features.search_fee(by_the_provider=True)
        row.cost = (row.cost or 0) + fees
        row.uncached_cost = row.cost if row.uncached_cost is None else row.uncached_cost + fees


def _price_tokens(call: Call) -> None:
    row = call.row
    rates = _rates(call, long_cache=False)
    if rates is None:
        row.cost = call.report.cost
        return
    read, written = (row.cache_read_tokens or 0, row.cache_write_tokens or 0) if row.reported else _likely_counts(call)
    premium = _premium_for_long(call, rates, read, written)
    row.cost = rates.cost(total=row.input_tokens, read=read, written=written, output=row.output_tokens) + premium
    row.uncached_cost = rates.cost(total=row.input_tokens, output=row.output_tokens)
    if call.report.cost is not None:  # it wins, and the saving stays as the rates give it
        row.uncached_cost += call.report.cost - row.cost
        row.cost = call.report.cost
    if call.purpose in WARMING:  # with no cache there would have been no such call, so savings are net of it
        row.uncached_cost = 0
    elif call.previous and row.verdict in cache.MISSES:
        missed = max(0, min(call.previous.input_tokens, row.input_tokens) - read)
        paid_rate = rates.write + premium * MILLION / written if written else rates.input
        row.miss_cost = missed * (paid_rate - rates.read) / MILLION
    if call.purpose is Purpose.REPLY and row.reported and (rescued := _rescued_tokens(call, read)):
        row.rescued = rescued * (rates.write - rates.read) / MILLION


def _rates(call: Call, long_cache: bool) -> Rates | None:
    return call.model.rates(long_cache=long_cache, input_tokens=call.row.input_tokens, at=call.row.started_at)


def _likely_counts(call: Call) -> tuple[int, int]:
    """Guess what a call with no counts read and wrote."""
    row = call.row
    total = row.input_tokens
    if total < call.cache_rules.minimum:
        return 0, 0
    prefix = min(total, round(row.static_tokens * row.token_ratio))
    if call.extends_what_is_warm(row.started_at.timestamp()):
        read = min(total, row.reusable_tokens)
    else:
        read = prefix if call.warm_prefix else 0
    marks = call.marks()
    if marks.newest is not None:
        return read, total - read
    return read, max(0, prefix - read) if marks.prefix else 0


def _premium_for_long(call: Call, short: Rates, read: int, written: int) -> float:
    long = _rates(call, long_cache=True) if call.has_long_prefix else None
    if long is None:
        return 0
    tokens = call.report.long_write_tokens
    if call.has_long_cache:
        tokens = written
    elif tokens is None:
        tokens = min(written, max(0, round(call.row.static_tokens * call.row.token_ratio) - read))
    return tokens * (long.write - short.write) / MILLION


def _rescued_tokens(call: Call, read: int) -> int:
    """Count what it read that would have left the cache but for a keep-alive."""
    began = call.row.started_at.timestamp()

    def had_lapsed(used_at: float, lifetime: str | None) -> bool:
        return began > used_at + call.model.cache_rules(long_cache=lifetime == Lifetime.LONG).lifetime

    previous = call.previous
    prefix = call.warm_prefix
    prefix_had_lapsed = prefix is None or had_lapsed(prefix.used_at, prefix.lifetime)
    if previous and previous.warming_cost is not None and had_lapsed(previous.began, previous.lifetime):
        return read if prefix is None or prefix_had_lapsed else max(0, read - prefix.tokens)
    if prefix and prefix_had_lapsed and not call.extends_what_is_warm(began):
        return min(read, prefix.tokens)
    return 0
