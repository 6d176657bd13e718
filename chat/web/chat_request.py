"""Reads a chat request, for REST and the socket alike. Only its last message is new: the database is the history."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from chat import limits
from chat.documents.uploads import Upload, read_part
from chat.errors import Refusal, TooLarge
from chat.zones import is_time_zone
from memory.parts import MAX_NESTING, Json, clean, is_valid_id

ANCESTORS = 20
REASON_CHARACTERS = 1000


@dataclass(frozen=True)
class ChatRequest:
    chat_id: str
    message_id: str
    ancestors: list[str] = field(default_factory=list)  # the ids before it, nearest first
    texts: list[str] = field(default_factory=list)
    uploads: list[Upload] = field(default_factory=list)
    regenerate: bool = False
    edits: str = ""
    approvals: dict[str, Json] = field(default_factory=dict)
    locale: str = "en"
    time_zone: str = "UTC"


def load_json(raw: str | bytes) -> Any:
    too_deep = Refusal(f"JSON may be nested {MAX_NESTING} levels deep at most.", "too_deep")
    # Counted first, since a few megabytes of "[]," would parse into a gigabyte.
    marks: Any = (",", "[", "{") if isinstance(raw, str) else (b",", b"[", b"{")
    if len(raw) > limits.JSON_VALUES and sum(map(raw.count, marks)) > limits.JSON_VALUES:
        raise TooLarge(f"JSON may hold {limits.JSON_VALUES:,} commas and brackets at most.")
    try:
        value = json.loads(raw)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Refusal(f"This is not valid JSON: {error}.", "malformed_json") from None
    level = [value]
    for _depth in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return value
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise too_deep


def identifier(value: Any, name: str, required: bool = True) -> str:
    if value is None and not required:
        return ""
    if not isinstance(value, str) or not is_valid_id(value):
        raise Refusal(f"{name} must be 1 to 64 letters, digits, hyphens or underscores.", "invalid_id")
    return value


def parse(data: Any, options: Any) -> ChatRequest:
    """`options` holds locale and timeZone: the request itself over HTTP, and its `body` on the socket."""
    if not isinstance(data, dict):
        raise Refusal("The request must be a JSON object.")
    messages = data.get("messages")
    if not isinstance(messages, list) or not messages or not all(isinstance(m, dict) for m in messages):
        raise Refusal("messages must be a list of at least one message.")
    trigger = data.get("trigger", "submit-message")
    if trigger not in ("submit-message", "regenerate-message"):
        raise Refusal("trigger must be submit-message or regenerate-message.")
    chat_id, named = identifier(data.get("id"), "id", False), identifier(data.get("messageId"), "messageId", False)
    last = messages[-1]
    if trigger == "submit-message":
        # An approval may be for an earlier message, which messageId then names.
        answered = next((m for m in reversed(messages) if named and m.get("id") == named), last)
        if answered.get("role") == "assistant" and (approvals := _approvals(_parts(answered))):
            return ChatRequest(chat_id, identifier(answered.get("id"), "The message's id"), approvals=approvals)
    if last.get("role") != "user":
        raise Refusal("The last message must be the user's. Rawi takes no other message from a client.", "not_user")
    texts, uploads = _content(_parts(last))
    earlier = (m.get("id") for m in reversed(messages[-1 - ANCESTORS : -1]))
    return ChatRequest(
        chat_id,
        identifier(last.get("id"), "The message's id"),
        [name for name in earlier if isinstance(name, str) and is_valid_id(name)],
        texts,
        uploads,
        regenerate=trigger == "regenerate-message",
        edits=named if trigger == "submit-message" else "",
        locale=_locale(options.get("locale")),
        time_zone=_time_zone(options.get("timeZone")),
    )


def _parts(message: Json) -> list[Json]:
    parts = message.get("parts")
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise Refusal("A message's parts must be a list of objects.")
    return parts


def _content(parts: list[Json]) -> tuple[list[str], list[Upload]]:
    if any(part.get("type") not in ("text", "file") for part in parts):
        raise Refusal("A user's message may hold only text and file parts.", "unsupported_part")
    typed = [part.get("text") for part in parts if part["type"] == "text"]
    if not all(isinstance(text, str) for text in typed):
        raise Refusal("A text part's text must be a string.")
    if sum(len(str(text)) for text in typed) > limits.MESSAGE_CHARACTERS or len(typed) > 100:
        sentence = _("This message is too long. The limit is %(limit)s characters.")
        raise Refusal(sentence % {"limit": f"{limits.MESSAGE_CHARACTERS:,}"}, "message_too_long")
    files = [part for part in parts if part["type"] == "file"]
    if len(files) > limits.FILES:
        raise Refusal(_("A message may have %(limit)s files at most.") % {"limit": limits.FILES}, "too_many_files")
    texts = [text for text in (clean(str(text)) for text in typed) if text.strip()]
    if not texts and not files:
        raise Refusal(_("The message is blank."), "blank_message")
    return texts, [read_part(part) for part in files]


def _approvals(parts: list[Json]) -> dict[str, Json]:
    """Only the decisions. The arguments are those that Rawi stored."""
    decisions = {}
    for approval in (part.get("approval") for part in parts if part.get("state") == "approval-responded"):
        if not isinstance(approval, dict) or not isinstance(approval.get("approved"), bool):
            raise Refusal("An approval needs its id, and approved as true or false.")
        reason = approval.get("reason")
        why = {"reason": clean(reason)[:REASON_CHARACTERS]} if isinstance(reason, str) else {}
        decisions[identifier(approval.get("id"), "An approval's id")] = {"approved": approval["approved"], **why}
    return decisions


def _locale(value: Any) -> str:
    if value is None:
        return str(settings.LANGUAGE_CODE)
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z]{2,8}([-_][A-Za-z0-9]{1,8}){0,5}", value):
        raise Refusal("locale must be a language tag, such as en or ar-JO.")
    return value


def _time_zone(value: Any) -> str:
    if value is None:
        return "UTC"
    if not isinstance(value, str) or not is_time_zone(value):
        raise Refusal("timeZone must be an IANA time zone, such as Asia/Amman.")
    return value
