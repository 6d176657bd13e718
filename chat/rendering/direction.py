"""Which way a text runs, and what must run the other way inside it."""

import re

SAMPLE_CHARACTERS = 4000

_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_WORD = re.compile(r"[^\W\d_]+")

_RUN_START = "\ue0f7"
_RUN_END = "\ue0f8"
_NAME = r"(?:--?|[.@#/])?[A-Za-z][A-Za-z0-9]*+(?:#|\+\+|\+(?![A-Za-z0-9])|\(\))?"  # C#, .NET, --force, print()
_SIGNED_NUMBER = r"[-−+]\d++(?>(?:[.,٫]\d++)*)(?:%|°[CF]?)?"
# A hyphen that joins a number to a word is no sign, unless that word is the Arabic "and".
_AT_A_START = r"(?:(?<![\w)%°٪])|(?<=\bو)|(?<![A-Za-z0-9])(?=[A-Za-z]))"
_CONTINUATION = rf"[ ./-]?(?:{_NAME}|\d++)| {_SIGNED_NUMBER}"
_LATIN_RUN = re.compile(rf"{_AT_A_START}(?:{_NAME}|{_SIGNED_NUMBER})(?>(?:{_CONTINUATION})*)")


def direction(text: str) -> str:
    """Return `rtl` or `ltr`, by the script of most of the words.

    The browser's `auto` goes by the first letter, and misreads `Django هو…`.
    """
    if not has_right_to_left(text):
        return "ltr"
    words = _WORD.findall(text[:SAMPLE_CHARACTERS])
    right_to_left = [word for word in words if _RIGHT_TO_LEFT.match(word)]
    return "rtl" if len(right_to_left) >= len(words) / 2 else "ltr"


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and bool(_RIGHT_TO_LEFT.search(text))


def with_runs_marked(text: str) -> str:
    """Mark the Latin runs and numbers that begin or end in a symbol, such as C++ and -5.

    Among right-to-left words, a browser puts such a symbol at the wrong end.
    """
    return _LATIN_RUN.sub(_marked, text)


def with_runs_isolated(html: str, is_right_to_left: bool) -> str:
    """Turn the marks into elements, or drop them if all of this runs left to right."""
    opening, closing = ('<bdi dir="ltr">', "</bdi>") if is_right_to_left else ("", "")
    return html.replace(_RUN_START, opening).replace(_RUN_END, closing)


def _marked(run: re.Match[str]) -> str:
    text = run[0]
    return text if text[0].isalnum() and text[-1].isalnum() else _RUN_START + text + _RUN_END
