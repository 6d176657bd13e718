"""A window that moves in steps: it grows to a limit, then is cut to about half, between whole turns."""

from dataclasses import dataclass

from memory.prompt import Said, size


@dataclass(frozen=True)
class Limits:
    messages: int
    tokens: int
    ratio: float = 1.0  # the provider's tokens for each estimated one


@dataclass(frozen=True)
class Cut:
    start: int  # the first position that stays
    limit: str  # "messages", "tokens" or "context"


def plan_cut(history: list[Said], limits: Limits) -> Cut | None:
    """Where to cut `history`, or None while it fits."""
    sizes = [size(said) * limits.ratio for said in history]
    if len(history) <= limits.messages and sum(sizes) <= limits.tokens:
        return None
    kept, tokens, pending = 0, 0.0, 0.0
    for count, (said, said_tokens) in enumerate(zip(reversed(history), reversed(sizes), strict=True), 1):
        pending += said_tokens
        if count > limits.messages or pending > limits.tokens:
            break
        if said.role == "user":
            kept, tokens = count, pending
            if 2 * kept >= limits.messages or 2 * tokens >= limits.tokens:
                break
    start = history[-kept].position if kept else history[-1].position + 1
    tokens_are_tighter = sum(sizes) * limits.messages > len(history) * limits.tokens
    return Cut(start, "tokens" if tokens_are_tighter else "messages")


def halve(history: list[Said]) -> Cut:
    """For when the provider says that the request is too long: keep at most half."""
    half = sum(map(size, history)) // 2
    cut = plan_cut(history, Limits(len(history), half))
    assert cut is not None
    return Cut(cut.start, "context")
