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
from chat.transfer.tree import Conversation, Node
from memory.parts import Kind, Part
from memory.values import Json

_DETAILS = re.compile(
    r'<details\s++type="(reasoning|tool_calls)"([^<>]*+)>((?:(?!<details\s|</details>).)*+)</details>', re.S
)


def read(item: Json) -> Conversation:
    chat = item.get("chat", item)  # older exports are the bare chat
    history = chat.get("history") or {}
    messages = history.get("messages") or _chained(chat.get("messages") or [])
    return Conversation(
        source="open-webui",
        id=item.get("id") or chat.get("id") or "",
        title=item.get("title") or chat.get("title"),
        nodes=[_node(key, message) for key, message in messages.items()],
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
    node.parts = text_parts(content) if is_users else _from_output(message.get("output") or []) or _from_html(content)
    for file in message.get("files") or ():
        if upload := _inline_file(file) if is_users else None:
            node.uploads.append(upload)
        else:
            node.missing_files.append(str(file.get("name") or (file.get("file") or {}).get("filename") or ""))
    return spoken_by(message.get("role"), node)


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
                output = _text(results.get(item.get("call_id")))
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
