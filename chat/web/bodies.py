"""Reads JSON from a client, within the limits of size and nesting."""

import io
import json
from typing import Any

from django.http import HttpRequest

from chat import limits
from chat.errors import Refusal, TooLarge
from memory.values import MAX_NESTING


def load_json(raw: str | bytes) -> Any:
    # Counted first, since a few megabytes of "[]," would parse into a gigabyte.
    if len(raw) > limits.JSON_VALUES and _count_values(raw) > limits.JSON_VALUES:
        raise TooLarge(f"JSON may hold {limits.JSON_VALUES:,} commas and brackets at most.")
    too_deep = Refusal(f"JSON may be nested {MAX_NESTING} levels deep at most.", "too_deep")
    try:
        value = json.loads(raw)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Refusal(f"This is not valid JSON: {error}.", "malformed_json") from None
    if _is_too_deep(value):
        raise too_deep
    return value


def _count_values(raw: str | bytes) -> int:
    if isinstance(raw, str):
        return sum(raw.count(mark) for mark in (",", "[", "{"))
    return sum(raw.count(mark) for mark in (b",", b"[", b"{"))


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _depth in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    return True


def let_go(request: HttpRequest) -> None:
    """Free a body that has been dealt with, and its place in config.waiting's line, while the reply goes on."""
    vars(request).update(_body=b"", _stream=io.BytesIO())
    if end_turn := getattr(request, "scope", {}).get("end_turn"):
        end_turn()
