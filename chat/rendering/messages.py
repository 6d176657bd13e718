"""A stored message as HTML. The page, the end of a stream and the staff's transcript share these templates."""

import json
from dataclasses import dataclass

from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from chat import wording
from chat.rendering import markdown
from chat.rendering.direction import direction
from memory import parts
from memory.models import Message, Status
from memory.parts import Json, Part


@dataclass(frozen=True)
class Branch:
    number: int
    count: int
    previous: str
    next: str


def part_html(index: int, part: Part, with_text: bool = True) -> SafeString:
    """Without text, it is the shell that streamed blocks go into."""
    context: Json = {"index": index, "part": part}
    if parts.is_tool(part):
        output = part.get("output")
        context |= {"name": parts.tool_name(part), "arguments": _pretty(part["input"]), "output": _pretty(output)}
        if part["type"] == parts.SEARCH_PART and isinstance(output, dict):
            context["found"] = output.get("results")
    elif "text" in part:
        context["html"] = mark_safe(markdown.render(part["text"]) if with_text else "")
        if part["type"] == "text":
            return mark_safe(f'<div class="prose blocks" data-part="{index:d}">{context["html"]}</div>')
    return mark_safe(render_to_string("chat/part.html", context).strip())


def is_drawn(part: Part) -> bool:
    return part["type"] != "step-start" and parts.is_visible(part)


def view(message: Message, shown_parts: list[Part], alternatives: list[str] | None = None) -> Json:
    """What chat/message.html needs."""
    context: Json = {"message": message}
    if alternatives:
        at = alternatives.index(message.key)
        context["branch"] = Branch(at + 1, len(alternatives), ["", *alternatives][at], [*alternatives, ""][at + 1])
    text = parts.text_of(shown_parts)
    if message.role == "user":
        paragraphs = [(direction(paragraph), paragraph) for paragraph in text.split("\n\n")]
        return context | {"text": text, "paragraphs": paragraphs, "files": [p for p in shown_parts if "url" in p]}
    usage = message.metadata.get("usage", {})
    return context | {
        "text": text,
        "parts": [part_html(index, part) for index, part in enumerate(shown_parts) if is_drawn(part)],
        "notice": wording.ending(message.status, message.metadata),
        "can_retry": message.status in (Status.FAILED, Status.INTERRUPTED),
        "usage": usage,
        "tokens": usage.get("inputTokens", 0) + usage.get("outputTokens", 0),
        "miss": wording.MISSES.get(message.metadata.get("cache", "")),
    }


def _pretty(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
