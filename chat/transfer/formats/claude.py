"""Claude's export."""

from collections import Counter
from functools import reduce
from operator import or_

from chat.documents.uploads import Upload
from chat.transfer.formats.pieces import (
    file_names,
    is_the_users,
    moment,
    spoken_by,
    text_parts,
    text_upload,
    tool_parts,
)
from chat.transfer.tree import Conversation, LeftOut, Node
from memory.parts import Kind, Part
from memory.values import Json

_KNOWN_BLOCKS = ("text", "voice_note", "thinking", "tool_use", "tool_result", "token_budget")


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
    blocks = message.get("content") or []
    node = Node(node_id, parent, at=moment(message.get("created_at")))
    node.parts = _parts(blocks) or text_parts(message.get("text"))
    node.left_out = [LeftOut.UNKNOWN for block in blocks if block.get("type") not in _KNOWN_BLOCKS]
    attachments = message.get("attachments") or ()
    readable = [file for file in attachments if file.get("extracted_content") and is_the_users(message["sender"])]
    node.uploads = [_upload(attachment) for attachment in readable]
    # The same file may be in each of these lists.
    listed = [file_names(message.get(key), "file_name") for key in ("attachments", "files", "files_v2")]
    all_files = reduce(or_, map(Counter, listed))
    node.missing_files = list((all_files - Counter(file_names(readable, "file_name"))).elements())
    return spoken_by(message["sender"], node)


def _upload(attachment: Json) -> Upload:
    return text_upload(attachment.get("file_name") or "pasted.txt", attachment["extracted_content"])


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
