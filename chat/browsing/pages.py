"""Reads pages as text, in parts that fit a tool's result."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from posixpath import basename
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.utils import translation

from chat.browsing import fetching
from chat.browsing.fetching import Fetched
from chat.documents import extract, extracting, faults
from chat.documents.readers.found import Found, Unreadable
from chat.runtime import threads
from chat.tools import ToolError
from memory import web
from memory.values import Json, clean, to_json

READING_SECONDS = 30
PAGES_AT_A_TIME = 3
PART_CHARACTERS = 16_000
LINE_CHARACTERS = 2000
FEWEST_PART_CHARACTERS = 200
OTHER_FIELDS_CHARACTERS = 100
_NO_TEXT = "The page has no text that Rawi can read. It may need JavaScript or a sign-in, or be a picture or a scan."

# Waiting for it holds no thread, which other people's replies need, and ends with Stop.
_parsing = asyncio.Semaphore(2)


@dataclass(frozen=True)
class Page:
    source: Json
    texts: list[str]

    def part(self, number: int) -> Json:
        count = len(self.texts)
        if not 1 <= number <= count:
            raise ToolError(f"`part` must be from 1 to {count}.")
        return self.source | {"text": self.texts[number - 1]} | ({"part": number, "parts": count} if count > 1 else {})


class Reader:
    """Reads the pages of one reply, each only once, and a few at a time so that it keeps no other reply waiting."""

    def __init__(self) -> None:
        self._pages: dict[str, Page] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._slots = asyncio.Semaphore(PAGES_AT_A_TIME)

    async def read(self, address: str) -> Page:
        """Raises ToolError."""
        async with self._turns[address]:
            if address not in self._pages:
                self._pages[address] = await self._fetch_and_parse(address)
        return self._pages[address]

    async def _fetch_and_parse(self, address: str) -> Page:
        async with self._slots:
            fetched = await fetching.fetch(address)
            async with _parsing:
                return await threads.in_thread(_page_of, fetched)


def _page_of(fetched: Fetched) -> Page:
    name = unquote(basename(urlsplit(fetched.url).path))
    found = _read(fetched, name)
    source = web.source(fetched.url, found.get("title") or name)
    texts = list(in_parts(_text_of(found), _room_beside(source)))
    if not texts:
        raise ToolError(_NO_TEXT)
    return Page(source, texts)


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
        return extracting.read(_as_utf8(fetched), name, READING_SECONDS, page_at=fetched.url if is_html else "")
    except Unreadable as fault:
        if str(fault) in ("empty", "scan"):
            raise ToolError(_NO_TEXT) from None
        with translation.override("en"):
            cause = str(faults.refusal(str(fault), "The page"))
        raise ToolError(f"{cause.partition('. ')[0].rstrip('.')}.") from None  # without its advice on attaching


def _as_utf8(fetched: Fetched) -> bytes:
    """Go by the header's charset, as a browser does. With none, the reader goes by the text itself."""
    if fetched.charset and extract.kind_of(fetched.data) == "text":
        with suppress(LookupError, UnicodeError):
            return fetched.data.decode(fetched.charset).encode()
    return fetched.data


def _text_of(found: Found) -> str:
    pages = [f"(Page {number})\n{text}" for number, text in enumerate(found.get("pages", ()), 1) if text.strip()]
    return clean("\n\n".join(pages) or found.get("text", "")).strip()


def _room_beside(page: Json) -> int:
    """Leave room for the other fields, or the result would be cut into a text that has no source."""
    room = (settings.RAWI_TOOL_RESULT_LIMIT or 2 * PART_CHARACTERS) - len(to_json(page)) - OTHER_FIELDS_CHARACTERS
    return max(FEWEST_PART_CHARACTERS, min(PART_CHARACTERS, int(room)))
