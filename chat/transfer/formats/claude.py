from chat.documents.uploads import Upload
from chat.transfer.tree import Conversation, Node, called, moment, said
from memory.parts import Json, Part, clean

_ROLES = {"human": "user", "assistant": "assistant"}


def read(item: Json) -> Conversation:
    nodes: list[Node] = []
    for number, message in enumerate(item["chat_messages"]):
        parent = message.get("parent_message_uuid") or (nodes[-1].id if nodes else None)  # older exports are flat
        node = Node(message.get("uuid") or str(number), parent, _ROLES.get(message["sender"], ""))
        node.parts = _parts(message.get("content") or []) or said(message.get("text"))
        if node.role == "user" and message.get("files") and not message.get("attachments"):
            node.parts += said("[A file, which was not imported]")
        node.at = moment(message.get("created_at"))
        node.uploads = [
            Upload(clean(file.get("file_name") or "pasted.txt")[-255:], clean(file["extracted_content"]).encode())
            for file in message.get("attachments") or ()
            if file.get("extracted_content")
        ]
        nodes.append(node)
    return Conversation(
        "claude",
        item.get("uuid") or "",
        item.get("name"),
        nodes,
        item.get("current_leaf_message_uuid"),
        moment(item.get("created_at")),
        moment(item.get("updated_at")),
        pinned=bool(item.get("is_starred")),
    )


def _parts(blocks: list[Json]) -> list[Part]:
    parts, results = [], iter([block for block in blocks if block.get("type") == "tool_result"])
    for block in blocks:
        match block.get("type"):
            case "text" | "voice_note":
                parts += said(block.get("text"))
            case "thinking":
                parts += said(block.get("thinking"), "reasoning")
            case "tool_use":  # many have no id, but results come in the order of their calls
                result = next(results, {})
                output = result.get("content")
                if isinstance(output, list):
                    output = "\n".join(piece.get("text") or piece.get("title") or "" for piece in output)
                parts += called(
                    block.get("id"), block.get("name"), block.get("input"), output, result.get("is_error", False)
                )
    return parts
