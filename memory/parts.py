"""The parts of a message, as the AI SDK's `UIMessage` has them.

A part is never changed in place, so lists of them are cheap to share.
"""

from enum import StrEnum
from typing import Any, NotRequired, Required, TypedDict

from memory.values import Json, clean

TOOL_TYPE_PREFIX = "tool-"
SEARCH_TYPE = "tool-search_memory"
COPIED_TYPE = "data-shared"  # marks a message that came with another person's shared chat

# The states of text and reasoning. Those of a tool call are in memory.tool_calls.
STREAMING = "streaming"
DONE = "done"


class Kind(StrEnum):
    """What a part is. Code asks `kind_of`, and never guesses from the keys that a part has."""

    TEXT = "text"
    REASONING = "reasoning"
    FILE = "file"
    STEP_START = "step-start"
    SOURCE = "source-document"
    WEB_SOURCE = "source-url"
    TOOL = "tool"
    UNKNOWN = "unknown"  # kept and given to REST clients, but neither drawn nor sent to a model


class Approval(TypedDict):
    id: str
    approved: NotRequired[bool]
    reason: NotRequired[str]


class Replay(TypedDict):
    """What a provider needs back with a part, such as a signature."""

    data: Json
    origin: str  # the provider and model that made it
    prefix: str  # the fingerprint of the request that it was made under


class Part(TypedDict, total=False):
    type: Required[str]
    state: str

    # Text and reasoning
    text: str
    providerMetadata: dict[str, Replay]

    # A tool call
    toolCallId: str
    providerExecuted: bool
    input: Json
    approval: Approval
    output: Any
    errorText: str
    title: str  # for a viewer: the note that a call asks to change
    callProviderMetadata: dict[str, Replay]
    toolMetadata: Json
    waiting: str  # in the start of a step that is held up: the cause

    # A file
    url: str
    filename: str
    mediaType: str

    # A citation, which also has `title` and those of a file
    sourceId: str
    data: Json  # of a mark
    # What the model gets of an image. These are filled in for a request, and never stored.
    image: str
    imageType: str
    tokens: int


_KINDS_BY_TYPE = {kind.value: kind for kind in Kind if kind not in (Kind.TOOL, Kind.UNKNOWN)}


def kind_of(part: Part) -> Kind:
    if kind := _KINDS_BY_TYPE.get(part["type"]):
        return kind
    if part["type"].startswith(TOOL_TYPE_PREFIX):
        return Kind.TOOL
    return Kind.UNKNOWN


def of_kind(parts: list[Part], kind: Kind) -> list[Part]:
    return [part for part in parts if kind_of(part) is kind]


def is_prose(part: Part) -> bool:
    """Say whether this is text or reasoning."""
    return kind_of(part) in (Kind.TEXT, Kind.REASONING)


def are_only_words(parts: list[Part]) -> bool:
    """Say whether these hold no file, call or citation, and so refer to nothing that may change by itself."""
    return all(kind_of(part) in (Kind.TEXT, Kind.REASONING, Kind.STEP_START) for part in parts)


def is_tool(part: Part) -> bool:
    return kind_of(part) is Kind.TOOL


def is_visible(part: Part) -> bool:
    """Say whether a reader gets this part. Reasoning that is only a signature has no text, and is left out."""
    return part.get("text") != ""


def text_part(text: str, kind: Kind = Kind.TEXT) -> Part:
    return {"type": kind.value, "text": clean(text)}


def step_start() -> Part:
    """Make the part that opens each model call of a reply."""
    return {"type": Kind.STEP_START.value}


def copied_mark() -> Part:
    return {"type": COPIED_TYPE, "data": {}}


def is_copied(parts: list[Part]) -> bool:
    return any(part["type"] == COPIED_TYPE for part in parts)


def text_of(parts: list[Part]) -> str:
    return "\n\n".join(part["text"] for part in of_kind(parts, Kind.TEXT))


def file_key(part: Part) -> str:
    """Return the key of the attachment that a file part refers to."""
    return part["url"].rpartition("/")[2]


def replay_data(part: Part) -> Replay | None:
    holder = part.get("providerMetadata") or part.get("callProviderMetadata") or {}
    return holder.get("rawi")


def with_replay_data(part: Part, replay: Replay) -> Part:
    if is_tool(part):
        return part | {"callProviderMetadata": {"rawi": replay}}
    return part | {"providerMetadata": {"rawi": replay}}


def without_replay_data(part: Part) -> Part:
    bare = part.copy()
    bare.pop("providerMetadata", None)
    bare.pop("callProviderMetadata", None)
    bare.pop("waiting", None)
    return bare
