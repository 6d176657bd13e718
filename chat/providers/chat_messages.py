"""Writes a request's turns as Chat Completions messages."""

import re

from chat.providers import claude
from chat.providers.base import Request
from memory.blocks import Block, Entry
from memory.prompt import Prompt
from memory.values import Json

THINKING = "reasoning_content"
# These refuse a request that has tools if any earlier answer lacks its thinking.
_DEMANDS_THINKING = re.compile("deepseek|kimi|mimo", re.I)


def conversation(request: Request, marker: Json | None) -> list[Json]:
    """With a `marker`, it goes where the request's marks are, and so every message is a list of parts."""
    prompt = request.prompt
    messages: list[Json] = []
    if prompt.prefix.system.strip():
        system = prompt.prefix.system
        content = [_part(Block("text", system)) | claude.prefix_marker(request)] if marker else system
        messages.append({"role": "system", "content": content})
    own_ids = _own_ids(prompt)
    previous_role = "assistant"
    for index, entry in enumerate(prompt.entries):
        # Many chat templates refuse two turns in a row from one side.
        if entry.role == "assistant" and previous_role == "assistant":
            messages.append({"role": "user", "content": "(go on)"})
        elif entry.role == "user" and previous_role != "assistant":
            messages.append({"role": "assistant", "content": "(no reply)"})
        if entry.role == "assistant":
            messages.append(_assistants(entry, own_ids, has_tools=bool(prompt.prefix.tools)))
        else:
            marked = [*(request.marks.blocks if index == 0 else ()), *([-1] if index in request.marks else ())]
            messages += _inputs(entry, own_ids, marker, marked)
        previous_role = entry.role
    if prompt.prefix.tools and _DEMANDS_THINKING.search(prompt.prefix.model):
        for message in messages:
            if message["role"] == "assistant":
                message.setdefault(THINKING, " ")  # as after a cut, or for another model's turn. Some refuse "".
    return messages


def _inputs(entry: Entry, own_ids: dict[str, str], marker: Json | None, marked: list[int]) -> list[Json]:
    parts = [_part(block) for block in entry.blocks]
    for place in marked if marker else ():
        parts[place] |= marker or {}
    if entry.role == "tool":
        return [
            {
                "role": "tool",
                "tool_call_id": own_ids.get(block.call_id, block.call_id),
                "content": [part] if marker else block.text,
            }
            for block, part in zip(entry.blocks, parts, strict=True)
        ]
    is_plain = not marker and all(block.kind == "text" for block in entry.blocks)
    return [{"role": "user", "content": _text(entry) if is_plain else parts}]


def _assistants(entry: Entry, own_ids: dict[str, str], has_tools: bool) -> Json:
    message: Json = {"role": "assistant", "content": _text(entry)}
    if calls := [_tool_call(block, own_ids) for block in entry.blocks if block.kind == "call"]:
        message |= {"content": message["content"] or None, "tool_calls": calls}
    # Models that think between calls need that thinking back, under the name that it came with.
    for block in entry.blocks:
        name = block.opaque.get("field", "reasoning_details")
        if block.kind == "reasoning" and (calls or (has_tools and name == THINKING)):
            message[name] = block.opaque.get("details", block.text)
    return message


def _own_ids(prompt: Prompt) -> dict[str, str]:
    """Return the id that the server gave each call, where Rawi has replaced it. A repeated one stays replaced."""
    by_own: dict[str, str] = {}
    for entry in prompt.entries:
        for block in entry.blocks:
            if block.kind == "call" and "id" in block.opaque:
                by_own.setdefault(block.opaque["id"], block.call_id)
    return {call_id: own for own, call_id in by_own.items()}


def _tool_call(block: Block, own_ids: dict[str, str]) -> Json:
    call = {"id": "", "type": "function", "function": {"name": block.name, "arguments": block.text}} | block.opaque
    return call | {"id": own_ids.get(block.call_id, block.call_id)}


def _text(entry: Entry) -> str:
    return "\n\n".join(block.text for block in entry.blocks if block.kind == "text")


def _part(block: Block) -> Json:
    if block.kind == "image":
        return {"type": "image_url", "image_url": {"url": f"data:{block.name};base64,{block.text}"}}
    return {"type": "text", "text": block.text}
