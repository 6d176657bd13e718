"""Has a request wait in its line before Django sees it, since Django gives each a thread and reads its body at once."""

import json
import re
from typing import Any

from chat.errors import Refusal
from chat.runtime import lines
from chat.runtime.lines import Line

_WITH_A_PASSWORD = re.compile(
    r"/(api/v1/(token|users)|admin/login/|(setup|welcome|join)/.*"
    r"|accounts/(login|signup|reauthenticate|password/(change|set|reset/key/.*))/)"
)
_WITH_FILES = re.compile(r"/v1/chat/completions|/api/v1/agents/.*/chat|.*/documents/?")


def line_for(scope: dict[str, Any]) -> Line | None:
    if scope["method"] != "POST":
        return None
    if _WITH_A_PASSWORD.fullmatch(scope["path"]):
        return lines.PASSWORDS
    return lines.FILES if scope.get("has_large_body") and _WITH_FILES.fullmatch(scope["path"]) else None


async def in_turn(line: Line, application: Any, scope: dict[str, Any], receive: Any, send: Any) -> None:
    """The turn ends when the answer begins, or when the view calls the scope's `end_turn`."""
    headers = dict(scope["headers"])
    whose = (headers.get(b"authorization") or headers.get(b"cookie")) if line is lines.FILES else None

    async def send_and_leave(message: dict[str, Any]) -> None:
        end_turn()
        await send(message)

    try:
        async with line.turn(whose) as end_turn:
            await application(scope | {"end_turn": end_turn}, receive, send_and_leave)
    except Refusal as refusal:
        await _refuse(refusal, scope["path"].startswith(("/api/", "/v1/")), send)


async def _refuse(refusal: Refusal, as_json: bool, send: Any) -> None:
    kind = b"application/json" if as_json else b"text/plain; charset=utf-8"
    headers = [(b"content-type", kind), (b"retry-after", str(refusal.retry_after).encode())]
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    body = json.dumps(refusal.as_json()) if as_json else str(refusal)
    await send({"type": "http.response.body", "body": body.encode()})
