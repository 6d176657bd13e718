"""What is stored about a reply besides its parts."""

from typing import TypedDict


class Usage(TypedDict, total=False):
    """The sums of a reply's calls. A count that the provider did not report is left out."""

    inputTokens: int
    cacheReadTokens: int
    cacheWriteTokens: int
    outputTokens: int
    costUsd: float


class ReplyMetadata(TypedDict, total=False):
    cache: str  # the Verdict on its first call
    usage: Usage
    savedUsd: float
    reason: str  # why it ended early: a key of chat.wording.ENDINGS

    # Rawi's own, which neither clients nor exports get.
    detail: str  # the provider's words on a failure
    spent: list[float]  # tokens and dollars, estimates included, to hold against the agent's ceilings


def public(metadata: ReplyMetadata) -> ReplyMetadata:
    shown = metadata.copy()
    shown.pop("detail", None)
    shown.pop("spent", None)
    return shown
