"""SmolLM2's own ways. Its chat template drops tool calls: it was trained on JSON between tags, in plain text."""

import json
import re
from typing import Any

from chat.providers.base import Report, Sink
from chat.providers.chat_completions import ChunkReader
from memory.parts import Json

OPEN, CLOSE = "<tool_call>", "</tool_call>"
_KEY_ORDER = ("type", "name", "description")
_CONTEXT_LINE = re.compile(r"<context>(.{1,200}?)</context>\n\n")


def with_context_apart(body: Json) -> Json:
    """The smallest model copies a line that is in the user's turn, instead of answering, about half of the time."""
    messages = []
    for message in body["messages"]:
        text = message["content"]
        if message["role"] == "user" and isinstance(text, str) and (line := _CONTEXT_LINE.match(text)):
            messages += [{"role": "system", "content": line[1]}, message | {"content": text[line.end() :]}]
        else:
            messages.append(message)
    return body | {"messages": messages}


def with_tools_as_text(body: Json) -> Json:
    tools, messages = body.pop("tools"), body["messages"]
    system = messages.pop(0)["content"] if messages[0]["role"] == "system" else ""
    guide = (
        "Ignore the <context> line unless you are asked for the date or time.\n\n"
        f"You have access to the following tools:\n<tools>{json.dumps(_as_trained(tools))}</tools>\n\n"
        "When a tool is needed, the output MUST strictly follow this format, with NO other text:\n"
        f'{OPEN}[{{"name": "func_name", "arguments": {{"argument": "value"}}}}]{CLOSE}\n'
        "When no tool is needed, or a tool has given its result, answer in plain words."
    )
    plain: list[Json] = [{"role": "system", "content": f"{system} {guide}".strip()}]
    for message in messages:
        if message["role"] == "tool":
            plain.append(
                {"role": "user", "content": f"The tool's result: {message['content']}\nAnswer in plain words."}
            )
        elif calls := message.get("tool_calls"):
            made = [{"name": c["function"]["name"], "arguments": json.loads(c["function"]["arguments"])} for c in calls]
            plain.append({"role": "assistant", "content": f"{message['content'] or ''}{OPEN}{json.dumps(made)}{CLOSE}"})
        else:
            plain.append(message)
    return body | {"messages": plain}


def _as_trained(value: Any) -> Any:
    """With sorted keys, the model takes "properties" for the name of an argument."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: _KEY_ORDER.index(key) if key in _KEY_ORDER else len(_KEY_ORDER))
        return {key: _as_trained(value[key]) for key in keys}
    return [_as_trained(item) for item in value] if isinstance(value, list) else value


class TaggedCallReader(ChunkReader):
    """Holds text back from where a tag may be starting, and turns what it held into calls."""

    def __init__(self, sink: Sink, report: Report) -> None:
        super().__init__(sink, report)
        self.held = ""

    def _add(self, delta: Json) -> None:
        self.held += delta.get("content") or ""
        maybe_tag = (n for n in range(len(self.held) + 1) if OPEN.startswith(self.held[n : n + len(OPEN)]))
        free = next(maybe_tag)
        super()._add({"content": self.held[:free]})
        self.held = self.held[free:]

    def close(self) -> None:
        try:
            asked = json.loads(re.split(CLOSE, self.held.removeprefix(OPEN))[0])
            calls = [(str(call["name"]), json.dumps(call.get("arguments", {}))) for call in asked]
        except (ValueError, KeyError, TypeError, AttributeError):
            calls = []
        if not calls:
            self.sink.write("text", self.held)
        super().close()
        for name, arguments in calls:
            self.sink.call("", name, arguments)
