import html
import json
import re
from contextlib import suppress
from typing import Any

from chat.documents.uploads import read_part
from chat.errors import Refusal
from chat.transfer.tree import Conversation, Node, called, moment, said
from memory.parts import Json, Part

_DETAILS = re.compile(r'<details\s+type="(reasoning|tool_calls)"([^<>]*)>((?:(?!<details\s).)*?)</details>', re.S)


def read(item: Json) -> Conversation:
    chat = item.get("chat", item)  # older exports are the bare chat
    history = chat.get("history") or {}
    messages = history.get("messages") or {
        str(n): message | {"parentId": str(n - 1)} for n, message in enumerate(chat.get("messages") or ())
    }
    return Conversation(
        "open-webui",
        item.get("id") or chat.get("id") or "",
        item.get("title") or chat.get("title"),
        [_node(key, message) for key, message in messages.items()],
        history.get("currentId"),
        moment(item.get("created_at") or chat.get("timestamp")),
        moment(item.get("updated_at")),
        pinned=bool(item.get("pinned")),
        archived=bool(item.get("archived")),
    )


def _node(key: str, message: Json) -> Node:
    node = Node(key, message.get("parentId"), message.get("role", ""), at=moment(message.get("timestamp")))
    if node.role == "assistant":
        node.parts = _from_output(message.get("output") or []) or _from_html(message.get("content") or "")
    else:
        node.parts = said(message.get("content"))
        for file in message.get("files") or ():
            if str(file.get("url")).startswith("data:"):
                with suppress(Refusal):
                    node.uploads.append(read_part({"url": file["url"], "filename": file.get("name") or "image"}))
    return node


def _from_output(items: list[Json]) -> list[Part]:
    results = {item.get("call_id"): item.get("output") for item in items if item.get("type") == "function_call_output"}
    parts = []
    for item in items:
        match item.get("type"):
            case "message":
                parts += said(_text(item.get("content")))
            case "reasoning":
                parts += said(_text(item.get("content") or item.get("summary")), "reasoning")
            case "function_call":
                output = _text(results.get(item.get("call_id")))
                parts += called(item.get("call_id"), item.get("name"), _decoded(item.get("arguments")), output)
    return parts


def _from_html(content: str) -> list[Part]:
    parts, at = [], 0
    for match in _DETAILS.finditer(content):
        parts += said(content[at : match.start()].strip())
        at = match.end()
        if match[1] == "reasoning":
            quoted = match[3].rpartition("</summary>")[2]
            parts += said(html.unescape(re.sub(r"(?m)^(>|&gt;) ?", "", quoted)).strip(), "reasoning")
        else:
            given = {name: html.unescape(value) for name, value in re.findall(r'\s(\w+)="([^"]*)"', match[2])}
            parts += called(
                given.get("id"), given.get("name"), _decoded(given.get("arguments")), _decoded(given.get("result"))
            )
    return parts + said(content[at:].strip() if at else content)


def _text(content: Any) -> Any:
    return "".join(piece.get("text", "") for piece in content) if isinstance(content, list) else content


def _decoded(value: Any) -> Any:
    """Arguments are JSON, and sometimes JSON of that."""
    with suppress(ValueError, TypeError, RecursionError):
        for _ in range(2):
            value = json.loads(value)
    return value
