"""Makes roles, times and parts from whatever an export holds in their place. Every format uses these."""

from datetime import UTC, datetime
from typing import Any

from django.utils.translation import gettext as _

from chat import limits
from chat.documents.uploads import NAME_CHARACTERS, Upload
from chat.transfer.tree import BadChat, LeftOut, Node
from memory import parts, tool_calls
from memory.parts import Kind, Part
from memory.values import canonical, clean, is_valid_id

MAX_SECONDS = 1e11  # a larger number is in milliseconds, or finer

_ROLES = {"user": "user", "human": "user"} | dict.fromkeys(("assistant", "ai", "bot", "model"), "assistant")
_ROLES_LEFT_OUT = {
    "system": LeftOut.INSTRUCTIONS,
    "developer": LeftOut.INSTRUCTIONS,
    "tool": LeftOut.TOOL,
    "function": LeftOut.TOOL,
}


def is_the_users(role: Any) -> bool:
    return _ROLES.get(str(role).strip().lower()) == "user"


def spoken_by(role: Any, node: Node) -> Node:
    """Give a node its role, however that is spelt. An unknown speaker's words become a reply that names them."""
    name = str(role or "").strip().lower()
    if name in _ROLES:
        node.role = _ROLES[name]
    elif name in _ROLES_LEFT_OUT:
        has_content = node.parts or node.missing_files or node.left_out
        return Node(node.id, node.parent, at=node.at, left_out=[_ROLES_LEFT_OUT[name]] if has_content else [])
    elif node.parts:
        node.role = "assistant"
        node.parts = text_parts(f"[Written by {name[:40] or 'an unnamed speaker'}]") + node.parts
        node.is_extra = True
    return node


def file_names(files: Any, key: str) -> list[str]:
    """Name the files that a message refers to."""
    return [str(file.get(key) or "") if isinstance(file, dict) else "" for file in files or ()]


def text_upload(name: str, text: str) -> Upload:
    """Make a file of the text that another app took from one."""
    return Upload(clean(name[-NAME_CHARACTERS:]), clean(text).encode())


def check_length(characters: int) -> None:
    if characters > limits.IMPORTED_MESSAGE_CHARACTERS:
        sentence = _("It has a message of more than %(limit)s characters.")
        raise BadChat(sentence % {"limit": f"{limits.IMPORTED_MESSAGE_CHARACTERS:,}"})


def moment(value: Any) -> datetime | None:
    """Read a time from ISO 8601, or from seconds or a finer unit since 1970."""
    try:
        if isinstance(value, str):
            found = datetime.fromisoformat(value)
            found = found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
            return found if found.year >= 1970 else None
        while MAX_SECONDS < value < 1e20:
            value /= 1000
        return datetime.fromtimestamp(value, UTC) if value > 0 else None
    except (ValueError, TypeError, OverflowError, OSError):
        return None


def text_parts(text: Any, kind: Kind = Kind.TEXT) -> list[Part]:
    """Return one part, or none if this is blank or no text."""
    if not isinstance(text, str):
        return []
    check_length(len(text))
    part = parts.text_part(text, kind)
    return [part] if part["text"].strip() else []


def tool_parts(call_id: Any, name: Any, arguments: Any, output: Any, failed: bool = False) -> list[Part]:
    """Return a finished tool call, and the start of the step that follows it."""
    if not isinstance(call_id, str) or not is_valid_id(call_id):
        call_id = "imported"
    name = clean(str(name or "tool"))[:100]
    if parts.TOOL_TYPE_PREFIX + name == parts.SEARCH_TYPE:  # its output would be read as references to messages
        name += "_imported"
    if not isinstance(arguments, dict):
        arguments = {"input": arguments} if arguments else {}
    call = tool_calls.new(name, call_id, canonical(arguments))
    call = tool_calls.fail(call, str(output)) if failed else tool_calls.succeed(call, canonical(output or ""))
    return [call, parts.step_start()]
