import re

from chat.transfer.tree import Conversation, Node, moment, said
from memory.parts import Json, Part

_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|【[^【】†]*†[^【】]*】|[\ue202-\ue206]")


def read(item: Json) -> Conversation:
    return Conversation(
        "chatgpt",
        item.get("conversation_id") or item.get("id") or "",
        item.get("title"),
        [_node(key, node) for key, node in item["mapping"].items()],
        item.get("current_node"),
        moment(item.get("create_time")),
        moment(item.get("update_time")),
        pinned=bool(item.get("is_starred") or item.get("pinned_time")),
        archived=bool(item.get("is_archived")),
        remembered=not item.get("is_do_not_remember"),
        joins_replies=True,
    )


def _node(key: str, node: Json) -> Node:
    message = node.get("message") or {}
    hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    if not message or hidden or (message.get("recipient") or "all") != "all":
        return Node(key, node.get("parent"))
    role, at = message["author"]["role"], moment(message.get("create_time"))
    return Node(key, node.get("parent"), role, _parts(message.get("content") or {}, role), at)


def _parts(content: Json, role: str) -> list[Part]:
    match content.get("content_type"):
        case "text" | "multimodal_text":
            text = "\n\n".join(filter(None, map(_piece, content.get("parts") or ())))
            return said(_CITATION.sub("", text) if role == "assistant" else text)
        case "thoughts":
            thoughts = (thought.get("content") or thought.get("summary") for thought in content.get("thoughts") or ())
            return said("\n\n".join(filter(None, thoughts)), "reasoning")
        case "code" if content.get("text"):
            return said(f"```{content.get('language') or ''}\n{content['text']}\n```")
    return []


def _piece(piece: str | Json | None) -> str:
    if not isinstance(piece, dict):
        return piece or ""
    return (
        "[An image, which was not imported]"
        if piece.get("content_type") == "image_asset_pointer"
        else piece.get("text", "")
    )
