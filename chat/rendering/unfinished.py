"""Holds back or closes the Markdown that is half written, which would show as one thing and then as another."""

import re

TAIL_CHARACTERS = 400  # only this much of the end is searched for what is half written

_FENCE = re.compile(r"^[ >]*(?:[-*] +|\d+\. +)?(`{3,}|~{3,})(.*)$", re.M)
_CLOSING_FENCE_BEGUN = re.compile(r"\n *[`~]+\Z")
_MARKER_ALONE = re.compile(r"(?:^|\n)[ >]*(?:[-*+=_#`~|]+|\d+[.)]?) *\Z")
_TABLE_BEGINNING = re.compile(r"(?:^|\n)(?<!\|\n)\|[^\n]*(?:\n[|: -]*)?\Z")
_OPEN_LINK = re.compile(r"!?\[([^\[\]\n]*)(?:\]\([^()\n]*|\])?\Z")
_CODE_SPAN = re.compile(r"`[^`]*`")
_OPEN_EMPHASIS = re.compile(r"(?<![\w*])\*\w[^*]*\Z")


def mended(text: str) -> str:
    """Close or hold back the Markdown that is half written at the end, so that its marks never flash on screen."""
    fence = _open_fence(text)
    if fence and fence.end() == len(text):  # its language is still being written
        return text[: fence.start()]
    head = text[:-TAIL_CHARACTERS]
    tail = text[-TAIL_CHARACTERS:]
    if fence:
        return head + _CLOSING_FENCE_BEGUN.sub("\n", tail)
    if not head:
        tail = _TABLE_BEGINNING.sub("", tail)
    tail = _MARKER_ALONE.sub("", tail)
    tail = _OPEN_LINK.sub(r"\1", tail)
    tail = _without_open_formula(head, tail)
    before, newline, last_line = (head + tail).rpartition("\n")
    return before + newline + _with_marks_closed(last_line)


def open_formula(text: str) -> int | None:
    """Find where a formula begins that has not ended."""
    if text.count("$$") % 2:
        return text.rfind("$$")
    for opening, closing in (("\\[", "\\]"), ("\\(", "\\)")):
        if text.rfind(opening) > text.rfind(closing):
            return text.rfind(opening)
    return None


def _open_fence(text: str) -> re.Match[str] | None:
    """Find the line that opens a code block which has not ended."""
    opening = None
    for fence in _FENCE.finditer(text):
        marks, rest_of_line = fence.groups()
        if opening is None:
            opening = fence
        elif marks.startswith(opening[1]) and not rest_of_line.strip():
            opening = None
    return opening


def _without_open_formula(head: str, tail: str) -> str:
    start = open_formula(head + tail)
    if start is None or start < len(head):
        return tail
    before = tail[: start - len(head)]
    formula = tail[start - len(head) :]
    may_be_code = "`" in formula or before.count("`") % 2 == 1
    return tail if may_be_code else before


def _with_marks_closed(line: str) -> str:
    if _FENCE.match(line):
        return line
    if line.count("`") % 2:
        return line.removesuffix("`") if line.endswith("`") else f"{line}`"
    line = line.rstrip("*\\ ")
    prose = _CODE_SPAN.sub("", line)
    if prose.count("**") % 2:
        line += "**"
    if _OPEN_EMPHASIS.search(prose):
        line += "*"
    return line
