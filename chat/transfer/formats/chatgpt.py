"""ChatGPT's export."""

import re

from chat.transfer.formats.pieces import moment, text_parts
from chat.transfer.tree import Conversation, Node
from memory.parts import Kind, Part
from memory.values import Json

# Markers that only ChatGPT's own page can show.
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|【[^【】†]*†[^【】]*】|[\ue202-\ue206]")


def read(item: Json) -> Conversation:
    return Conversation(
        source="chatgpt",
        id=item.get("conversation_id") or item.get("id") or "",
        title=item.get("title"),
        nodes=[_node(key, node) for key, node in item["mapping"].items()],
        current=item.get("current_node"),
        created_at=moment(item.get("create_time")),
        updated_at=moment(item.get("update_time")),
        pinned=bool(item.get("is_starred") or item.get("pinned_time")),
        archived=bool(item.get("is_archived")),
        remembered=not item.get("is_do_not_remember"),
        joins_replies=True,
    )


def _node(key: str, node: Json) -> Node:
    message = node.get("message") or {}
    hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    is_for_a_tool = (message.get("recipient") or "all") != "all"
    if not message or hidden or is_for_a_tool:
        return Node(key, node.get("parent"))
    role = message["author"]["role"]
    content = _parts(message.get("content") or {}, role)
    return Node(key, node.get("parent"), role, content, moment(message.get("create_time")))


def _parts(content: Json, role: str) -> list[Part]:
    match content.get("content_type"):
        case "text" | "multimodal_text":
            text = "\n\n".join(filter(None, map(_piece, content.get("parts") or ())))
            return text_parts(_CITATION.sub("", text) if role == "assistant" else text)
        case "thoughts":
            thoughts = (thought.get("content") or thought.get("summary") for thought in content.get("thoughts") or ())
            return text_parts("\n\n".join(filter(None, thoughts)), Kind.REASONING)
        case "code" if content.get("text"):
            return text_parts(f"```{content.get('language') or ''}\n{content['text']}\n```")
    return []


def _piece(piece: str | Json | None) -> str:
    if not isinstance(piece, dict):
        return piece or ""
    if piece.get("content_type") == "image_asset_pointer":
        return "[An image, which was not imported]"
    return piece.get("text", "")
