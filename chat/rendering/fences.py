"""Code fences. Models put fenced code inside a fenced file, where CommonMark would end both at once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MAX_INDENT = 24  # six levels of a list
FENCE = re.compile(r"^[ \t>]*+(?:[-*] ++|\d{1,9}\. ++)?(`{3,}+(?!.*`)|~{3,}+)(.*)$", re.M)

_MARKDOWN = ("markdown", "md", "mdx")
_LEADS_INTO_CODE = re.compile(r"(?:\n[ \t>]*\n|[:：]\n)\Z")
_FENCE_FOLLOWS = re.compile(r"\n[ \t>]*+(?:```|~~~)")
_GOES_ON = re.compile(r"\n[ \t>]*+[^\s>]")


@dataclass
class _Block:
    opening: re.Match[str]
    closing: re.Match[str] | None = None
    holds_fences: bool = False
    holds_other_marks: bool = False  # which would end it early, once it had been given that kind


def nested(text: str, growing: bool = False) -> str:
    """Give each fence that holds others the other kind of mark, so that it lasts to its own end.

    The text keeps its length. One that never ends is left to CommonMark, unless it is still being written.
    """
    pieces = []
    position = 0
    for block in _blocks(text):
        has_an_end = block.closing or (growing and _is_markdown(block.opening))
        if not (block.holds_fences and has_an_end) or block.holds_other_marks:
            continue
        other_mark = "~" if block.opening[1].startswith("`") else "`"
        for fence in filter(None, (block.opening, block.closing)):
            pieces += [text[position : fence.start(1)], other_mark * len(fence[1])]
            position = fence.end(1)
    return "".join(pieces) + text[position:]


def with_tabs_kept(text: str) -> str:
    """Indent the lines of an indented block that begin with a tab. CommonMark would take that for their indent."""
    if "\n\t" not in text:
        return text
    pieces = []
    position = 0
    for block in _blocks(text):
        indent = " " * _indent(block.opening)
        end = block.closing.start() if block.closing else len(text)
        if 0 < len(indent) <= MAX_INDENT and not {"\t", ">"} & set(block.opening[0]):
            pieces += [
                text[position : block.opening.end()],
                text[block.opening.end() : end].replace("\n\t", f"\n{indent}\t"),
            ]
            position = end
    return "".join(pieces) + text[position:]


def still_open(text: str) -> re.Match[str] | None:
    """Find the line that opens a code block which has not ended."""
    opening = None
    for fence in FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            opening = None
    return opening


def _blocks(text: str) -> Iterator[_Block]:
    block = None
    depth = 0
    for fence in FENCE.finditer(text):
        if block is None:
            block = _Block(fence)
            depth = 1
        elif not fence[1].startswith(block.opening[1]):  # too short to end the block, or of the other kind
            block.holds_other_marks |= fence[1][0] != block.opening[1][0]
        elif fence[2].strip() and _indent(fence) < _indent(block.opening):  # the list item has ended the block
            block = _Block(fence)
            depth = 1
        elif _FENCE_FOLLOWS.match(text, fence.end()) and fence[2].strip():  # it shows how a fence is written
            continue
        elif fence[2].strip() or (_is_markdown(block.opening) and _looks_like_an_opening(fence)):
            block.holds_fences = True
            depth += 1
        elif (depth := depth - 1) == 0:
            block.closing = fence
            yield block
            block = None
    if block:
        yield block


def _indent(fence: re.Match[str]) -> int:
    return fence.start(1) - fence.start()


def _is_markdown(opening: re.Match[str]) -> bool:
    return opening[2].strip().lower() in _MARKDOWN


def _looks_like_an_opening(fence: re.Match[str]) -> bool:
    """A fence with no language opens code if a gap or a colon comes before it, and text straight after."""
    before = fence.string[max(0, fence.start() - 20) : fence.start()]
    return bool(_LEADS_INTO_CODE.search(before) and _GOES_ON.match(fence.string, fence.end()))
