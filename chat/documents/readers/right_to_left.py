"""Puts a PDF's Arabic and Hebrew in the order in which it is read.

A PDF stores a line from left to right. pypdf turns each right-to-left stretch around, but leaves the stretches where
they were. So they are turned back, which gives the line as it is seen, and that is then turned as a whole.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pypdf

from chat.documents.readers.found import RAISED_DIGITS

_LETTERS = "\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_LETTER = re.compile(f"[{_LETTERS}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_LETTERS}]")
_TURNED_BY_PYPDF = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]")  # Arabic digits too
# A number, or words of another script with what joins them. Numbers with only a space between them run right to left.
_NUMBER = r"[$€£]?\d(?>(?:[.,:/\u066b\u066c]?\d)*)[⁰¹²³⁴-⁹]*"
_WORDS = rf"[^\W\d_{_LETTERS}](?>(?:[^\w{_LETTERS}]{{0,3}}[^\W{_LETTERS}])*)[+#]*"
_LEFT_TO_RIGHT = re.compile(f"({_WORDS}|{_NUMBER})")
_RIGHT_TO_LEFT = re.compile(rf"[{_LETTERS}](?>(?:[^\w]{{0,3}}[\d{_LETTERS}])*)")
_BACKWARD_BRACKETS = re.compile(r"^[^()\[\]«»]*+[)\]»].*[(\[«]")
LETTER_WIDTH = 0.5  # of the font's size, about
_MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")


def is_in(text: str) -> bool:
    return bool(_LETTER.search(text))


@dataclass
class _Stretch:
    """Text that was drawn from one place, as it is seen."""

    text: str
    x: float
    y: float
    size: float


def in_logical_order(page: pypdf.PageObject) -> str:
    lines = [_from_left_to_right(stretches) for stretches in _lines(page)]
    page_is_right_to_left = _is_mostly_right_to_left("".join(lines))
    return "\n".join(_line(line.strip(), page_is_right_to_left) for line in lines)


def _lines(page: pypdf.PageObject) -> list[list[_Stretch]]:
    lines: list[list[_Stretch]] = [[]]
    is_turned = False  # a stretch of only punctuation goes as the one before it

    def add(text: str, page_matrix: Any, matrix: Any, _font: Any, size: float) -> None:
        nonlocal is_turned
        if _TURNED_BY_PYPDF.search(text) or any(map(str.isalnum, text)):
            is_turned = bool(_TURNED_BY_PYPDF.search(text))
        x, y = pypdf.Transformation(page_matrix).apply_on(matrix[4:])
        for index, piece in enumerate(text.split("\n")):
            if index:
                lines.append([])
            seen = piece[::-1] if is_turned else piece
            if lines[-1] and lines[-1][-1].x == x:
                lines[-1][-1].text += seen
            elif seen:
                lines[-1].append(_Stretch(seen, x, y, abs(size * matrix[0] * page_matrix[0])))

    page.extract_text(visitor_text=add)
    return lines


def _from_left_to_right(stretches: list[_Stretch]) -> str:
    """Join a line's stretches. LibreOffice, and the cells of a table, draw them from the right."""
    steps_back = [later.x < earlier.x for earlier, later in pairwise(stretches)]
    # pypdf gives the last stretch of a line that was drawn in one go the place of the line's start.
    if steps_back == [True] or any(steps_back[:-1]):
        stretches = sorted(stretches, key=lambda stretch: stretch.x)
    pieces = [stretch.text for stretch in stretches[:1]]
    for left, right in pairwise(stretches):
        is_raised = right.size < 0.9 * left.size and right.y > left.y + 0.15 * left.size
        is_apart = right.x > left.x + len(left.text) * left.size * LETTER_WIDTH
        if is_raised and right.text.strip().isdigit():
            pieces.append(right.text.translate(RAISED_DIGITS))
        else:
            pieces.append(f" {right.text}" if is_apart and (left.text[-1] + right.text[0]).isalnum() else right.text)
    return "".join(pieces)


def _line(seen: str, page_is_right_to_left: bool) -> str:
    if not is_in(seen):
        return seen
    # What stands at a line's two ends shows its direction better than a count does.
    begins_and_ends_otherwise = not is_in(seen[:4] + seen[-4:])
    if _is_mostly_right_to_left(seen) or (page_is_right_to_left and not begins_and_ends_otherwise):
        return _turned(seen)
    return _RIGHT_TO_LEFT.sub(lambda run: _turned(run[0]), seen)


def _turned(seen: str) -> str:
    runs = _LEFT_TO_RIGHT.split(seen)
    turned = "".join(reversed([run if index % 2 else run[::-1] for index, run in enumerate(runs)]))
    # Some programs store the bracket that is seen, and others the one that is meant.
    return turned.translate(_MIRRORED) if _BACKWARD_BRACKETS.search(turned) else turned


def _is_mostly_right_to_left(text: str) -> bool:
    return len(_LETTER.findall(text)) > len(_OTHER_LETTER.findall(text))
