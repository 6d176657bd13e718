import json
from contextlib import suppress
from typing import Any

from chat.transfer.tree import Conversation, Node, called, moment, said
from memory.parts import Json, Part


def read(item: Json) -> Conversation:
    nodes: list[Node] = []
    listed = item["messagesTree"] if item.get("messagesTree") else item["messages"]
    waiting: list[tuple[Json, str | None]] = [(message, None) for message in reversed(listed)]
    while waiting:
        message, holder = waiting.pop()
        key, role = (
            message.get("messageId") or str(len(nodes)),
            "user" if message.get("isCreatedByUser") else "assistant",
        )
        parent = holder or message.get("parentMessageId", nodes[-1].id if nodes else None)
        content = _parts(message.get("content") or []) or said(message.get("text"))
        nodes.append(Node(key, parent, role, content, moment(message.get("createdAt"))))
        waiting += [(child, key) for child in reversed(message.get("children") or ())]
    return Conversation(
        "librechat",
        item["conversationId"] or "",
        item.get("title"),
        nodes,
        created_at=moment(item.get("createdAt")),
        updated_at=moment(item.get("updatedAt")),
        archived=bool(item.get("isArchived")),
    )


def _parts(content: list[Json | None]) -> list[Part]:
    parts = []
    for block in filter(None, content):
        match block.get("type"):
            case "text":
                parts += said(_value(block.get("text")))
            case "think":
                parts += said(_value(block.get("think")), "reasoning")
            case "tool_call":
                call = block["tool_call"]
                arguments = call.get("args")
                with suppress(ValueError, TypeError, RecursionError):
                    arguments = json.loads(arguments)
                parts += called(call.get("id"), call.get("name"), arguments, call.get("output"))
    return parts


def _value(text: Any) -> Any:
    return text.get("value") if isinstance(text, dict) else text
