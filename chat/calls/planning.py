"""Settles what a call asks of the cache: its lifetimes, and its share of the agent's cache key."""

import math
import time

from django.db.models import QuerySet

from chat.calls import traffic
from chat.calls.call import Call
from chat.calls.traffic import Traffic
from memory import autopilot, cache, prepared
from memory.autopilot import Layer, Terms
from memory.cache import Lifetime, Lifetimes
from memory.models import Purpose, WarmPrefix

REQUESTS_A_MINUTE = 15  # that OpenAI advises for one key, on models before GPT-5.6
MOST_SHARDS = 64


def plan(call: Call) -> None:
    """Fill in the call's `lifetimes`, unless its maker has, and its `shard`."""
    agent = call.agent
    if agent.has_long_cache:
        call.lifetimes = Lifetimes(Lifetime.LONG, Lifetime.LONG)
    if not agent.is_on_autopilot or call.model.provider is None:
        return
    now = time.time()
    if call.cache_rules.key_routes:
        habits = traffic.of(agent)
        call.shard = _shard(call, habits, now)
        habits.count_call(now)
    elif terms := call.model.terms(call.prompt.tokens):
        call.warm_prefix = next(iter(_warm_at(now, agent.pk, call.prompt.prefix.fingerprint)), None)
        if call.purpose not in (Purpose.KEEP_ALIVE, Purpose.CHECK):
            habits = traffic.of(agent)
            call.lifetimes = _lifetimes(call, terms, habits, now)
            habits.count_call(now)


def _lifetimes(call: Call, terms: Terms, habits: Traffic, now: float) -> Lifetimes:
    # The ledger lags behind a class that arrives all at once.
    is_in_use = now - habits.last_call_at < terms.offers[Lifetime.SHORT].seconds
    chosen = _by_price(call, terms, habits, now)
    return Lifetimes(Lifetime.SHORT, chosen.rest) if chosen.prefix is Lifetime.NONE and is_in_use else chosen


def _by_price(call: Call, terms: Terms, habits: Traffic, now: float) -> Lifetimes:
    prompt = call.prompt
    warm = call.previous if call.extends_what_is_warm(now) else None
    writes_nothing = warm is not None and warm.tip == prompt.tip  # and so cannot change its entry's lifetime
    if writes_nothing or not call.will_be_extended:
        for_others = autopilot.lifetime_of_prefix(terms, habits.arrivals)
        if call.previous is None:
            return Lifetimes(for_others, Lifetime.NONE)
        return Lifetimes.ordered(for_others, warm.lifetime if warm and warm.lifetime else Lifetime.SHORT)
    prefix_tokens = prompt.prefix.tokens if prompt.prefix.tokens >= call.cache_rules.minimum else 0
    prefix = Layer(prefix_tokens, prefix_tokens if warm or call.warm_prefix else 0, habits.arrivals)
    cached = warm.estimated_tokens - prefix_tokens if warm else 0
    return autopilot.lifetimes(
        terms,
        prefix,
        Layer(prompt.tokens - prefix_tokens, cached, habits.of_chat(call.earlier_turns)),
        may_be_long=not call.is_last_in_its_window,
        # The ledger cannot see a client go on with an agent that keeps no chats.
        may_be_none=not (cache.is_shared_between_chats(prompt) or (call.chat and call.chat.holds_a_clients_history)),
    )


def _shard(call: Call, habits: Traffic, now: float) -> int:
    """Spread a busy agent's conversations over several keys. One that is in the cache stays where it is."""
    if call.previous and not call.previous.has_expired(now):
        return call.previous.shard
    needed = min(MOST_SHARDS, max(1, math.ceil(habits.busiest_minute / REQUESTS_A_MINUTE)))
    shards = 1 << (needed - 1).bit_length()  # a power of two, so that the number seldom changes
    return int(call.session_hash, 16) % shards


@prepared.rows
def _warm_at(now: float, agent_id: int, fingerprint: str) -> QuerySet[WarmPrefix]:
    return WarmPrefix.objects.filter(agent=agent_id, fingerprint=fingerprint, expires_at__gt=now)
