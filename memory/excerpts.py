"""Finds where a query's words stand in a text, and cuts out the stretch that shows most of them."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from memory import words
from memory.words import Sought

MOST_SPELLINGS = 50
_SPACE = re.compile(r"\s")


class Piece(NamedTuple):
    """A stretch of an excerpt."""

    text: str
    matches: bool


class _Match(NamedTuple):
    start: int
    end: int
    stem: str  # of the query's word


def excerpt(text: str, wanted: list[Sought], length: int, near: int | None = None) -> list[Piece]:
    """Cut out about `length` characters, where most of the words are, or else from `near` on."""
    start, matches = _best_stretch(text, wanted, length, near)
    end = min(len(text), start + length)
    pieces = [Piece("…", matches=False)] if start > 0 else []
    position = start
    for match in matches:
        low = max(match.start, position)
        high = min(match.end, end)
        if low < high:
            pieces.append(Piece(text[position:low], matches=False))
            pieces.append(Piece(text[low:high], matches=True))
            position = high
    ellipsis = "…" if end < len(text) else ""
    pieces.append(Piece(text[position:end] + ellipsis, matches=False))
    return [piece for piece in pieces if piece.text]


def spellings(text: str, wanted: list[Sought]) -> list[str]:
    """Return the words of the text that match, as they are written there."""
    written = dict.fromkeys(text[match.start : match.end] for match in _matches(text, wanted))
    return list(written)[:MOST_SPELLINGS]


def _best_stretch(text: str, wanted: list[Sought], length: int, near: int | None) -> tuple[int, list[_Match]]:
    """Return where the excerpt starts, and the matches that may fall inside it."""
    lead = length // 4
    anchor = near or 0
    most_words = 0
    seen = []
    window: deque[_Match] = deque()
    held: Counter[str] = Counter()
    for match in _matches(text, wanted):
        if most_words == len(wanted) and match.start >= max(0, anchor) + length:
            break
        seen.append(match)
        window.append(match)
        held[match.stem] += 1
        while len(window) > 1 and match.end - window[0].start > length - lead:
            held -= Counter([window.popleft().stem])
        if len(held) > most_words:
            most_words = len(held)
            anchor = window[0].start - lead
    if near is not None and 2 * most_words < len(wanted):  # a stray word says less than the meaning does
        anchor = near
    start = max(0, min(anchor, len(text) - length))
    space = _SPACE.search(text, start - 1, start + lead // 2) if start else None
    return space.end() if space else start, seen


def _matches(text: str, wanted: list[Sought]) -> Iterator[_Match]:
    if not wanted:
        return
    stem_matching = _matcher(tuple(wanted), words.languages_of(text))
    for word in words.WORD.finditer(text):
        if word[1]:
            yield from sorted(_within_unspaced(word, wanted))
        elif stem := stem_matching(word[2]):
            yield _Match(*word.span(), stem)


@lru_cache(maxsize=4)
def _matcher(wanted: tuple[Sought, ...], languages: tuple[str, ...]) -> Callable[[str], str | None]:
    """Return what names the query's word that a written one matches. It is kept for the query's other results."""
    by_term = {term: each.stem for each in reversed(wanted) for term in (*each.loose, each.stem)}
    unfinished = [each for each in wanted if each.start]

    @lru_cache(maxsize=10_000)
    def stem_matching(word: str) -> str | None:
        for term in words.terms_of_word(word, languages):
            if term in by_term:
                return by_term[term]
            for each in unfinished:
                if term.startswith(each.start):
                    return each.stem
        return None

    return stem_matching


def _within_unspaced(run: re.Match[str], wanted: list[Sought]) -> Iterator[_Match]:
    for each in wanted:
        for found in re.finditer(re.escape(each.stem), run[0]):
            yield _Match(run.start() + found.start(), run.start() + found.end(), each.stem)
