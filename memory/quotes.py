"""Finds a quotation in what a user typed, whatever its case, accents, spacing or kind of quotation mark."""

import unicodedata
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import accumulate

from memory import words

LEAST_CHARACTERS = 3  # or any message would do as a receipt
_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


def find(quote: str, text: str) -> str | None:
    """Return the stretch of `text` that the quote stands for, in the user's own spelling."""
    sought = "".join(map(_bare, quote))
    pieces = list(map(_bare, text))
    bare_text = "".join(pieces)
    is_long_enough = len(sought) >= LEAST_CHARACTERS or sought == bare_text
    start = bare_text.find(sought)
    if start < 0 or not sought or not is_long_enough:
        return None
    ends = list(accumulate(map(len, pieces)))
    first = bisect_right(ends, start)
    last = bisect_left(ends, start + len(sought))
    return text[first : last + 1]


@lru_cache(maxsize=20_000)
def _bare(character: str) -> str:
    # Decomposed, so that a Korean syllable is the same whether it was typed whole or in parts.
    return "".join(unicodedata.normalize("NFD", words.fold(character)).translate(_MARKS).split())
