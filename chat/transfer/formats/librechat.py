"""LibreChat's export."""

import json
import re
from contextlib import suppress
from typing import Any

from chat.transfer.formats.pieces import file_names, moment, text_parts, tool_parts
from chat.transfer.tree import Conversation, LeftOut, Node
from memory.parts import Kind, Part
from memory.values import Json

_KNOWN_BLOCKS = ("text", "think", "tool_call")
_CITATION = re.compile(r"(?:\ue202|\\ue202)turn\d++[a-z]++\d++|[\ue200-\ue206]")


def read(item: Json) -> Conversation:
    return Conversation(
        source="librechat",
        id=item["conversationId"] or "",
        title=item.get("title"),
        nodes=_nodes(item.get("messagesTree") or item["messages"]),
        created_at=moment(item.get("createdAt")),
        updated_at=moment(item.get("updatedAt")),
        archived=bool(item.get("isArchived")),
    )


def _nodes(messages: list[Json]) -> list[Node]:
    """Read a flat list, or a tree in which each message holds its children. It may be too deep for recursion."""
    nodes: list[Node] = []
    stack: list[tuple[Json, str | None]] = [(message, None) for message in reversed(messages)]
    while stack:
        message, holder = stack.pop()
        node_id = message.get("messageId") or str(len(nodes))
        previous = nodes[-1].id if nodes else None
        parent = holder or message.get("parentMessageId", previous)
        role = "user" if message.get("isCreatedByUser") else "assistant"
        content = _parts(message.get("content") or []) or _text_parts(message.get("text"))
        node = Node(node_id, parent, role, content, moment(message.get("createdAt")))
        node.missing_files = file_names(message.get("files"), "filename")
        node.missing_files += filter(None, file_names(message.get("attachments"), "filename"))  # made by a tool
        blocks = filter(None, message.get("content") or ())
        node.left_out = [LeftOut.UNKNOWN for block in blocks if block.get("type") not in _KNOWN_BLOCKS]
        nodes.append(node)
        stack += [(child, node_id) for child in reversed(message.get("children") or ())]
    return nodes


def _parts(content: list[Json | None]) -> list[Part]:
    parts = []
    for block in filter(None, content):
        match block.get("type"):
            case "text":
                parts += _text_parts(block.get("text"))
            case "think":
                parts += _text_parts(block.get("think"), Kind.REASONING)
            case "tool_call":
                call = block["tool_call"]
                arguments = call.get("args")
                with suppress(ValueError, TypeError, RecursionError):
                    arguments = json.loads(arguments)
                parts += tool_parts(call.get("id"), call.get("name"), arguments, call.get("output"))
    return parts


def _text_parts(given: Any, kind: Kind = Kind.TEXT) -> list[Part]:
    text = given.get("value") if isinstance(given, dict) else given
    return text_parts(_CITATION.sub("", text), kind) if isinstance(text, str) else []
