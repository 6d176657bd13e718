"""What the ledger says about a period: totals, the cost of misses, and which cache lifetime would have paid."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum

from chat import providers
from chat.providers import prices
from memory.cache import Verdict
from memory.models import Agent, ModelCall

REMEDIES = {
    Verdict.FIRST_TURN: "Nothing to mend: a conversation has to be written once.",
    Verdict.BELOW_MINIMUM: "Lengthen the system prompt with something useful, or choose a model with a lower minimum.",
    Verdict.EXPIRED: "People pause for longer than the cache lives. See whether the long lifetime would be cheaper.",
    Verdict.WINDOW_MOVED: "Raise the agent's limits of messages and tokens, so that the window is cut less often.",
    Verdict.HISTORY_CHANGED: "Edits, deletions and hidden messages cause these, once each. Nothing to mend.",
    Verdict.AGENT_CHANGED: "Edit prompts and tools less often, and at quiet times.",
    Verdict.UNREPORTED: "Start vLLM with --enable-prompt-tokens-details, or SGLang with --enable-cache-report.",
    Verdict.UNEXPLAINED: "Run check_cache. A proxy may be changing requests, or the server may be short of memory.",
}
REPLAYED_CALLS = 50_000
_HIT, _MISSED = Q(verdict=Verdict.HIT), ~Q(verdict__in=("", Verdict.HIT, Verdict.UNREPORTED))
SUMS: dict[str, Any] = {
    "calls": Count("id"),
    "input": Sum("input_tokens", default=0),
    "read": Sum("cache_read_tokens", default=0),
    "output": Sum("output_tokens", default=0),
    "paid": Sum("cost"),
    "saved": Sum(F("uncached_cost") - F("cost")),
}
_CACHE_SUMS: dict[str, Any] = {
    "lost": Sum("miss_cost", default=0),
    "hit_time": Sum("first_token_ms", filter=_HIT),
    "hits": Count("first_token_ms", filter=_HIT),
    "miss_time": Sum("first_token_ms", filter=_MISSED),
    "misses": Count("first_token_ms", filter=_MISSED),
}
Row = dict[str, Any]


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


def grouped(calls: QuerySet[ModelCall], *fields: str) -> list[Row]:
    """One pass over the ledger. `rolled_up` makes coarser groups from it."""
    return list(calls.values(*fields).annotate(**SUMS, **_CACHE_SUMS).order_by(*fields))


def rolled_up(rows: list[Row], field: str) -> list[Row]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[field]].append(row)
    return [total(members) | {field: key} for key, members in groups.items()]


def total(rows: list[Row]) -> Row:
    """A sum is None where nothing is known, as for a model with no price."""
    known = {name: [row[name] for row in rows if row[name] is not None] for name in SUMS | _CACHE_SUMS}
    sums: Row = {name: sum(values) if values else None for name, values in known.items()}
    means = {"hit_ms": ("hit_time", "hits"), "miss_ms": ("miss_time", "misses")}
    return sums | {name: sums[time] / sums[count] if sums[count] else None for name, (time, count) in means.items()}


def misses(rows: list[Row]) -> list[Row]:
    """From rows that are grouped by purpose and verdict, the costliest cause first."""
    causes = rolled_up([row for row in rows if row["purpose"] == "reply" and row["verdict"] in REMEDIES], "verdict")
    causes.sort(key=lambda row: (row["lost"], row["calls"]), reverse=True)
    return [row | {"remedy": REMEDIES[row["verdict"]]} for row in causes]


def lifetimes(calls: QuerySet[ModelCall]) -> list[LifetimeAdvice]:
    """Replays the newest calls, with their real gaps, under both lifetimes."""
    hosted = [name for name, provider in providers.configured().items() if provider.price_list]
    agents = {agent.pk: agent for agent in Agent.objects.filter(provider__in=hosted) if prices.rates(agent)}
    replays = {pk: (_Replay(agent, False), _Replay(agent, True)) for pk, agent in agents.items()}
    columns = (
        "agent",
        "started_at",
        "static_fingerprint",
        "static_tokens",
        "input_tokens",
        "reusable_tokens",
        "gap_seconds",
    )
    newest = calls.filter(reported=True, agent__in=agents).order_by("-id").values_list(*columns)[:REPLAYED_CALLS]
    for agent, at, *call in reversed(list(newest)):
        for replay in replays[agent]:
            replay.add(at.timestamp(), *call)
    return [LifetimeAdvice(agents[pk], short.bill, long.bill) for pk, (short, long) in replays.items() if short.bill]


class _Replay:
    def __init__(self, agent: Agent, long_cache: bool) -> None:
        self.rules = providers.configured()[agent.provider].cache_rules(agent.model, long_cache)
        self.rates, self.bill = prices.rates(agent, long_cache=long_cache), 0.0
        self.last_used: dict[str, float] = {}

    def add(self, at: float, prefix: str, static: int, total: int, reusable: int, gap: float | None) -> None:
        assert self.rates
        minimum, lifetime = self.rules.minimum, self.rules.lifetime
        shared = static if static >= minimum and at - self.last_used.get(prefix, 0) <= lifetime else 0
        own = reusable if gap is not None and gap <= lifetime and reusable >= minimum else 0
        read = min(total, max(shared, own))
        self.bill += self.rates.cost(total, read, total - read if total >= minimum else 0, 0)
        self.last_used[prefix] = at
