"""Rawi's own export, which docs/import-export.md describes. The file is the user's, so nothing in it is trusted."""

import re
from collections.abc import Callable

from chat import limits, wording
from chat.documents.uploads import NAME_CHARACTERS, Upload
from chat.transfer.formats.pieces import moment
from chat.transfer.tree import BadChat, Conversation, Node
from memory import parts, references, tool_calls, web
from memory.cache import Verdict
from memory.document_text import LABEL
from memory.metadata import Usage
from memory.models import UNFINISHED, Status
from memory.parts import Approval, Kind, Part
from memory.tool_calls import State
from memory.values import Json, canonical, clean, is_valid_id

VERSION = 1
MAX_SEARCH_RESULTS = 50
_CITED_ADDRESS = re.compile(r"/documents/[0-9a-f]{24}\?(?:page|passage)=\d{1,5}")


def read(item: Json, read_attachment: Callable[[str], bytes]) -> Conversation:
    if item["rawi"] != VERSION:
        raise BadChat("It was exported by a newer Rawi. Upgrade this one to import it.")
    return Conversation(
        source="rawi",
        id=item["id"],
        title=item["title"],
        nodes=[_node(message, read_attachment) for message in item["messages"]],
        current=item.get("shown"),
        created_at=moment(item["created_at"]),
        updated_at=moment(item["updated_at"]),
        pinned=bool(item.get("pinned")),
        archived=bool(item.get("archived")),
        remembered=bool(item.get("remembered", True)),
        agent=str(item.get("agent", "")),
        model=str(item.get("model", "")),
        effort=str(item.get("effort", "")),
        via=clean(item.get("via") or "")[: limits.KEY_NAME_CHARACTERS],
        instructions=clean(dict(item.get("client") or {}).get("instructions", ""))[: limits.CLIENT_CHARACTERS],
    )


def _node(message: Json, read_attachment: Callable[[str], bytes]) -> Node:
    if not re.fullmatch(r"[0-9a-f]{20}", message["key"]) or not is_valid_id(message["id"]):
        raise BadChat("A message has an id that Rawi did not write.")
    node = Node(message["key"], message["parent"], message["role"], at=moment(message["created_at"]))
    for part in canonical(message["parts"]):
        if part["type"] == Kind.FILE:
            name = str(part["filename"])[-NAME_CHARACTERS:]
            node.uploads.append(Upload(name, read_attachment(part["url"])))
        elif node.role == "assistant" or part["type"] in (Kind.TEXT, parts.COPIED_TYPE):
            node.parts.append(_part(part))
    node.parts = tool_calls.close_all(node.parts)
    status = Status(message.get("status", Status.COMPLETE))
    node.message_fields = {
        "key": message["key"],
        "client_id": message["id"],
        "status": Status.INTERRUPTED if status in UNFINISHED else status,
        "hidden": bool(message.get("hidden")),
        "forgotten": bool(message.get("forgotten")),
        "disowned": True if message.get("disowned") else None,
        "metadata": _metadata(message.get("metadata") or {}),
    }
    return node


def _part(given: Part) -> Part:
    """Build a part anew, from only the fields that Rawi writes."""
    kind = parts.kind_of(given)
    if parts.is_prose(given):
        part = parts.text_part(given["text"], kind)
        return part | {"state": parts.DONE} if "state" in given else part
    if kind is Kind.STEP_START:
        return parts.step_start()
    if kind is Kind.SOURCE and _CITED_ADDRESS.fullmatch(given["url"]) and re.fullmatch(LABEL, given["sourceId"]):
        return {
            "type": kind.value,
            "sourceId": given["sourceId"],
            "mediaType": str(given["mediaType"]),
            "title": str(given["title"]),
            "filename": str(given["filename"]),
            "url": given["url"],
        }
    if kind is Kind.WEB_SOURCE and web.is_address(given["url"]):
        return web.as_part(given["url"], given.get("title", ""))
    if given["type"] == parts.COPIED_TYPE:
        return parts.copied_mark()
    if kind is Kind.TOOL and is_valid_id(given["toolCallId"]):
        return _tool_call(given)
    raise BadChat("A message has a part that Rawi did not write.")


def _tool_call(given: Part) -> Part:
    """Take a call through its states again. One that had no result is left open, and closed with its message."""
    call = tool_calls.new(tool_calls.name_of(given), given["toolCallId"], dict(given["input"]))
    if tool_calls.is_the_providers(given):
        call = tool_calls.by_the_provider(call)
    if given.get("approval"):
        decision = _approval(given["approval"])
        call = tool_calls.decide(tool_calls.ask_approval(call, decision["id"]), decision)
    if given["state"] == State.FAILED:
        return tool_calls.fail(call, given["errorText"])
    if given["state"] != State.SUCCEEDED:
        return call
    output = given["output"]
    if given["type"] == parts.SEARCH_TYPE:
        names = ("messages", "notes") if "notes" in output else ("messages",)
        places = list(dict(output.get(references.CLOSEST_PLACES, ())).items())[:MAX_SEARCH_RESULTS]
        output = {name: [str(key) for key in output[name][:MAX_SEARCH_RESULTS]] for name in names}
        if places:
            output[references.CLOSEST_PLACES] = {key: place for key, place in places if isinstance(place, int)}
    if isinstance(output, dict) and references.PASSAGE_REFERENCE in output:  # passages get new ids here
        output = {references.PASSAGE_REFERENCE: [], references.USERS_OWN: False}
    return tool_calls.succeed(call, output)


def _approval(given: Approval) -> Approval:
    approval: Approval = {"id": str(given["id"]), "approved": bool(given.get("approved"))}
    if "reason" in given:
        approval["reason"] = str(given["reason"])
    return approval


def _metadata(given: Json) -> Json:
    checked: Json = {}
    counts = given.get("usage", {}).items()
    if usage := {name: count for name, count in counts if name in Usage.__annotations__ and _is_number(count)}:
        checked["usage"] = usage
    if _is_number(given.get("savedUsd")):
        checked["savedUsd"] = given["savedUsd"]
    if isinstance(given.get("model"), str):
        checked["model"] = clean(given["model"])[:NAME_CHARACTERS]
    if given.get("cache") in list(Verdict):
        checked["cache"] = given["cache"]
    if given.get("reason") in wording.ENDINGS:
        checked["reason"] = given["reason"]
    return checked


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e15
