"""Renders Markdown that is still being written, without doing or sending anything twice."""

import os
import re

import pyromark

from chat.rendering import markdown
from memory.parts import Json

_FENCE = re.compile(r"^[ >]*(?:[-*] +|\d+\. +)?(`{3,}|~{3,})(.*)$", re.M)
_MARKER_ALONE = re.compile(r"(?:^|\n)[ >]*(?:[-*+=_#`~|]+|\d+[.)]?) *\Z")
_TABLE_BEGINNING = re.compile(r"(?:^|\n)(?<!\|\n)\|[^\n]*(?:\n[|: -]*)?\Z")
_OPEN_LINK = re.compile(r"!?\[([^\[\]\n]*)(?:\]\([^()\n]*|\])?\Z")


class GrowingMarkdown:
    """Each change is `block`, its number; `keep`, how much of its HTML stands; and `html`, what follows that."""

    def __init__(self) -> None:
        self._settled = 0  # the length of the text whose blocks are final
        self._first = 0  # the number of those blocks
        self._sent: list[str] = []  # the HTML of the blocks after them

    def unsettled(self, text: str) -> str:
        return text[self._settled :]

    def changes(self, text: str, done: bool) -> list[Json]:
        tail = text[self._settled :]
        split = len(tail) if done else _last_block_start(tail)
        final = markdown.blocks(tail[:split]) if split else []
        now = final + ([] if done else markdown.blocks(_mended(tail[split:]), growing=True))
        found = []
        for n in range(max(len(now), len(self._sent))):
            old, new = (blocks[n] if n < len(blocks) else "" for blocks in (self._sent, now))
            if old != new:
                common = _common_start(old, new)
                keep = len(common) if common.isascii() else len(common.encode("utf-16-le")) // 2  # as JavaScript counts
                found.append({"block": self._first + n, "keep": keep, "html": new[len(common) :]})
        self._settled, self._first, self._sent = self._settled + split, self._first + len(final), now[len(final) :]
        return found


def _common_start(old: str, new: str) -> str:
    """Usually all but the closing tags, so that is tried before comparing by character."""
    guess = max(0, len(old) - 200)
    guess = guess if new.startswith(old[:guess]) else 0
    return old[:guess] + os.path.commonprefix([old[guess:], new[guess:]])  # noqa: RUF071


def _last_block_start(text: str) -> int:
    if "\n" not in text.strip():
        return 0
    depth, start = 0, 0
    for event, span in pyromark.events_with_range(text, options=markdown.OPTIONS, merge_text=True):
        opens, closes = (isinstance(event, dict) and kind in event for kind in ("Start", "End"))
        if depth == 0:
            start = span["start"]
        depth += opens - closes
    line = text.rfind("\n", 0, len(text.encode()[:start].decode())) + 1
    # A few characters may yet turn out to continue the block before, and a formula may hold blank lines.
    undecided = len(text) - line < 12 or (_open_formula(text[:line]) is not None and line < 4000)
    return 0 if undecided else line


def _open_formula(text: str) -> int | None:
    if text.count("$$") % 2:
        return text.rfind("$$")
    return next((text.rfind(a) for a, b in (("\\[", "\\]"), ("\\(", "\\)")) if text.rfind(a) > text.rfind(b)), None)


def _mended(text: str) -> str:
    """Hold back or close what is half written, which would otherwise show as one thing and then another."""
    fence = ""
    for match in _FENCE.finditer(text):
        if not fence and match.end() == len(text):
            return text[: match.start()]
        if not fence:
            fence = match[1]
        elif match[1].startswith(fence) and not match[2].strip():
            fence = ""
    head, end = text[:-400], text[-400:]
    if fence:
        return head + re.sub(r"\n *[`~]+\Z", "\n", end)
    if not head:
        end = _TABLE_BEGINNING.sub("", end)
    end = _OPEN_LINK.sub(r"\1", _MARKER_ALONE.sub("", end))
    formula = _open_formula(head + end)
    if (
        formula is not None
        and (formula := formula - len(head)) >= 0
        and "`" not in end[formula:]
        and not end[:formula].count("`") % 2
    ):
        end = end[:formula]
    before, newline, line = (head + end).rpartition("\n")
    if _FENCE.match(line):
        return head + end
    if line.count("`") % 2:
        return before + newline + (line[:-1] if line.endswith("`") else f"{line}`")
    prose = re.sub(r"`[^`]*`", "", line := line.rstrip("*\\ "))
    return (
        before
        + newline
        + line
        + "**" * (prose.count("**") % 2)
        + "*" * bool(re.search(r"(?<![\w*])\*\w[^*]*\Z", prose))
    )
