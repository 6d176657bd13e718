"""Renders Markdown that is still being written, without doing or sending anything twice."""

import os
from itertools import zip_longest

from chat.rendering import fences, markdown, unfinished
from memory.values import Json

UNDECIDED_CHARACTERS = 12  # so few may yet turn out to continue the block before
OPEN_FORMULA_CHARACTERS = 4000  # a formula may hold blank lines, but past this it is taken to be none
CLOSING_TAGS_CHARACTERS = 200


class GrowingMarkdown:
    """One text. Its blocks before the last are settled, and are not rendered again."""

    def __init__(self) -> None:
        self._settled_characters = 0
        self._settled_blocks = 0
        self._sent: list[str] = []  # the HTML of the blocks after those

    def unsettled(self, text: str) -> str:
        return text[self._settled_characters :]

    def changes(self, text: str, done: bool) -> list[Json]:
        """Say how the HTML has changed since the last call.

        Each change has `block`, its number; `keep`, how much of its HTML stands; and `html`, what follows that.
        """
        unsettled = fences.nested(self.unsettled(text), growing=not done)
        settles = len(unsettled) if done else _settled_length(unsettled)
        final = markdown.blocks(unsettled[:settles]) if settles else []
        growing = [] if done else markdown.blocks(unfinished.mended(unsettled[settles:]), growing=True)

        changes = []
        old_and_new = zip_longest(self._sent, final + growing, fillvalue="")
        for number, (old, new) in enumerate(old_and_new, self._settled_blocks):
            if old != new:
                common = _common_start(old, new)
                changes.append({"block": number, "keep": _javascript_length(common), "html": new[len(common) :]})

        self._settled_characters += settles
        self._settled_blocks += len(final)
        self._sent = growing
        return changes


def _common_start(old: str, new: str) -> str:
    """Return what both begin with. It is usually all but the closing tags, so that is tried first."""
    known = max(0, len(old) - CLOSING_TAGS_CHARACTERS)
    if not new.startswith(old[:known]):
        known = 0
    return old[:known] + os.path.commonprefix([old[known:], new[known:]])  # noqa: RUF071


def _javascript_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def _settled_length(text: str) -> int:
    """Find the line on which the last top-level block begins, or 0 while that is uncertain."""
    if "\n" not in text.strip():
        return 0
    line_start = text.rfind("\n", 0, markdown.last_block_start(text)) + 1
    if len(text) - line_start < UNDECIDED_CHARACTERS:
        return 0
    if line_start < OPEN_FORMULA_CHARACTERS and unfinished.open_formula(text[:line_start]) is not None:
        return 0
    return line_start
