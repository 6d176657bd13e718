"""SmolLM2's own ways. Its chat template drops tool calls: it was trained on JSON between tags, in plain text."""

import json
import re
from typing import Any

from chat.providers.base import Report
from chat.providers.chat_chunks import ChunkReader
from chat.providers.sink import Sink
from memory.parts import Kind
from memory.values import Json

OPEN = "<tool_call>"
CLOSE = "</tool_call>"
_FIRST_KEYS = ("type", "name", "description")
_CONTEXT_LINE = re.compile(r"(?:^|(?<=>\n\n))<context>(.{1,200}?)</context>\n\n")  # first, or after the preamble


def with_context_apart(body: Json) -> Json:
    """Move each <context> line into a system message of its own.

    The smallest model copies a line that is in the user's turn, instead of answering, about half of the time.
    """
    messages = []
    for message in body["messages"]:
        text = message["content"]
        is_users_text = message["role"] == "user" and isinstance(text, str)
        if is_users_text and (line := _CONTEXT_LINE.search(text)):
            messages.append({"role": "system", "content": line[1]})
            messages.append(message | {"content": text[: line.start()] + text[line.end() :]})
        else:
            messages.append(message)
    return body | {"messages": messages}


def with_tools_as_text(body: Json) -> Json:
    """Rewrite the tools, their calls and their results as the plain text that the model was trained on."""
    tools = body.pop("tools")
    messages = body["messages"]
    system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
    guide = (
        "Ignore the <context> line unless you are asked for the date or time.\n\n"
        f"You have access to the following tools:\n<tools>{json.dumps(_in_trained_order(tools))}</tools>\n\n"
        "When a tool is needed, the output MUST strictly follow this format, with NO other text:\n"
        f'{OPEN}[{{"name": "func_name", "arguments": {{"argument": "value"}}}}]{CLOSE}\n'
        "When no tool is needed, or a tool has given its result, answer in plain words."
    )
    opening = {"role": "system", "content": f"{system} {guide}".strip()}
    return body | {"messages": [opening, *map(_as_text, messages)]}


def _as_text(message: Json) -> Json:
    if message["role"] == "tool":
        return {"role": "user", "content": f"The tool's result: {message['content']}\nAnswer in plain words."}
    if not message.get("tool_calls"):
        return message
    functions = [call["function"] for call in message["tool_calls"]]
    calls = [{"name": function["name"], "arguments": json.loads(function["arguments"])} for function in functions]
    text = message["content"] or ""
    return {"role": "assistant", "content": f"{text}{OPEN}{json.dumps(calls)}{CLOSE}"}


def _in_trained_order(value: Any) -> Any:
    """Put a schema's usual keys first. With sorted keys, the model takes "properties" for an argument's name."""
    if isinstance(value, list):
        return [_in_trained_order(item) for item in value]
    if not isinstance(value, dict):
        return value
    first = [key for key in _FIRST_KEYS if key in value]
    others = [key for key in value if key not in _FIRST_KEYS]
    return {key: _in_trained_order(value[key]) for key in first + others}


class TaggedCallReader(ChunkReader):
    """Holds text back from where a tag may be starting, and turns what it held into calls."""

    def __init__(self, sink: Sink, report: Report) -> None:
        super().__init__(sink, report)
        self.held = ""

    def _add(self, delta: Json) -> None:
        self.held += delta.get("content") or ""
        tag_start = _possible_tag_start(self.held)
        super()._add({"content": self.held[:tag_start]})
        self.held = self.held[tag_start:]

    def close(self) -> None:
        calls = _calls_in(self.held)
        if not calls:
            self.sink.write(Kind.TEXT, self.held)
        super().close()
        for name, arguments in calls:
            self.sink.call("", name, arguments)


def _possible_tag_start(text: str) -> int:
    """Find where the opening tag is, or may be once more has arrived. That is the text's end at the latest."""
    for position in range(len(text)):
        if OPEN.startswith(text[position : position + len(OPEN)]):
            return position
    return len(text)


def _calls_in(tagged: str) -> list[tuple[str, str]]:
    """Return the name and the arguments of each call, or nothing if the model wrote them wrongly."""
    between_tags = tagged.removeprefix(OPEN).partition(CLOSE)[0]
    try:
        return [(str(call["name"]), json.dumps(call.get("arguments", {}))) for call in json.loads(between_tags)]
    except (ValueError, KeyError, TypeError, AttributeError):
        return []
