"""Puts a PDF's Arabic and Hebrew in the order in which it is read.

A PDF stores a line from left to right. pypdf turns each right-to-left stretch around, but leaves the stretches where
they were. So they are turned back, which gives the line as it is seen, and that is then turned as a whole.
"""

import re
from typing import Any

import pypdf

_LETTERS = "\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_LETTER = re.compile(f"[{_LETTERS}]")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_LETTERS}]")
_TURNED_BY_PYPDF = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]")  # Arabic digits too
# A number, or words of another script with what joins them. Numbers with only a space between them run right to left.
_NUMBER = r"[$€£]?\d(?>(?:[.,:/\u066b\u066c]?\d)*)"
_WORDS = rf"[^\W\d_{_LETTERS}](?>(?:[^\w{_LETTERS}]{{0,3}}[^\W{_LETTERS}])*)[+#]*"
_LEFT_TO_RIGHT = re.compile(f"({_WORDS}|{_NUMBER})")
_RIGHT_TO_LEFT = re.compile(rf"[{_LETTERS}](?>(?:[^\w]{{0,3}}[\d{_LETTERS}])*)")
_MIRRORED = str.maketrans("()[]{}<>«»", ")(][}{><»«")


def is_in(text: str) -> bool:
    return bool(_LETTER.search(text))


def in_logical_order(page: pypdf.PageObject) -> str:
    seen: list[str] = []
    is_turned = False  # a stretch of only punctuation goes as the one before it

    def add(stretch: str, *_place: Any) -> None:
        nonlocal is_turned
        if _TURNED_BY_PYPDF.search(stretch) or any(map(str.isalnum, stretch)):
            is_turned = bool(_TURNED_BY_PYPDF.search(stretch))
        seen.append("\n".join(line[::-1] for line in stretch.split("\n")) if is_turned else stretch)

    page.extract_text(visitor_text=add)
    text = "".join(seen)
    page_is_right_to_left = _is_mostly_right_to_left(text)
    return "\n".join(_line(line.strip(), page_is_right_to_left) for line in text.split("\n"))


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
    return "".join(reversed([run if index % 2 else run[::-1].translate(_MIRRORED) for index, run in enumerate(runs)]))


def _is_mostly_right_to_left(text: str) -> bool:
    return len(_LETTER.findall(text)) > len(_OTHER_LETTER.findall(text))
