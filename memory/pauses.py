"""How long people pause before their next request, and how often they never send one.

The public figures were worked out from the conversation trace of kvcache-ai/Mooncake (Qin et al., Apache-2.0). It
covers one hour, so they know nothing of pauses over half an hour. An agent's own calls correct them.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

HOUR = 3600
# Pauses are counted between these, in seconds from the start of a request.
EDGES = (0, 60, 120, 180, 240, 300, 420, 570, 690, 990, 1450, 1800, 2700, HOUR, 2 * HOUR, 4 * HOUR, 12 * HOUR)
# Of the chats that go on, the share that has done so by each edge, until all have.
_BACK_BY_EDGE = (0, 0.2, 0.45, 0.59, 0.68, 0.73, 0.85, 0.92, 0.95, 0.967, 0.983)
# The share of chats that go on after one turn, after two, and so on. The last is for all longer ones.
GO_ON = (0.274, 0.421, 0.56, 0.593, 0.697, 0.766)


class Pause(NamedTuple):
    seconds: float
    has_ended: bool  # if not, it is only known to be at least this long


@dataclass(frozen=True)
class Pauses:
    away_at_edges: tuple[float, ...]  # the chance that no request has come by each edge
    seen: int = 0  # the pauses that it was learnt from

    @classmethod
    def public(cls, earlier_turns: int) -> "Pauses":
        goes_on = GO_ON[depth_group(earlier_turns)]
        back = _BACK_BY_EDGE + (1,) * (len(EDGES) - len(_BACK_BY_EDGE))
        return cls(tuple(1 - goes_on * share for share in back))

    @classmethod
    def between_arrivals(cls, in_the_last_hour: int) -> "Pauses":
        """Expect people to go on arriving at this rate, and be the surer of it the more have come."""
        goes_on = max(0, in_the_last_hour - 1) / (in_the_last_hour + 1)
        return cls(tuple(1 - goes_on * (1 - math.exp(-in_the_last_hour * min(1, edge / HOUR))) for edge in EDGES))

    def away(self, seconds: float) -> float:
        """Return the chance that no request has come after this long."""
        step = _step_of(seconds)
        if step == len(EDGES) - 1:
            return self.away_at_edges[-1]
        before, after = self.away_at_edges[step : step + 2]
        return before + (after - before) * _share_of_step(seconds, step)

    def corrected_by(self, pauses: Iterable[Pause], trust: float) -> "Pauses":
        """Learn from real pauses. Between each two edges, the present figures count as `trust` pauses.

        Each stretch learns only from the pauses that reached it. So a thousand quick answers say nothing of what
        someone does after five minutes, and a pause that still lasts counts for as long as it has.
        """
        ended = [0] * len(EDGES)
        reached_no_further = [0] * len(EDGES)
        part_way = [0.0] * len(EDGES)
        for pause in pauses:
            step = _step_of(pause.seconds)
            reached_no_further[step] += 1
            ended[step] += pause.has_ended
            part_way[step] += 1 if pause.has_ended else _share_of_step(pause.seconds, step)
        away = [1.0]
        for step, (before, after) in enumerate(pairwise(self.away_at_edges)):
            expected = 1 - after / before
            reached = part_way[step] + sum(reached_no_further[step + 1 :])
            away.append(away[-1] * (1 - (trust * expected + ended[step]) / (trust + reached)))
        return Pauses(tuple(away), sum(reached_no_further))


def depth_group(earlier_turns: int) -> int:
    return min(earlier_turns, len(GO_ON) - 1)


def _step_of(seconds: float) -> int:
    return bisect_right(EDGES, max(0, seconds)) - 1


def _share_of_step(seconds: float, step: int) -> float:
    if step == len(EDGES) - 1:
        return 1
    return max(0, seconds - EDGES[step]) / (EDGES[step + 1] - EDGES[step])
