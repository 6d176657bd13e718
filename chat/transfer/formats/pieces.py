"""Makes times and parts from whatever an export holds in their place. Every format uses these."""

from datetime import UTC, datetime
from typing import Any

from memory import parts, tool_calls
from memory.parts import Kind, Part
from memory.values import canonical, clean, is_valid_id

MAX_SECONDS = 1e11  # a larger number is in milliseconds, or finer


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
