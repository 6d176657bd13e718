"""Claude's export."""

from chat.documents.uploads import NAME_CHARACTERS, Upload
from chat.transfer.formats.pieces import moment, text_parts, tool_parts
from chat.transfer.tree import Conversation, Node
from memory.parts import Kind, Part
from memory.values import Json, clean

_ROLES = {"human": "user", "assistant": "assistant"}


def read(item: Json) -> Conversation:
    nodes: list[Node] = []
    for number, message in enumerate(item["chat_messages"]):
        previous = nodes[-1].id if nodes else None
        node_id = message.get("uuid") or str(number)
        parent = message.get("parent_message_uuid") or previous  # older exports are flat
        nodes.append(_node(node_id, parent, message))
    return Conversation(
        source="claude",
        id=item.get("uuid") or "",
        title=item.get("name"),
        nodes=nodes,
        current=item.get("current_leaf_message_uuid"),
        created_at=moment(item.get("created_at")),
        updated_at=moment(item.get("updated_at")),
        pinned=bool(item.get("is_starred")),
    )


def _node(node_id: str, parent: str | None, message: Json) -> Node:
    role = _ROLES.get(message["sender"], "")
    content = _parts(message.get("content") or []) or text_parts(message.get("text"))
    attachments = message.get("attachments") or ()
    if role == "user" and message.get("files") and not attachments:
        content += text_parts("[A file, which was not imported]")
    uploads = [_upload(attachment) for attachment in attachments if attachment.get("extracted_content")]
    return Node(node_id, parent, role, content, moment(message.get("created_at")), uploads)


def _upload(attachment: Json) -> Upload:
    name = clean(attachment.get("file_name") or "pasted.txt")
    return Upload(name[-NAME_CHARACTERS:], clean(attachment["extracted_content"]).encode())


def _parts(blocks: list[Json]) -> list[Part]:
    # Many calls have no id, but results come in the order of their calls.
    results = iter([block for block in blocks if block.get("type") == "tool_result"])
    parts = []
    for block in blocks:
        match block.get("type"):
            case "text" | "voice_note":
                parts += text_parts(block.get("text"))
            case "thinking":
                parts += text_parts(block.get("thinking"), Kind.REASONING)
            case "tool_use":
                parts += _tool_use(block, next(results, {}))
    return parts


def _tool_use(call: Json, result: Json) -> list[Part]:
    output = result.get("content")
    if isinstance(output, list):
        output = "\n".join(piece.get("text") or piece.get("title") or "" for piece in output)
    return tool_parts(call.get("id"), call.get("name"), call.get("input"), output, result.get("is_error", False))
