"""Rawi's own export, which docs/import-export.md describes. The file is the user's, so nothing in it is trusted."""

import re
from collections.abc import Callable

from chat import wording
from chat.documents.uploads import Upload
from chat.transfer.tree import BadChat, Conversation, Node, moment
from memory import parts as p
from memory.cache import Verdict
from memory.models import Status
from memory.models.chats import UNFINISHED
from memory.parts import Json, Part

VERSION = 1
_USAGE = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens", "costUsd")


def read(item: Json, read_file: Callable[[str], bytes]) -> Conversation:
    if item["rawi"] != VERSION:
        raise BadChat("It was exported by a newer Rawi. Upgrade this one to import it.")
    return Conversation(
        "rawi",
        item["id"],
        item["title"],
        [_node(message, read_file) for message in item["messages"]],
        item.get("shown"),
        moment(item["created_at"]),
        moment(item["updated_at"]),
        pinned=bool(item.get("pinned")),
        archived=bool(item.get("archived")),
        remembered=bool(item.get("remembered", True)),
    )


def _node(message: Json, read_file: Callable[[str], bytes]) -> Node:
    if not re.fullmatch(r"[0-9a-f]{20}", message["key"]) or not p.is_valid_id(message["id"]):
        raise BadChat("A message has an id that Rawi did not write.")
    node = Node(message["key"], message["parent"], message["role"], at=moment(message["created_at"]))
    for part in p.canonical(message["parts"]):
        if part["type"] == "file":
            node.uploads.append(Upload(str(part["filename"])[-255:], read_file(part["url"])))
        elif node.role == "assistant" or part["type"] == "text":
            node.parts.append(_part(part))
    node.parts = p.closed(node.parts)
    status = Status(message.get("status", Status.COMPLETE))
    node.kept = {
        "key": message["key"],
        "client_id": message["id"],
        "status": Status.INTERRUPTED if status in UNFINISHED else status,
        "hidden": bool(message.get("hidden")),
        "forgotten": bool(message.get("forgotten")),
        "metadata": _metadata(message.get("metadata") or {}),
    }
    return node


def _part(part: Part) -> Part:
    if part["type"] in ("text", "reasoning"):
        return p.text_part(part["text"], part["type"]) | ({"state": "done"} if "state" in part else {})
    if part["type"] == "step-start":
        return {"type": "step-start"}
    if not part["type"].startswith("tool-") or not p.is_valid_id(part["toolCallId"]):
        raise BadChat("A message has a part that Rawi did not write.")
    call = {
        "type": part["type"],
        "toolCallId": part["toolCallId"],
        "input": dict(part["input"]),
        "providerExecuted": True,
    }
    if approval := part.get("approval"):
        reason = {"reason": str(approval["reason"])} if "reason" in approval else {}
        call["approval"] = {"id": str(approval["id"]), "approved": bool(approval.get("approved")), **reason}
    if part["state"] == "output-error":
        return p.with_error(call, part["errorText"])
    if part["state"] != "output-available":
        return call | {"state": "input-available"}  # which is then closed, as denied or cancelled
    output = part["output"]
    if part["type"] == p.SEARCH_PART:
        output = {"messages": [str(key) for key in output["messages"][:50]]}
    return p.with_output(call, output)


def _metadata(given: Json) -> Json:
    def is_number(value: object) -> bool:
        return isinstance(value, int | float) and abs(value) < 1e15

    usage = {name: count for name, count in given.get("usage", {}).items() if name in _USAGE and is_number(count)}
    checked = {
        "usage": usage,
        "savedUsd": given["savedUsd"] if is_number(given.get("savedUsd")) else None,
        "cache": given["cache"] if given.get("cache") in list(Verdict) else None,
        "reason": given["reason"] if given.get("reason") in wording.ENDINGS else None,
    }
    return {name: value for name, value in checked.items() if value not in (None, {})}
