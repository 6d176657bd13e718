import re

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_WORD = re.compile(r"[^\W\d_]+")


def direction(text: str) -> str:
    """By the script of most words. The browser's `auto` goes by the first letter, and misreads `Django هو…`."""
    if text.isascii() or not _RIGHT_TO_LEFT.search(text):
        return "ltr"
    words = _WORD.findall(text[:4000])
    return "rtl" if 2 * sum(bool(_RIGHT_TO_LEFT.match(word)) for word in words) >= len(words) else "ltr"
