"""How closeness in meaning adds to a score from words, alike for messages, notes and passages."""

import heapq
from collections.abc import Collection
from typing import NamedTuple, Protocol

from memory import splitting
from memory.models import Source

UNRELATED = 2.0  # a closeness up to this counts for nothing
CLEARLY_RELATED = 3.5  # from this on, a text is shown to people although it has none of their words
RIVALS = 150  # where more texts than this are close, only the lead over the rest counts
WEIGHT = 2.0


class Closeness(NamedTuple):
    score: float  # in standard deviations above the sentences of memory.yardstick
    piece: int  # which of the text's pieces is the closest

    def start_in(self, text: str) -> int:
        """Return where that piece starts."""
        pieces = splitting.pieces(text)
        return pieces[self.piece][0] if self.piece < len(pieces) else 0


class Meaning(Protocol):
    """What a query means. memory.meaning makes one."""

    def closest(
        self, kind: Source, owners: Collection[int], among: Collection[int] | None = None
    ) -> dict[int, Closeness]:
        """Return a few hundred of these owners' texts, by their ids. `among` narrows which may be returned."""


def is_clearly_related(closeness: Closeness | None) -> bool:
    return closeness is not None and closeness.score >= CLEARLY_RELATED


def bonuses(closest: dict[int, Closeness]) -> dict[int, float]:
    """Return what each text adds to its score. Those that add nothing are left out."""
    best = heapq.nlargest(RIVALS + 1, (each.score for each in closest.values()))
    level = max([UNRELATED, *best[RIVALS:]])
    return {pk: WEIGHT * (each.score - level) for pk, each in closest.items() if each.score > level}
