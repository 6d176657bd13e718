"""Open WebUI's export."""

import html
import json
import re
from contextlib import suppress
from typing import Any

from chat.documents.uploads import Upload, read_part
from chat.errors import Refusal
from chat.transfer.formats.pieces import (
    check_length,
    is_the_users,
    moment,
    spoken_by,
    text_parts,
    text_upload,
    tool_parts,
)
from chat.transfer.tree import Conversation, LeftOut, Node
from memory.parts import Kind, Part, of_kind
from memory.values import Json

_KNOWN_OUTPUT = ("message", "reasoning", "function_call", "function_call_output")
_DETAILS = re.compile(
    r'<details\s++type="(reasoning|tool_calls)"([^<>]*+)>((?>(?:[^<]++|<(?!details\s|/details>))*))</details>', re.S
)


def read(item: Json) -> Conversation:
    chat = item.get("chat", item)  # older exports are the bare chat
    history = chat.get("history") or {}
    messages = history.get("messages") or _chained(chat.get("messages") or [])
    nodes = [_node(key, message) for key, message in messages.items()]
    if nodes and (chat.get("system") or (chat.get("params") or {}).get("system")):
        nodes[0].left_out.append(LeftOut.INSTRUCTIONS)
    return Conversation(
        source="open-webui",
        id=item.get("id") or chat.get("id") or "",
        title=item.get("title") or chat.get("title"),
        nodes=nodes,
        current=history.get("currentId"),
        created_at=moment(item.get("created_at") or chat.get("timestamp")),
        updated_at=moment(item.get("updated_at")),
        pinned=bool(item.get("pinned")),
        archived=bool(item.get("archived")),
    )


def _chained(messages: list[Json]) -> dict[str, Json]:
    """Give a flat list ids, with each message the child of the one before."""
    return {str(number): message | {"parentId": str(number - 1)} for number, message in enumerate(messages)}


def _node(key: str, message: Json) -> Node:
    node = Node(key, message.get("parentId"), at=moment(message.get("timestamp")))
    is_users = is_the_users(message.get("role"))
    content = _text(message.get("content")) or ""
    output = message.get("output") or []
    node.parts = text_parts(content) if is_users else _reply(output, content)
    node.left_out = [LeftOut.UNKNOWN for item in output if item.get("type") not in _KNOWN_OUTPUT]
    for file in _files(message):
        if upload := _inline_file(file) if is_users else None:
            node.uploads.append(upload)
        else:
            node.missing_files.append(_name_of(file))
    return spoken_by(message.get("role"), node)


def _reply(output: list[Json], content: str) -> list[Part]:
    """Read a reply from its structured output. Where that lacks the answer, the text has it."""
    structured = _from_output(output)
    if of_kind(structured, Kind.TEXT):
        return structured
    written = _from_html(content)
    return structured + of_kind(written, Kind.TEXT) if structured else written


def _files(message: Json) -> list[Json]:
    content = message.get("content")
    images = [piece["image_url"] for piece in content if "image_url" in piece] if isinstance(content, list) else []
    return [file if isinstance(file, dict) else {"url": file} for file in [*(message.get("files") or ()), *images]]


def _name_of(file: Json) -> str:
    match file:
        case {"name": str(name)} | {"file": {"filename": str(name)}}:
            return name
    return ""


def _inline_file(file: Json) -> Upload | None:
    """Read an image that is in the export, or the text that Open WebUI took from a document."""
    name = str(file.get("name") or "image")
    if str(file.get("url")).startswith("data:"):
        with suppress(Refusal):
            return read_part({"url": file["url"], "filename": name})
    match file:
        case {"file": {"data": {"content": str(text)}}} if text.strip():
            return text_upload(name, text)
    return None


def _from_output(items: list[Json]) -> list[Part]:
    results = {item.get("call_id"): item.get("output") for item in items if item.get("type") == "function_call_output"}
    parts = []
    for item in items:
        match item.get("type"):
            case "message":
                parts += text_parts(_text(item.get("content")))
            case "reasoning":
                parts += text_parts(_text(item.get("content") or item.get("summary")), Kind.REASONING)
            case "function_call":
                output = _text(results.pop(item.get("call_id"), None))
                parts += tool_parts(item.get("call_id"), item.get("name"), _decoded(item.get("arguments")), output)
    return parts


def _from_html(content: str) -> list[Part]:
    """Read an older reply, in which reasoning and tool calls are <details> elements within the text."""
    check_length(len(content))
    parts = []
    position = 0
    for details in _DETAILS.finditer(content):
        kind, attributes, inner = details.groups()
        parts += text_parts(content[position : details.start()].strip())
        parts += _reasoning(inner) if kind == "reasoning" else _tool_call(attributes)
        position = details.end()
    rest = content[position:].strip() if position else content
    return parts + text_parts(rest)


def _reasoning(inner: str) -> list[Part]:
    quoted = inner.rpartition("</summary>")[2]
    unquoted = re.sub(r"(?m)^(>|&gt;) ?", "", quoted)
    return text_parts(html.unescape(unquoted).strip(), Kind.REASONING)


def _tool_call(attributes: str) -> list[Part]:
    call = {name: html.unescape(value) for name, value in re.findall(r'\s(\w+)="([^"]*)"', attributes)}
    return tool_parts(call.get("id"), call.get("name"), _decoded(call.get("arguments")), _decoded(call.get("result")))


def _text(content: Any) -> Any:
    return "".join(piece.get("text") or "" for piece in content) if isinstance(content, list) else content


def _decoded(value: Any) -> Any:
    """Decode JSON, which is sometimes JSON of JSON. Anything else stays as it is."""
    with suppress(ValueError, TypeError, RecursionError):
        for _ in range(2):
            value = json.loads(value)
    return value
