"""Holds back or closes the Markdown that is half written, which would show as one thing and then as another."""

import re

from chat.rendering import fences, maths

TAIL_CHARACTERS = 400  # only this much of the end is searched for what is half written

_CLOSING_FENCE_BEGUN = re.compile(r"\n *[`~]+\Z")
_MARKER_ALONE = re.compile(r"(?:^|\n)[ >]*(?:[-*+=_#`~|]+|\d+[.)]?) *\Z")
_TABLE_BEGINNING = re.compile(r"(?:^|\n)(?<!\|\n)\|[^\n]*(?:\n[|: -]*)?\Z")
_OPEN_LINK = re.compile(r"!?\[([^\[\]\n]*)(?:\]\([^()\n]*|\])?\Z")
_CODE_SPAN = re.compile(r"`[^`]*`")
_OPEN_EMPHASIS = re.compile(r"(?<![\w*])\*\w[^*]*+\Z")
_ENVIRONMENT = re.compile(rf"\\begin\{{({maths.ENVIRONMENTS})\}}")


def mended(text: str) -> str:
    """Close or hold back the Markdown that is half written at the end, so that its marks never flash on screen."""
    fence = fences.still_open(text)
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
    text = text.replace("\\\\", "  ")  # the end of a row, which may have a gap in brackets after it
    if text.count("$$") % 2:
        return text.rfind("$$")
    for opening, closing in (("\\[", "\\]"), ("\\(", "\\)")):
        if text.rfind(opening) > text.rfind(closing):
            return text.rfind(opening)
    last_openings = {opening[1]: opening.start() for opening in _ENVIRONMENT.finditer(text)}
    unended = [start for name, start in last_openings.items() if text.rfind(f"\\end{{{name}}}") < start]
    return min(unended, default=None)


def _without_open_formula(head: str, tail: str) -> str:
    start = open_formula(head + tail)
    if start is None or start < len(head):
        return tail
    before = tail[: start - len(head)]
    formula = tail[start - len(head) :]
    may_be_code = "`" in formula or before.count("`") % 2 == 1
    return tail if may_be_code else before


def _with_marks_closed(line: str) -> str:
    if fences.FENCE.match(line):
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
