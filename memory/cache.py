"""Where cache markers go, and why a request missed."""

from dataclasses import dataclass
from enum import StrEnum

from memory.prompt import Prompt

LOOKBACK_BLOCKS = 20
ESTIMATE_TOLERANCE = 0.8  # of an estimated request, this share counts as all of it

WHOLE_BUT_FOR_TOKENS = 4  # which follow the last marker, or which a server always reads again


class Lifetime(StrEnum):
    """From the shortest to the longest."""

    NONE = "none"  # not cached, since nobody is expected to read it
    SHORT = "short"
    LONG = "long"


@dataclass(frozen=True)
class Lifetimes:
    """What a request asks for its prefix, and for all that follows."""

    prefix: Lifetime = Lifetime.SHORT
    rest: Lifetime = Lifetime.SHORT

    @classmethod
    def ordered(cls, prefix: Lifetime, rest: Lifetime) -> "Lifetimes":
        """Lengthen the prefix's if need be. Anthropic refuses a longer lifetime after a shorter one."""
        return cls(max(prefix, rest, key=list(Lifetime).index), rest)


class Verdict(StrEnum):
    HIT = "hit"
    FIRST_TURN = "first-turn"
    BELOW_MINIMUM = "below-minimum"
    EXPIRED = "expired"
    WINDOW_MOVED = "window-moved"
    HISTORY_CHANGED = "history-changed"
    OTHER_BRANCH = "other-branch"
    OTHER_CHAT = "other-chat"
    STARTED_AFRESH = "started-afresh"
    SUMMARY_CHANGED = "summary-changed"
    NOT_WRITTEN = "not-written"
    AGENT_CHANGED = "agent-changed"
    UNREPORTED = "unreported"
    UNEXPLAINED = "unexplained"


# The verdicts on a call that is known not to have read the previous request back.
MISSES = tuple(each for each in Verdict if each not in (Verdict.HIT, Verdict.UNREPORTED))


@dataclass(frozen=True)
class CacheRules:
    minimum: int  # shorter prefixes are not cached
    lifetime: float  # seconds
    slack: int = 16  # a full read may fall this many tokens short, as caches work in blocks
    emptied_at: float = 0  # when all of it was last lost, if that is known
    can_be_kept_alive: bool = False
    read_renews_for: float | None = None  # seconds, where a read does not begin the whole lifetime again
    key_routes: bool = False  # whether the cache key picks a machine, which takes only so many requests

    @property
    def renews_for(self) -> float:
        return self.read_renews_for or self.lifetime


@dataclass(frozen=True)
class PreviousRequest:
    """What the ledger keeps of a conversation's previous request."""

    prefix_fingerprint: str
    tip: str
    window_moves: int
    input_tokens: int
    estimated_tokens: int
    token_ratio: float
    began: float
    reported: bool = True  # if not, `input_tokens` is an estimate
    call_id: int = 0
    question_id: int | None = None
    summary_series: int | None = None
    earlier_turns: int = 0
    shard: int = 0
    lifetime: Lifetime | None = None  # None if it is from before lifetimes were recorded
    warm_for: float | None = None  # seconds, with what keep-alives added; None if unknown, or for ever
    warming_cost: float | None = None  # of those keep-alives, if there were any

    def has_expired(self, now: float) -> bool:
        return self.warm_for is not None and now > self.began + self.warm_for


@dataclass(frozen=True)
class Marks:
    """Where breakpoints go. With the one that ends the agent's layer, there are at most four."""

    previous: int | None = None  # an entry
    newest: int | None = None  # an entry
    notes: int | None = None  # the block of the first entry that ends the user's instructions and notes
    documents: int | None = None  # the block of the first entry that ends the documents
    prefix: bool = True

    @property
    def blocks(self) -> list[int]:
        return [block for block in (self.documents, self.notes) if block is not None]

    @property
    def entries(self) -> list[int]:
        return [entry for entry in (self.previous, self.newest) if entry is not None]

    def __contains__(self, index: int) -> bool:
        return index in self.entries


def token_ratio(previous: PreviousRequest | None) -> float:
    """Return the provider's tokens for each estimated one, as learnt in this conversation."""
    return previous.token_ratio if previous else 1


def extends(prompt: Prompt, previous: PreviousRequest) -> bool:
    return previous.tip in prompt.chain


def is_shared_between_chats(prompt: Prompt) -> bool:
    """Say whether it holds documents or notes, which the user's next chat may read even if this one ends."""
    return bool(prompt.document_blocks or prompt.shared_blocks)


def marks(prompt: Prompt, previous: PreviousRequest | None, *, will_be_extended: bool) -> Marks:
    """Choose the entries that get a cache marker.

    The previous request's end is marked because providers look back only 20 blocks from a marker.
    A write costs extra, so the newest entry is marked only if a later request can read it.
    """
    previous_end = None
    if previous and extends(prompt, previous):
        previous_end = prompt.chain.index(previous.tip)
    newest = len(prompt.entries) - 1 if will_be_extended else None
    is_reused = will_be_extended or previous_end is not None
    documents = prompt.document_blocks - 1 if prompt.document_blocks and is_reused else None
    notes = prompt.document_blocks + prompt.shared_blocks - 1 if prompt.shared_blocks and is_reused else None
    if previous_end is not None and None not in (newest, notes, documents):  # one too many
        added_blocks = sum(len(entry.blocks) for entry in prompt.entries[previous_end + 1 :])
        if added_blocks < LOOKBACK_BLOCKS:
            previous_end = None
        else:
            notes = None
    return Marks(previous_end, newest, notes, documents)


def verdict(
    prompt: Prompt,
    previous: PreviousRequest | None,
    rules: CacheRules,
    *,
    read: int | None,
    window_moves: int,
    began: float,
    total: int | None = None,
    change: Verdict = Verdict.HISTORY_CHANGED,
) -> Verdict:
    """Say whether a call that `read` so many of its `total` tokens read the previous request back, or why not.

    `change` is the cause to give if the history differs, although the window has not moved.
    """
    if read and total and total - read <= WHOLE_BUT_FOR_TOKENS:
        return Verdict.HIT
    if previous is None:
        return Verdict.FIRST_TURN
    if read is None:
        return Verdict.UNREPORTED
    if previous.prefix_fingerprint != prompt.prefix.fingerprint:
        return Verdict.AGENT_CHANGED
    if not extends(prompt, previous):
        if window_moves > previous.window_moves:
            return Verdict.WINDOW_MOVED
        return change

    expected = previous.input_tokens if previous.reported else previous.input_tokens * ESTIMATE_TOLERANCE
    if read > 0 and read >= expected - rules.slack:
        return Verdict.HIT
    if previous.input_tokens < rules.minimum:
        return Verdict.BELOW_MINIMUM
    if previous.lifetime is Lifetime.NONE:
        return Verdict.NOT_WRITTEN
    oldest_entry_alive = max(began - (previous.warm_for or rules.lifetime), rules.emptied_at)
    if previous.began < oldest_entry_alive:
        return Verdict.EXPIRED
    return Verdict.UNEXPLAINED
