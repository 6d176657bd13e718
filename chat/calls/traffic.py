"""What an agent's ledger says of its users' habits. Each process reads that again every little while."""

import time
from bisect import bisect_left
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from memory import pauses
from memory.cache import Verdict
from memory.models import Agent, ModelCall
from memory.pauses import HOUR, Pause, Pauses

SAMPLE = 1000  # calls
REMEMBERED_SECONDS = 30 * 24 * HOUR
FRESH_SECONDS = 30
FEWEST_NEW_CALLS = 5  # that make it worth reading again sooner
# How many of the agent's own pauses weigh as much as the figures that they correct.
TRUST_IN_PUBLIC_FIGURES = 10
TRUST_IN_THE_LAST_HOUR = 3


class _Call(NamedTuple):
    began: float
    earlier_turns: int
    resumed_after: float | None
    chosen_model: str | None
    gap_seconds: float | None
    verdict: str

    @property
    def is_an_arrival(self) -> bool:
        """Whether it had nothing of its own in the cache, and so depended on the prefix that all chats share."""
        return self.gap_seconds is None or self.verdict in (Verdict.EXPIRED, Verdict.NOT_WRITTEN)

    def pause(self, now: float) -> Pause:
        return Pause(now - self.began, False) if self.resumed_after is None else Pause(self.resumed_after, True)


@dataclass
class Traffic:
    by_depth: list[Pauses]
    arrivals: Pauses  # from any use of the prefix to the next arrival
    busiest_minute: int  # its calls, in the last day
    read_at: float
    calls_until_stale: int
    last_call_at: float

    def of_chat(self, earlier_turns: int) -> Pauses:
        return self.by_depth[pauses.depth_group(earlier_turns)]

    def count_call(self, now: float) -> None:
        self.calls_until_stale -= 1
        self.last_call_at = now


_known: dict[tuple[int, str | None], Traffic] = {}  # by agent and chosen model


def of(agent: Agent) -> Traffic:
    now = time.time()
    key = (agent.pk, agent.chosen_model)
    known = _known.get(key)
    if known is None or known.calls_until_stale <= 0 or now - known.read_at > FRESH_SECONDS:
        known = _known[key] = _read(agent, now)
    return known


def _read(agent: Agent, now: float) -> Traffic:
    newest = _calls(agent, before=now + HOUR)  # another process's clock may be ahead
    # A busy agent's newest calls are too young to show a long pause.
    older = _calls(agent, before=min(newest[0].began, now - HOUR)) if len(newest) == SAMPLE else []
    by_depth: list[list[Pause]] = [[] for _group in pauses.GO_ON]
    for call in older + newest:
        by_depth[pauses.depth_group(call.earlier_turns)].append(call.pause(now))
    on_this_model = [call for call in newest if call.chosen_model == agent.chosen_model]
    return Traffic(
        by_depth=[Pauses.public(n).corrected_by(own, TRUST_IN_PUBLIC_FIGURES) for n, own in enumerate(by_depth)],
        arrivals=_arrivals(on_this_model, now),
        busiest_minute=_busiest_minute([call.began for call in on_this_model if call.began > now - 24 * HOUR]),
        read_at=now,
        calls_until_stale=max(FEWEST_NEW_CALLS, len(newest) // 4),
        last_call_at=on_this_model[-1].began if on_this_model else 0,
    )


def _calls(agent: Agent, before: float) -> list[_Call]:
    """Return the newest calls before this time, oldest first."""
    period = [datetime.fromtimestamp(moment, UTC) for moment in (before - REMEMBERED_SECONDS, before)]
    calls = ModelCall.objects.filter(agent=agent.pk, earlier_turns__isnull=False, input_tokens__gt=0)
    newest = calls.filter(started_at__gt=period[0], started_at__lt=period[1]).order_by("-started_at")
    rows = newest.values_list("started_at", *_Call._fields[1:])[:SAMPLE]
    return [_Call(started_at.timestamp(), *rest) for started_at, *rest in rows][::-1]


def _arrivals(calls: list[_Call], now: float) -> Pauses:
    # Any other call renews the prefix for nothing, so the wait for an arrival is then only known to be longer.
    waits = [Pause(later.began - earlier.began, later.is_an_arrival) for earlier, later in pairwise(calls)]
    waits += [Pause(now - last.began, False) for last in calls[-1:]]
    in_the_last_hour = sum(call.is_an_arrival for call in calls if call.began > now - HOUR)
    return Pauses.between_arrivals(in_the_last_hour).corrected_by(waits, TRUST_IN_THE_LAST_HOUR)


def _busiest_minute(times: list[float]) -> int:
    return max((bisect_left(times, moment + 60) - index for index, moment in enumerate(times)), default=0)
