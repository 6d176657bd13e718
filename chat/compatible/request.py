"""Reads a Chat Completions request. Each parameter is honoured, or is one of IGNORED, or is refused by its name."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from chat import limits
from chat.compatible import messages
from chat.conversations.resent import ClientRequest
from chat.errors import BadParameter, Refusal
from chat.tools import mcp_shapes
from memory.clients import Shape
from memory.prompt import EFFORTS
from memory.values import Json, canonical, clean, is_valid_id, to_json

# Current models refuse the first five. The others are for OpenAI's own servers, and change no answer.
IGNORED = (
    *("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed"),
    *("store", "metadata", "service_tier", "prediction"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
)
# What some clients always send, with the one value that asks for nothing.
_NEUTRAL: Json = {"n": 1, "logprobs": False, "top_logprobs": 0, "logit_bias": {}, "modalities": ["text"]}

_Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_Tokens = Annotated[int, Field(ge=1, le=10**9)]
_Stop = Annotated[str, StringConstraints(min_length=1, max_length=limits.STOP_CHARACTERS)]


class _Object(BaseModel):
    model_config = ConfigDict(strict=True)


class _Function(_Object):
    name: _Name
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class _Tool(_Object):
    type: Literal["function"]
    function: _Function


class _Schema(_Object):
    name: _Name = "answer"
    description: str | None = None
    its_schema: Json = Field(alias="schema")
    strict: bool | None = None


class _Format(_Object):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _StreamOptions(_Object):
    include_usage: bool | None = None


class _Parameters(_Object):
    model_config = ConfigDict(extra="forbid")

    model: str
    messages: Any
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    max_tokens: _Tokens | None = None
    max_completion_tokens: _Tokens | None = None
    stop: Annotated[list[_Stop], Field(max_length=limits.STOPS)] = []
    reasoning_effort: str = ""
    response_format: _Format = _Format(type="text")
    tools: Annotated[list[_Tool], Field(max_length=limits.CLIENT_TOOLS)] = []
    tool_choice: Literal["auto", "none", "required"] | _Tool = "auto"
    parallel_tool_calls: bool = True
    user: str = ""
    safety_identifier: str = ""


@dataclass(frozen=True)
class Completion:
    """A request, with what the route needs besides."""

    agent: str
    request: ClientRequest
    streams: bool
    streams_usage: bool


def end_user_in(body: Any) -> str:
    names = [body.get(name) for name in ("safety_identifier", "user")] if isinstance(body, dict) else []
    return next((name for name in names if name and isinstance(name, str)), "")


def read(body: Any, *, via: str, chat_id: str, is_retry: bool) -> Completion:
    given = _parameters(body)
    if chat_id and not is_valid_id(chat_id):
        raise BadParameter("X-Chat-Id", "it must be 1 to 64 letters, digits, hyphens or underscores.")
    if given.reasoning_effort not in ("", *EFFORTS):
        raise BadParameter("reasoning_effort", f"it must be one of {', '.join(EFFORTS)}.")
    history = messages.read(given.messages)
    request = ClientRequest(
        turns=history.turns,
        settings={
            "instructions": "\n\n".join(history.instructions),
            "tools": _tools(given.tools),
            "effort": given.reasoning_effort,
        },
        asking={
            "shape": _shape(given),
            "max_tokens": given.max_completion_tokens or given.max_tokens,
            "streams": given.stream,
            "stop": [stop for stop in map(clean, given.stop) if stop],
        },
        via=via,
        chat_id=chat_id,
        is_retry=is_retry,
        is_aside=history.is_aside,
    )
    return Completion(clean(given.model), request, given.stream, bool(given.stream_options.include_usage))


def _parameters(body: Any) -> _Parameters:
    if not isinstance(body, dict):
        raise Refusal("The request must be a JSON object.")
    asked = {
        name: value
        for name, value in body.items()
        if value is not None and name not in IGNORED and value != _NEUTRAL.get(name)
    }
    if isinstance(asked.get("stop"), str):
        asked["stop"] = [asked["stop"]] if asked["stop"] else []
    try:
        return _Parameters.model_validate(asked)
    except ValidationError as error:
        fault = error.errors()[0]
    name = clean(".".join(map(str, fault["loc"][: 1 if fault["loc"][:1] == ("tool_choice",) else None])))[:200]
    if name in _NEUTRAL:
        raise BadParameter(name, f"Rawi takes only {json.dumps(_NEUTRAL[name])} for it.")
    raise BadParameter(name, "Rawi does not take it." if fault["type"] == "extra_forbidden" else f"{fault['msg']}.")


def _tools(tools: list[_Tool]) -> str:
    """Write their definitions, sorted, so that a client which shuffles them keeps its cache."""
    definitions = {tool.function.name: _definition(tool.function) for tool in tools}
    if len(definitions) < len(tools):
        raise BadParameter("tools", "two of them have one name.")
    return _within_limit("tools", to_json(canonical([definitions[name] for name in sorted(definitions)])))


def _definition(function: _Function) -> Json:
    try:
        parameters = mcp_shapes.as_an_object(function.parameters or {"type": "object", "properties": {}})
    except (TypeError, ValueError, AttributeError):
        raise BadParameter("tools", f"the parameters of {function.name} are not a JSON schema.") from None
    definition = {"name": function.name, "description": function.description or "", "parameters": parameters}
    return definition | {"strict": True} if function.strict else definition


def _shape(given: _Parameters) -> str:
    shape = _tool_shape(given)
    wanted = given.response_format
    if wanted.type == "json_object":
        shape["any_json"] = True
    elif wanted.type == "json_schema":
        if wanted.json_schema is None:
            raise BadParameter("response_format.json_schema", "it is missing.")
        shape["schema"] = wanted.json_schema.model_dump(by_alias=True, exclude_none=True)
    try:
        # In the client's order, which is the one that the model writes the fields in.
        return _within_limit("response_format", json.dumps(shape, allow_nan=False)) if shape else ""
    except ValueError:
        raise BadParameter("response_format", "it holds a number that JSON does not have.") from None


def _tool_shape(given: _Parameters) -> Shape:
    shape: Shape = {}
    choice = given.tool_choice
    if isinstance(choice, _Tool):
        if all(tool.function.name != choice.function.name for tool in given.tools):
            raise BadParameter("tool_choice", "it must name one of tools.")
        shape["forced_tool"] = choice.function.name
    elif choice == "required" and not given.tools:
        raise BadParameter("tool_choice", "required needs tools.")
    elif choice != "auto":
        shape["tool_choice"] = choice
    if not given.parallel_tool_calls:
        shape["one_call_at_a_time"] = True
    return shape


def _within_limit(name: str, written: str) -> str:
    if len(written) > limits.SCHEMA_CHARACTERS:
        raise BadParameter(name, f"as JSON it may have {limits.SCHEMA_CHARACTERS:,} characters at most.")
    return written
