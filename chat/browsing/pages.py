"""Turns what was fetched into text, in parts that fit a tool's result."""

import threading
from collections.abc import Iterator
from posixpath import basename
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.utils import translation

from chat.browsing.fetching import Fetched
from chat.documents import extracting, faults
from chat.documents.readers.found import Found, Unreadable
from chat.tools import ToolError
from memory import web
from memory.values import Json, clean, to_json

READING_SECONDS = 30
PART_CHARACTERS = 16_000
LINE_CHARACTERS = 2000
FEWEST_PART_CHARACTERS = 200
OTHER_FIELDS_CHARACTERS = 100
_NO_TEXT = "The page has no text that Rawi can read. It may need JavaScript or a sign-in, or be a picture or a scan."

_reading = threading.Semaphore(2)


def part_of(fetched: Fetched, number: int) -> Json:
    """Return one part of a page, as a source. It blocks. Raises ToolError."""
    name = unquote(basename(urlsplit(fetched.url).path))
    found = _read(fetched, name)
    page = web.source(fetched.url, found.get("title") or name)
    texts = list(in_parts(_text_of(found), _room_beside(page)))
    if not texts:
        raise ToolError(_NO_TEXT)
    if not 1 <= number <= len(texts):
        raise ToolError(f"`part` must be from 1 to {len(texts)}.")
    return page | {"text": texts[number - 1]} | ({"part": number, "parts": len(texts)} if texts[1:] else {})


def in_parts(text: str, room: int) -> Iterator[str]:
    """Split a text between lines, into parts that have at most `room` characters as JSON."""
    longest = min(LINE_CHARACTERS, room // len(r"\u0000"))
    lines = text.splitlines(keepends=True)
    pieces = (line[start : start + longest] for line in lines for start in range(0, len(line), longest))
    part: list[str] = []
    used = 0
    for piece in pieces:
        size = len(to_json(piece)) - len('""')
        if used + size > room:
            yield "".join(part)
            part, used = [], 0
        part.append(piece)
        used += size
    if part:
        yield "".join(part)


def _read(fetched: Fetched, name: str) -> Found:
    is_html = "html" in fetched.content_type.lower()
    try:
        with _reading:
            return extracting.read(fetched.data, name, READING_SECONDS, page_at=fetched.url if is_html else "")
    except Unreadable as fault:
        if str(fault) in ("empty", "scan"):
            raise ToolError(_NO_TEXT) from None
        with translation.override("en"):
            cause = str(faults.refusal(str(fault), "The page"))
        raise ToolError(f"{cause.partition('. ')[0].rstrip('.')}.") from None  # without its advice on attaching


def _text_of(found: Found) -> str:
    pages = [f"(Page {number})\n{text}" for number, text in enumerate(found.get("pages", ()), 1) if text.strip()]
    return clean("\n\n".join(pages) or found.get("text", "")).strip()


def _room_beside(page: Json) -> int:
    """Leave room for the other fields, or the result would be cut into a text that has no source."""
    room = (settings.RAWI_TOOL_RESULT_LIMIT or 2 * PART_CHARACTERS) - len(to_json(page)) - OTHER_FIELDS_CHARACTERS
    return max(FEWEST_PART_CHARACTERS, min(PART_CHARACTERS, int(room)))
