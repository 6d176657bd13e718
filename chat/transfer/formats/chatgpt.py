"""ChatGPT's export."""

from chat.transfer.formats import chatgpt_markup
from chat.transfer.formats.pieces import check_length, file_names, is_the_users, moment, spoken_by, text_parts
from chat.transfer.tree import Conversation, LeftOut, Node
from memory.parts import Kind
from memory.values import Json

_SAYS_NOTHING = (None, "reasoning_recap", "model_editable_context")  # the recap is "Thought for 5 seconds"


def read(item: Json) -> Conversation:
    canvas = chatgpt_markup.Canvas()
    return Conversation(
        source="chatgpt",
        id=item.get("conversation_id") or item.get("id") or "",
        title=item.get("title"),
        nodes=[_node(key, entry, canvas) for key, entry in item["mapping"].items()],
        current=item.get("current_node"),
        created_at=moment(item.get("create_time")),
        updated_at=moment(item.get("update_time")),
        pinned=bool(item.get("is_starred") or item.get("pinned_time")),
        archived=bool(item.get("is_archived")),
        remembered=not item.get("is_do_not_remember"),
        joins_replies=True,
    )


def _node(key: str, entry: Json, canvas: chatgpt_markup.Canvas) -> Node:
    node = Node(key, entry.get("parent"))
    message = entry.get("message")
    if not message:
        return node
    content = message.get("content") or {}
    metadata = message.get("metadata") or {}
    recipient = message.get("recipient") or "all"
    if metadata.get("is_visually_hidden_from_conversation"):
        if content.get("content_type") == "user_editable_context" or _text(content):
            node.left_out.append(LeftOut.INSTRUCTIONS)
        return node
    if recipient in chatgpt_markup.CANVAS_TOOLS:
        node.parts = text_parts(canvas.written_by(_text(content)))
        node.is_extra = True
    elif recipient != "all":
        node.left_out.append(LeftOut.TOOL)
        return node
    else:
        _add_content(node, content, is_users=is_the_users(message["author"]["role"]))
        documents = [file for file in metadata.get("attachments") or () if "image/" not in str(file.get("mime_type"))]
        node.missing_files = file_names(documents, "name")
    node.at = moment(message.get("create_time"))
    return spoken_by(message["author"]["role"], node)


def _add_content(node: Node, content: Json, is_users: bool) -> None:
    match content.get("content_type"):
        case "text" | "multimodal_text":
            text = _text(content)
            node.parts = text_parts(text if is_users else chatgpt_markup.as_markdown(text))
            node.left_out = [LeftOut.FILE for piece in content.get("parts") or () if _is_a_file(piece)]
        case "thoughts":
            thoughts = (thought.get("content") or thought.get("summary") for thought in content.get("thoughts") or ())
            node.parts = text_parts(chatgpt_markup.as_markdown("\n\n".join(filter(None, thoughts))), Kind.REASONING)
        case "code":
            code = content.get("text")
            node.parts = text_parts(chatgpt_markup.fenced(code, content.get("language") or "") if code else "")
        case "user_editable_context":
            node.left_out.append(LeftOut.INSTRUCTIONS)
        case kind if kind not in _SAYS_NOTHING:
            node.left_out.append(LeftOut.UNKNOWN)


def _text(content: Json) -> str:
    pieces = [_piece(piece) for piece in content.get("parts") or [content.get("text")]]
    check_length(sum(map(len, pieces)))
    return "\n\n".join(filter(None, pieces))


def _piece(piece: str | Json | None) -> str:
    if not isinstance(piece, dict):
        return piece or ""
    if piece.get("content_type") == "image_asset_pointer":
        return "[An image, which was not imported]"
    return piece.get("text") or ""


def _is_a_file(piece: str | Json | None) -> bool:
    return isinstance(piece, dict) and "asset_pointer" in str(piece.get("content_type"))
