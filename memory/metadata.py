"""What is stored about a reply besides its parts."""

from typing import TypedDict, cast

from memory.clients import Asking

_PUBLIC_KEYS = ("cache", "usage", "reason", "savedUsd", "model")


class Usage(TypedDict, total=False):
    """The sums of a reply's calls. A cache count that the provider did not report is left out."""

    inputTokens: int
    cacheReadTokens: int
    cacheWriteTokens: int
    outputTokens: int
    costUsd: float
    estimated: bool  # only if a call ended before the provider gave its counts


class ReplyMetadata(TypedDict, total=False):
    model: str  # that wrote it, as provider/model
    cache: str  # the Verdict on its first call
    usage: Usage
    savedUsd: float
    reason: str  # why it ended early: a key of chat.wording.ENDINGS

    # Rawi's own, which neither clients nor exports get.
    choice: list[str]  # its chat's model and effort when it began, with which it goes on after an approval
    client: Asking  # if an OpenAI client asked for it
    detail: str  # the provider's words on a failure
    spent: list[float]  # tokens and dollars, estimates included, to hold against the agent's ceilings


def public(metadata: ReplyMetadata) -> ReplyMetadata:
    """Return what clients and exports get. A new key is private until it is listed."""
    stored = dict(metadata)
    return cast(ReplyMetadata, {key: stored[key] for key in _PUBLIC_KEYS if key in stored})
