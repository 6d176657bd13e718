"""A window that moves in steps: it grows to a limit, then is cut to about half, between whole turns."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from memory.blocks import StoredMessage, size

NEARLY_FULL = 0.8


@dataclass(frozen=True)
class Limits:
    messages: int
    tokens: int
    ratio: float = 1.0  # the provider's tokens for each estimated one


@dataclass(frozen=True)
class Cut:
    start: int  # the first position that stays
    limit: Literal["messages", "tokens", "context", "early"]  # the one that was reached

    def keeps(self, history: list[StoredMessage]) -> list[StoredMessage]:
        return [message for message in history if message.position >= self.start]


def plan_cut(history: list[StoredMessage], limits: Limits) -> Cut | None:
    """Say where to cut `history`, or None while it fits."""
    sizes = [size(message) * limits.ratio for message in history]
    total_tokens = sum(sizes)
    if len(history) <= limits.messages and total_tokens <= limits.tokens:
        return None
    # Which limit is passed by the larger share? Multiplied out, since a limit may be 0.
    tokens_are_tighter = total_tokens * limits.messages > len(history) * limits.tokens
    return Cut(_start_of_what_stays(history, sizes, limits), "tokens" if tokens_are_tighter else "messages")


def plan_early_cut(history: list[StoredMessage], limits: Limits) -> Cut | None:
    """Say where to cut a `history` that is nearly full, or None if it is not."""
    sizes = [size(message) * limits.ratio for message in history]
    if len(history) <= NEARLY_FULL * limits.messages and sum(sizes) <= NEARLY_FULL * limits.tokens:
        return None
    start = _start_of_what_stays(history, sizes, limits)
    return Cut(start, "early") if start > history[0].position else None


def halve(history: list[StoredMessage]) -> Cut:
    """Plan a cut that keeps at most half, for when the provider says that a request is too long."""
    half = sum(map(size, history)) // 2
    cut = plan_cut(history, Limits(messages=len(history), tokens=half))
    assert cut is not None
    return Cut(cut.start, "context")


def turns_within(turns: list[list[StoredMessage]], tokens: int) -> int:
    """Count how many of these turns, from the first on, fit into so many tokens. The first always counts."""
    totals = accumulate(sum(map(size, turn)) for turn in turns)
    return sum(index == 0 or total <= tokens for index, total in enumerate(totals))


def _start_of_what_stays(history: list[StoredMessage], sizes: list[float], limits: Limits) -> int:
    """Count back over whole turns, until they fill half of a limit or one more would pass it."""
    kept = 0
    tokens = 0.0
    for count in range(1, len(history) + 1):
        tokens += sizes[-count]
        if count > limits.messages or tokens > limits.tokens:
            break
        if history[-count].role == "user":  # a turn begins here
            kept = count
            if 2 * count >= limits.messages or 2 * tokens >= limits.tokens:
                break
    return history[-kept].position if kept else history[-1].position + 1
