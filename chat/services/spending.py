"""What the ledger says about a period: totals, the cost of misses, and which cache lifetime would have paid."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Avg, Count, F, Q, QuerySet, Sum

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
_MISSED = ~Q(verdict__in=("", Verdict.HIT, Verdict.UNREPORTED))
SUMS: dict[str, Any] = {
    "calls": Count("id"),
    "input": Sum("input_tokens", default=0),
    "read": Sum("cache_read_tokens", default=0),
    "output": Sum("output_tokens", default=0),
    "paid": Sum("cost"),
    "saved": Sum(F("uncached_cost") - F("cost")),
    "hit_ms": Avg("first_token_ms", filter=Q(verdict=Verdict.HIT)),
    "miss_ms": Avg("first_token_ms", filter=_MISSED),
}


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


def grouped(calls: QuerySet[ModelCall], *fields: str) -> list[dict[str, Any]]:
    return list(calls.values(*fields).annotate(**SUMS).order_by(*fields))


def misses(calls: QuerySet[ModelCall]) -> list[dict[str, Any]]:
    found = calls.filter(purpose="reply").exclude(verdict__in=("", Verdict.HIT)).values("verdict")
    ranked = found.annotate(calls=Count("id"), lost=Sum("miss_cost", default=0)).order_by("-lost", "-calls")
    return [{**row, "remedy": REMEDIES[Verdict(row["verdict"])]} for row in ranked]


def lifetimes(calls: QuerySet[ModelCall]) -> list[LifetimeAdvice]:
    """Replays each agent's calls, with their real gaps, under both lifetimes."""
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
    for agent, at, *call in (
        calls.filter(reported=True, agent__in=agents).order_by("id").values_list(*columns).iterator()
    ):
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
