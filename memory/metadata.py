"""What is stored about a message besides its parts."""

from typing import TypedDict, cast

from memory.clients import Asking

_PUBLIC_KEYS = ("cache", "usage", "reason", "savedUsd", "model", "advice")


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
    advice: list[str]  # what staff's rules tell the user of this turn, as far as was known at its end

    # Rawi's own, which neither clients nor exports get.
    choice: list[str]  # its chat's model and effort when it began, with which it goes on after an approval
    client: Asking  # if an OpenAI client asked for it
    detail: str  # the provider's words on a failure
    spent: list[float]  # tokens and dollars, estimates included, to hold against the agent's ceilings


class Screening(TypedDict, total=False):
    """What screening has made of a message. With either of the first two, the message is hidden."""

    withheld: bool  # of a reply, until it has passed
    blocked: bool
    results_up_to: int  # of a reply: the part from which a client's results have no check yet
    notices: list[str]  # staff's own words, of the rules that it matched


def as_screened(metadata: ReplyMetadata, screening: Screening | None) -> ReplyMetadata:
    """Give a reply that screening hides its reason. That is not stored, since a moderator may show the reply again."""
    if screening and screening.get("blocked"):
        return metadata | {"reason": "reply-blocked", "detail": " ".join(screening.get("notices", ()))}
    if screening and screening.get("withheld"):
        return metadata | {"reason": "withheld", "detail": ""}
    return metadata


def public(metadata: ReplyMetadata) -> ReplyMetadata:
    """Return what clients and exports get. A new key is private until it is listed."""
    stored = dict(metadata)
    return cast(ReplyMetadata, {key: stored[key] for key in _PUBLIC_KEYS if key in stored})
