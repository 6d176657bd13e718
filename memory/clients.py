"""What an OpenAI client asks for besides its messages. JSON is kept as text, since jsonb would reorder its keys."""

import json
from typing import NotRequired, TypedDict

from memory.parts import TOOL_TYPE_PREFIX, Part
from memory.values import Json

# Before the stored name of a client's tool, so that no code takes it for Rawi's own tool of that name.
TOOL_PREFIX = "client:"
INSTRUCTIONS_LEAD = "The user's app sent these for this chat. Follow them, unless your own instructions say otherwise."


class ClientSettings(TypedDict):
    """What a chat keeps of its client's last request. Side calls need it too, to extend that request."""

    instructions: str
    tools: str  # a list of definitions
    effort: str


class Asking(TypedDict):
    """What holds for one request of a client's. A reply spans several of them, if it calls the client's tools."""

    shape: str  # a Shape, or empty
    max_tokens: int | None
    stop: list[str]
    streams: bool
    first_part: NotRequired[int]  # where in its reply the answer to this request begins
    usage_before: NotRequired[dict[str, int]]  # of that reply


class Shape(TypedDict, total=False):
    """How the model must answer. A provider's cache goes by this too."""

    schema: Json  # as OpenAI's `json_schema`: its name, its schema, and whether that is strict
    any_json: bool
    tool_choice: str  # "none" or "required"
    forced_tool: str
    one_call_at_a_time: bool


def tools_of(settings: ClientSettings | None) -> list[Json]:
    return list(json.loads(settings["tools"])) if settings else []


def is_call(part: Part) -> bool:
    return part["type"].startswith(TOOL_TYPE_PREFIX + TOOL_PREFIX)
