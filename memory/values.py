"""Text and JSON in a form that both databases store, and give back, unchanged."""

import json
import math
import re
from typing import Any

Json = dict[str, Any]

MAX_NESTING = 64
ID_PATTERN = r"[A-Za-z0-9_-]{1,64}"


def clean(text: str) -> str:
    """Drop NUL and replace lone surrogates, which PostgreSQL and UTF-8 cannot hold."""
    if not text.isascii():
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text.replace("\0", "")


def canonical(value: Any, depth: int = 0) -> Any:
    """Return the same JSON, in a form that `jsonb` gives back unchanged once its keys are sorted."""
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
    """Write JSON that is the same bytes for the same value."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def is_valid_id(text: str) -> bool:
    """Say whether this may name a chat, a message, a tool call or an approval."""
    return re.fullmatch(ID_PATTERN, text) is not None
