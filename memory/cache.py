"""Where cache markers go, and why a request missed."""

from dataclasses import dataclass
from enum import StrEnum

from memory.prompt import Prompt

LOOKBACK_BLOCKS = 20
ESTIMATE_TOLERANCE = 0.8  # of an estimated request, this share counts as all of it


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


# The verdicts on a call that is known not to have read the previous request back.
MISSES = tuple(each for each in Verdict if each not in (Verdict.HIT, Verdict.UNREPORTED))


@dataclass(frozen=True)
class CacheRules:
    minimum: int  # shorter prefixes are not cached
    lifetime: float  # seconds
    slack: int = 16  # a full read may fall this many tokens short, as caches work in blocks
    emptied_at: float = 0  # when all of it was last lost, if that is known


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


@dataclass(frozen=True)
class Marks:
    """Where breakpoints go. With the one that ends the agent's layer, there are at most four."""

    previous: int | None = None  # an entry
    newest: int | None = None  # an entry
    notes: int | None = None  # the block of the first entry that ends the user's instructions and notes
    documents: int | None = None  # the block of the first entry that ends the documents

    @property
    def blocks(self) -> list[int]:
        return [block for block in (self.documents, self.notes) if block is not None]

    def __contains__(self, index: int) -> bool:
        return index in (self.previous, self.newest)


def token_ratio(previous: PreviousRequest | None) -> float:
    """Return the provider's tokens for each estimated one, as learnt in this conversation."""
    return previous.token_ratio if previous else 1


def extends(prompt: Prompt, previous: PreviousRequest) -> bool:
    return previous.tip in prompt.chain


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
) -> Verdict:
    """Say whether a call that `read` this many cached tokens read the previous request back, or why not."""
    if previous is None:
        return Verdict.FIRST_TURN
    if read is None:
        return Verdict.UNREPORTED
    if previous.prefix_fingerprint != prompt.prefix.fingerprint:
        return Verdict.AGENT_CHANGED
    if not extends(prompt, previous):
        if window_moves > previous.window_moves:
            return Verdict.WINDOW_MOVED
        return Verdict.HISTORY_CHANGED

    expected = previous.input_tokens if previous.reported else previous.input_tokens * ESTIMATE_TOLERANCE
    if read > 0 and read >= expected - rules.slack:
        return Verdict.HIT
    if previous.input_tokens < rules.minimum:
        return Verdict.BELOW_MINIMUM
    oldest_entry_alive = max(began - rules.lifetime, rules.emptied_at)
    if previous.began < oldest_entry_alive:
        return Verdict.EXPIRED
    return Verdict.UNEXPLAINED
