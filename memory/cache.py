"""Where cache markers go, and why a request missed."""

from dataclasses import dataclass
from enum import StrEnum

from memory.prompt import Prompt


class Verdict(StrEnum):
    HIT = "hit"
    FIRST_TURN = "first-turn"
    BELOW_MINIMUM = "below-minimum"
    EXPIRED = "expired"
    WINDOW_MOVED = "window-moved"
    HISTORY_CHANGED = "history-changed"
    AGENT_CHANGED = "agent-changed"
    UNREPORTED = "unreported"
    UNEXPLAINED = "unexplained"


@dataclass(frozen=True)
class CacheRules:
    minimum: int  # shorter prefixes are not cached
    lifetime: float  # seconds
    slack: int = 16  # a full read may fall this many tokens short, as caches work in blocks
    emptied_at: float = 0  # when all of it was last lost, if that is known


@dataclass(frozen=True)
class Earlier:
    """What is kept of the conversation's previous request."""

    static: str
    tip: str
    window_moves: int
    input_tokens: int
    estimated_tokens: int
    token_ratio: float
    began: float
    reported: bool = True  # if not, `input_tokens` is an estimate


@dataclass(frozen=True)
class Marks:
    """Entries that end in a breakpoint. With one each for tools and system prompt, there are at most four."""

    previous: int | None = None
    newest: int | None = None

    def __contains__(self, index: int) -> bool:
        return index in (self.previous, self.newest)


def extends(prompt: Prompt, earlier: Earlier | None) -> bool:
    return earlier is not None and earlier.tip in prompt.chain


def marks(prompt: Prompt, earlier: Earlier | None, *, will_be_extended: bool) -> Marks:
    """A write costs extra, so the newest entry is marked only if a later request can read it.

    The previous request's end is marked because providers look back only 20 blocks from a marker.
    """
    previous = prompt.chain.index(earlier.tip) if earlier and extends(prompt, earlier) else None
    return Marks(previous, len(prompt.entries) - 1 if will_be_extended else None)


def verdict(
    prompt: Prompt, earlier: Earlier | None, rules: CacheRules, *, read: int | None, window_moves: int, began: float
) -> Verdict:
    if earlier is None:
        return Verdict.FIRST_TURN
    if read is None:
        return Verdict.UNREPORTED
    if earlier.static != prompt.static.fingerprint:
        return Verdict.AGENT_CHANGED
    if not extends(prompt, earlier):
        return Verdict.WINDOW_MOVED if window_moves > earlier.window_moves else Verdict.HISTORY_CHANGED
    if read > 0 and read >= earlier.input_tokens * (1 if earlier.reported else 0.8) - rules.slack:
        return Verdict.HIT
    if earlier.input_tokens < rules.minimum:
        return Verdict.BELOW_MINIMUM
    expired = earlier.began < max(began - rules.lifetime, rules.emptied_at)
    return Verdict.EXPIRED if expired else Verdict.UNEXPLAINED
