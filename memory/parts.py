"""AI SDK `UIMessage` parts as plain values. A part is never changed in place, so lists of them are cheap to share."""

import json
import math
import re
from typing import Any

Json = dict[str, Any]
Part = Json

MAX_NESTING = 64
SEARCH_PART = "tool-search_memory"
UNANSWERED = ("input-available", "approval-requested", "approval-responded")
_REPLAY_KEYS = ("providerMetadata", "callProviderMetadata")


def clean(text: str) -> str:
    """Drop NUL and replace lone surrogates, which PostgreSQL and UTF-8 cannot hold."""
    if not text.isascii():
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text.replace("\0", "")


def canonical(value: Any, depth: int = 0) -> Any:
    """The same JSON, in a form that `jsonb` gives back unchanged once its keys are sorted."""
    if depth > MAX_NESTING:
        raise ValueError(f"JSON is nested more than {MAX_NESTING} levels deep")
    match value:
        case str():
            return clean(value)
        case float() if not math.isfinite(value):
            return str(value)
        case float() if value.is_integer():
            return int(value)
        case dict():
            items = {clean(str(key)): canonical(item, depth + 1) for key, item in value.items()}
            return dict(sorted(items.items()))
        case list() | tuple():
            return [canonical(item, depth + 1) for item in value]
    return value


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def text_part(text: str, kind: str = "text") -> Part:
    return {"type": kind, "text": clean(text)}


def text_of(parts: list[Part]) -> str:
    return "\n\n".join(part["text"] for part in parts if part["type"] == "text")


def is_tool(part: Part) -> bool:
    return "toolCallId" in part


def tool_name(part: Part) -> str:
    return str(part["type"]).removeprefix("tool-")


def is_valid_id(text: str) -> bool:
    return re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text) is not None


def replay_data(part: Part) -> Json:
    """What the provider needs back with this part: `data`, the `origin` that made it, and the `prefix` it signed."""
    holder = part.get("providerMetadata") or part.get("callProviderMetadata") or {}
    return holder.get("rawi") or {}


def with_replay_data(part: Part, data: Json) -> Part:
    return part | {_REPLAY_KEYS[is_tool(part)]: {"rawi": data}}


def without_replay_data(part: Part) -> Part:
    return {key: value for key, value in part.items() if key not in _REPLAY_KEYS}


def is_visible(part: Part) -> bool:
    """False for reasoning that is only a signature."""
    return part.get("text") != ""


def public(parts: list[Part]) -> list[Part]:
    return [without_replay_data(part) for part in parts if is_visible(part)]


def with_output(part: Part, output: Any) -> Part:
    return part | {"state": "output-available", "output": output}


def with_error(part: Part, reason: str) -> Part:
    return part | {"state": "output-error", "errorText": clean(reason)}


def denied(part: Part) -> Part:
    return part | {"state": "output-denied", "approval": part["approval"] | {"approved": False}}


def closed(parts: list[Part], reason: str = "The call was cancelled before it gave a result.") -> list[Part]:
    """End whatever is open, since providers refuse a call that has no result."""

    def close(part: Part) -> Part:
        if part.get("state") == "streaming":
            return part | {"state": "done"}
        if part.get("state") not in UNANSWERED:
            return part
        if "approval" in part and not part["approval"].get("approved"):
            return denied(part)
        return with_error(part, reason)

    return [close(part) for part in parts]
