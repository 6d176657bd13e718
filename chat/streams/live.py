"""The `data-html` payloads of one viewer's stream: changes while a reply runs, and the whole message at its end."""

import time
from contextlib import nullcontext
from copy import copy

from django.template.loader import render_to_string
from django.utils import translation

from chat.calls.draft import ReplyState
from chat.rendering import messages
from chat.rendering.growing import GrowingMarkdown
from chat.runtime import threads as runtime
from memory.models import Message, Status
from memory.parts import Json, Part

QUICK_CHARACTERS = 3000
REST_FACTOR = 8
CHARACTERS_A_SECOND = 50_000  # the browser parses a whole block again at each change to it


class LiveReply:
    def __init__(self, language: str) -> None:
        self._language = language
        self._drawn: dict[int, Part] = {}
        self._markdown: dict[int, GrowingMarkdown] = {}
        self._rest_until = self._last_cost = 0.0

    async def update(self, reply: Message, state: ReplyState) -> Json | None:
        ended = state.status != Status.STREAMING
        if not ended and time.monotonic() < self._rest_until:
            return None
        draw = self._whole if ended else self._changes
        texts = self._texts_to_draw(state, ended)
        size = sum(map(len, texts))
        if size < QUICK_CHARACTERS and not any("```" in text for text in texts):  # a lexer is imported when first used
            return draw(reply, state)
        # A long block costs more each time, so it is drawn off the loop and less often.
        began = time.monotonic()
        update = await runtime.slowly(draw, reply, state)
        cost = time.monotonic() - began
        steady_cost, self._last_cost = min(cost, self._last_cost), cost  # one slow import is no reason to rest
        self._rest_until = time.monotonic() + min(2, max(REST_FACTOR * steady_cost, size / CHARACTERS_A_SECOND))
        return update

    def _texts_to_draw(self, state: ReplyState, ended: bool) -> list[str]:
        texts = []
        for index, part in enumerate(state.parts):
            if "text" in part and (ended or part is not self._drawn.get(index)):
                known = None if ended else self._markdown.get(index)
                texts.append(known.unsettled(part["text"]) if known else part["text"])
        return texts

    def _changes(self, reply: Message, state: ReplyState) -> Json | None:
        changes: list[Json] = []
        for index, part in enumerate(state.parts):
            before = self._drawn.get(index)
            if part is before or not messages.is_drawn(part):
                continue
            self._drawn[index] = part
            with self._translated(before is None or "text" not in part or _has_labels(part["text"])):
                if before is None or "text" not in part:
                    changes.append({"part": index, "shell": messages.part_html(index, part, with_text=False)})
                if "text" in part:
                    growing = self._markdown.setdefault(index, GrowingMarkdown())
                    done = part.get("state") != "streaming"
                    changes += [{"part": index, **change} for change in growing.changes(part["text"], done)]
        return {"changes": changes} if changes else None

    def _whole(self, reply: Message, state: ReplyState) -> Json:
        final = copy(reply)
        final.status, final.metadata = state.status, state.metadata
        with translation.override(self._language):
            return {"message": render_to_string("chat/message.html", {"view": messages.view(final, state.parts)})}

    def _translated(self, needed: bool) -> "translation.override | nullcontext[None]":
        """Switching language costs more than drawing a paragraph does."""
        return translation.override(self._language) if needed else nullcontext()


def _has_labels(text: str) -> bool:
    return any(mark in text for mark in ("```", "~~~", "![", "    "))
