"""The HTML of one viewer's stream: changes while a reply runs, and the whole message at its end."""

import time
from collections.abc import Iterator
from contextlib import nullcontext

from django.template.loader import render_to_string
from django.utils import translation

from chat.rendering import messages
from chat.rendering.growing import GrowingMarkdown
from chat.rendering.viewing import SeenMessage
from chat.runtime import threads
from memory import parts
from memory.parts import Part
from memory.values import Json

QUICK_CHARACTERS = 3000  # less than this is drawn on the event loop
REST_FACTOR = 8  # after slow drawing, a rest of this many times as long
MAX_REST_SECONDS = 2
CHARACTERS_A_SECOND = 50_000  # the browser parses a whole block again at each change to it
_MARKS_OF_LABELS = ("```", "~~~", "![", "    ", "|")  # code and tables have buttons, and an image a label


class LiveHtml:
    def __init__(self, language: str) -> None:
        self._language = language
        self._drawn: dict[int, Part] = {}
        self._markdown: dict[int, GrowingMarkdown] = {}
        self._rest_until = 0.0
        self._last_drawing_seconds = 0.0

    async def changes(self, current: list[Part]) -> list[Json]:
        """Draw what has changed. A long block costs more each time, so it is drawn off the loop and less often."""
        if time.monotonic() < self._rest_until:
            return []
        texts = [self._text_to_draw(index, part) for index, part in self._changed(current) if parts.is_prose(part)]
        if _is_quick(texts):
            return self._draw_changes(current)
        began = time.monotonic()
        changes = await threads.drawing(self._draw_changes, current)
        self._rest(drawing_seconds=time.monotonic() - began, characters=sum(map(len, texts)))
        return changes

    async def whole(self, seen: SeenMessage) -> str:
        texts = [part["text"] for part in seen.parts if parts.is_prose(part)]
        if _is_quick(texts):
            return self._draw_whole(seen)
        return await threads.drawing(self._draw_whole, seen)

    def _rest(self, drawing_seconds: float, characters: int) -> None:
        steady_seconds = min(drawing_seconds, self._last_drawing_seconds)  # one slow import is no reason to rest
        self._last_drawing_seconds = drawing_seconds
        for_the_server = REST_FACTOR * steady_seconds
        for_the_browser = characters / CHARACTERS_A_SECOND
        self._rest_until = time.monotonic() + min(MAX_REST_SECONDS, max(for_the_server, for_the_browser))

    def _changed(self, current: list[Part]) -> Iterator[tuple[int, Part]]:
        for index, part in enumerate(current):
            if part is not self._drawn.get(index) and messages.is_drawn(part):
                yield index, part

    def _text_to_draw(self, index: int, part: Part) -> str:
        growing = self._markdown.get(index)
        return growing.unsettled(part["text"]) if growing else part["text"]

    def _draw_changes(self, current: list[Part]) -> list[Json]:
        changes: list[Json] = []
        for index, part in self._changed(current):
            needs_shell = index not in self._drawn or parts.is_tool(part)
            self._drawn[index] = part
            # Switching language costs more than drawing a paragraph does.
            needs_language = needs_shell or any(mark in part["text"] for mark in _MARKS_OF_LABELS)
            with translation.override(self._language) if needs_language else nullcontext():
                if needs_shell:
                    changes.append({"part": index, "shell": messages.part_html(index, part, with_text=False)})
                if parts.is_prose(part):
                    changes += self._draw_text(index, part)
        return changes

    def _draw_text(self, index: int, part: Part) -> list[Json]:
        growing = self._markdown.setdefault(index, GrowingMarkdown())
        done = part.get("state") != parts.STREAMING
        return [{"part": index, **change} for change in growing.changes(part["text"], done)]

    def _draw_whole(self, seen: SeenMessage) -> str:
        with translation.override(self._language):
            return render_to_string("chat/message.html", {"view": messages.template_context(seen)})


def _is_quick(texts: list[str]) -> bool:
    has_code = any("```" in text or "~~~" in text for text in texts)  # which another process colours
    return sum(map(len, texts)) < QUICK_CHARACTERS and not has_code
