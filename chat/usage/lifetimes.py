"""Works out from the ledger which cache lifetime would have been cheaper for each agent that has a fixed one."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from django.db.models import Max

from chat.providers.description import ModelDescription, describe
from memory.models import WARMING, Agent, ModelCall, Purpose

_NOT_REPLAYED = (*WARMING, Purpose.SEARCH, Purpose.DICTATION, Purpose.SCREENING)
REPLAYED_CALLS = 5000
AMONG_THE_NEWEST = 50_000


@dataclass(frozen=True)
class LifetimeAdvice:
    agent: Agent
    short: float  # the input bill with each lifetime
    long: float

    @property
    def cheaper(self) -> str:
        return "long" if self.long < self.short else "short"

    @property
    def difference(self) -> float:
        return abs(self.long - self.short)


class _PastCall(NamedTuple):
    """The ledger's columns that a replay needs."""

    agent: int
    started_at: datetime
    static_fingerprint: str
    static_tokens: int
    input_tokens: int
    reusable_tokens: int
    gap_seconds: float | None


class _Replay:
    """One agent's input bill, had it used one lifetime throughout."""

    def __init__(self, model: ModelDescription, long_cache: bool) -> None:
        rates = model.rates(long_cache=long_cache)
        assert rates
        self.rates = rates
        self.rules = model.cache_rules(long_cache=long_cache)
        self.bill = 0.0
        self.prefix_used_at: dict[str, float] = {}

    def add(self, call: _PastCall) -> None:
        now = call.started_at.timestamp()
        prefix_age = now - self.prefix_used_at.get(call.static_fingerprint, 0)
        self.prefix_used_at[call.static_fingerprint] = now

        from_any_chat = self._still_cached(call.static_tokens, prefix_age)
        from_this_chat = self._still_cached(call.reusable_tokens, call.gap_seconds)
        read = min(call.input_tokens, max(from_any_chat, from_this_chat))
        written = call.input_tokens - read if call.input_tokens >= self.rules.minimum else 0
        self.bill += self.rates.cost(total=call.input_tokens, read=read, written=written)

    def _still_cached(self, tokens: int, age: float | None) -> int:
        if age is None or age > self.rules.lifetime or tokens < self.rules.minimum:
            return 0
        return tokens


def advise(first_day: date) -> list[LifetimeAdvice]:
    """Replay the newest calls since this day, with their real gaps, under both lifetimes."""
    agents = {}
    short = {}
    long = {}
    for agent in Agent.objects.defer("system_prompt"):
        model = describe(agent)
        if not agent.is_on_autopilot and model.has_two_lifetimes and model.is_priced:
            agents[agent.pk] = agent
            short[agent.pk] = _Replay(model, long_cache=False)
            long[agent.pk] = _Replay(model, long_cache=True)
    last_id = ModelCall.objects.aggregate(last=Max("id", default=0))["last"]
    calls = ModelCall.objects.filter(pk__gt=last_id - AMONG_THE_NEWEST)
    on_own_model = calls.filter(reported=True, agent__in=agents, chosen_model=None).exclude(purpose__in=_NOT_REPLAYED)
    newest_first = on_own_model.order_by("-id").values_list(*_PastCall._fields)
    for row in reversed(list(newest_first[:REPLAYED_CALLS])):
        call = _PastCall._make(row)
        if call.started_at.date() >= first_day:  # not in the query, which would then go by the index of days
            short[call.agent].add(call)
            long[call.agent].add(call)
    return [LifetimeAdvice(agent, short[pk].bill, long[pk].bill) for pk, agent in agents.items() if short[pk].bill]
