"""Which way a text runs."""

import re

SAMPLE_CHARACTERS = 4000

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_WORD = re.compile(r"[^\W\d_]+")


def direction(text: str) -> str:
    """Return `rtl` or `ltr`, by the script of most of the words.

    The browser's `auto` goes by the first letter, and misreads `Django هو…`.
    """
    if text.isascii() or not _RIGHT_TO_LEFT.search(text):
        return "ltr"
    words = _WORD.findall(text[:SAMPLE_CHARACTERS])
    right_to_left = [word for word in words if _RIGHT_TO_LEFT.match(word)]
    return "rtl" if len(right_to_left) >= len(words) / 2 else "ltr"
