"""The numbers of a list's items, which a file does not store: its program counts them as it draws the page."""

import re
from collections import defaultdict
from string import ascii_lowercase
from typing import Any

from chat.documents.readers.archives import attribute, child, setting

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_ALPHABETS = {
    "lowerLetter": ascii_lowercase,
    "upperLetter": ascii_lowercase.upper(),
    "arabicAlpha": "أبتثجحخدذرزسشصضطظعغفقكلمنهوي",
    "arabicAbjad": "أبجدهوزحطيكلمنسعفصقرشتثخذضظغ",
}
_LARGEST_SPELT = 4000
# As HTML and LibreOffice name them.
LETTER_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


def spelt(number: int, style: str) -> str:
    """Write a number in one of Word's styles."""
    if not 0 < number < _LARGEST_SPELT:
        return str(number)
    if alphabet := _ALPHABETS.get(style):
        rounds, place = divmod(number - 1, len(alphabet))
        return alphabet[place] * (rounds + 1)
    if style.endswith("Roman"):
        roman = ""
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            roman += letters * count
        return roman.upper() if style == "upperRoman" else roman
    return f"{number:02d}" if style == "decimalZero" else str(number)


class WordLists:
    def __init__(self, numbering: Any) -> None:
        self._lists = {attribute(each, "numId"): each for each in numbering.iterfind("{*}num")}
        self._kinds = {attribute(each, "abstractNumId"): each for each in numbering.iterfind("{*}abstractNum")}
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)  # by kind, since lists of one kind count on
        self._restarted: set[tuple[str, int]] = set()

    def level_of_style(self, list_id: str, style: str) -> int:
        levels = self._levels(list_id)
        return next((depth for depth, level in levels.items() if setting(level, "pStyle") == style), 0)

    def next_label(self, list_id: str, depth: int) -> str:
        """Count one more item, and return what stands before it, such as "2.1"."""
        levels = self._levels(list_id)
        if depth not in levels:
            return ""
        counts = self._counts[self._kind_id(list_id)]
        restart = setting(self._overrides(list_id).get(depth), "startOverride")
        if restart and (list_id, depth) not in self._restarted:
            self._restarted.add((list_id, depth))
            counts[depth] = int(restart) - 1
        for above in range(depth):
            counts.setdefault(above, _start(levels.get(above)))
        counts[depth] = counts.get(depth, _start(levels[depth]) - 1) + 1
        for below in [each for each in counts if each > depth and setting(levels.get(each), "lvlRestart") != "0"]:
            del counts[below]
        if setting(levels[depth], "numFmt") == "bullet":
            return "  " * depth + "-"

        def number(placeholder: re.Match[str]) -> str:
            level = int(placeholder[1]) - 1
            is_legal = child(levels[depth], "isLgl") is not None  # which has digits at every level
            return spelt(counts.get(level, 1), "" if is_legal else setting(levels.get(level), "numFmt"))

        return re.sub(r"%(\d)", number, setting(levels[depth], "lvlText"))

    def _kind_id(self, list_id: str) -> str:
        kind_id = setting(self._lists.get(list_id), "abstractNumId")
        if link := setting(self._kinds.get(kind_id), "numStyleLink"):
            return next((key for key, kind in self._kinds.items() if setting(kind, "styleLink") == link), kind_id)
        return kind_id

    def _overrides(self, list_id: str) -> dict[int, Any]:
        return _by_depth(self._lists.get(list_id), "{*}lvlOverride")

    def _levels(self, list_id: str) -> dict[int, Any]:
        own = _by_depth(self._lists.get(list_id), "{*}lvlOverride/{*}lvl")
        return _by_depth(self._kinds.get(self._kind_id(list_id)), "{*}lvl") | own


def _by_depth(element: Any, path: str) -> dict[int, Any]:
    return {} if element is None else {int(attribute(each, "ilvl", "0")): each for each in element.iterfind(path)}


def _start(level: Any) -> int:
    return int(setting(level, "start", "1"))
