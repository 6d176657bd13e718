"""LibreChat's export."""

import json
from contextlib import suppress
from typing import Any

from chat.transfer.formats.pieces import file_names, moment, text_parts, tool_parts
from chat.transfer.tree import Conversation, LeftOut, Node
from memory.parts import Kind, Part
from memory.values import Json

_KNOWN_BLOCKS = ("text", "think", "tool_call")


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
        content = _parts(message.get("content") or []) or text_parts(message.get("text"))
        node = Node(node_id, parent, role, content, moment(message.get("createdAt")))
        node.missing_files = file_names(message.get("files"), "filename")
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
                parts += text_parts(_value(block.get("text")))
            case "think":
                parts += text_parts(_value(block.get("think")), Kind.REASONING)
            case "tool_call":
                call = block["tool_call"]
                arguments = call.get("args")
                with suppress(ValueError, TypeError, RecursionError):
                    arguments = json.loads(arguments)
                parts += tool_parts(call.get("id"), call.get("name"), arguments, call.get("output"))
    return parts


def _value(text: Any) -> Any:
    return text.get("value") if isinstance(text, dict) else text
