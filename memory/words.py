"""One normaliser for the search index and for queries, so that both see the same words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import NamedTuple

from memory import stemming

MAX_QUERY_WORDS = 32
MAX_WORD_LENGTH = 64
# A word that is being typed is found from this many letters on, and up to that many.
SHORTEST_START = 3
LONGEST_START = 16
LOOSE_SHARE = 0.7  # of a word's score, which any of its forms earns. The rest is for its very stem.
AS_WRITTEN = "="  # ends the term that holds a word's start, where its stem does not

# Thai, Japanese, Chinese and Korean.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# Accents, Hebrew and Arabic vowel marks, the tatweel, and zero-width joiners.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u200c\u200d"
_WITH_SYMBOLS = r"[a-zA-Z](?:\+\+|#(?![a-zA-Z]))"  # such as C++ and F#
# Indic vowel signs are no letters to \w, but they belong to their word.
WORD = re.compile(rf"([{_UNSPACED}]+)|({_WITH_SYMBOLS}|(?:[^\W_{_UNSPACED}]|[{_MARKS}\u0900-\u0963\u0981-\u0dff])+)")
_ASCII_WORD = re.compile(rf"{_WITH_SYMBOLS}|[a-z0-9]+")
_STRETCH = re.compile(r".{1,500}(?:\s|\Z)|.{500}", re.S)
_MARK = re.compile(f"[{_MARKS}]")
_VARIANTS = str.maketrans("ٱىةیکøłđı٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "ايهيكoldi01234567890123456789")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
# "May" is a month only with its capital, and not as the first word.
_MONTH = re.compile(rf"\b(?:(?<=.)May|(?i:{'|'.join(month for month in _MONTHS if month != 'may')}))\b")
_YEAR = re.compile(r"\b20\d\d\b")

_STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could d did
    do does doing during each for from had has have having he her here hers him his how i if in into is it its just ll
    m me might more most my no nor not of off on once only or other our out over own re s same she should so some such
    t than that the their them then there these they this those through to too under until up us ve very was we were
    what when where which while who whom whose why will with would you your
    في من الي علي عن مع هل ما ماذا متي اين كيف لماذا هو هي انا انت نحن هم هذا هذه ذلك تلك التي الذي كان كانت ان او و
    لا لم لن قد ثم""".split()  # noqa: SIM905
)


class Forms(NamedTuple):
    """Of a word in a stored text."""

    stem: str
    terms: tuple[str, ...]  # all that it is indexed under


class Sought(NamedTuple):
    """A word of a query."""

    stem: str
    loose: frozenset[str]
    start: str = ""  # if it may still be being typed

    def is_among(self, terms: Collection[str]) -> bool:
        if self.stem in terms or not self.loose.isdisjoint(terms):
            return True
        return bool(self.start) and any(term.startswith(self.start) for term in terms)


def fold(text: str) -> str:
    """Remove case, accents, Arabic marks and letter variants."""
    if text.isascii():
        return text.lower()
    # Python takes quadratic time to put a long run of accents in order.
    return "".join(map(_fold_stretch, _STRETCH.findall(text)))


def _fold_stretch(text: str) -> str:
    bare = _MARK.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_VARIANTS)


def words(text: str) -> list[str]:
    """Split a text into folded words."""
    return [folded for word in _split(text) if (folded := fold(word))]


def terms(text: str) -> set[str]:
    """Return what a text is indexed under."""
    found, languages = distinct(text)
    return {term for word in found for term in forms_of(word, languages).terms}


def distinct(text: str) -> tuple[set[str], tuple[str, ...]]:
    """Return a text's different words and its languages, for `forms_of`."""
    # Most of a text is plain words between spaces, which need no pattern.
    pieces = set(_lowered(text).split())
    found = set(filter(str.isalnum, filter(str.isascii, pieces)))
    found.update(_split_lowered(" ".join(pieces - found)))
    return found, stemming.languages_of(found)


def forms_of(word: str, languages: tuple[str, ...]) -> Forms:
    return _forms(word[:MAX_WORD_LENGTH], languages)


def counted(text: str) -> list[tuple[Forms, int]]:
    """Return each different word of a text, and how often it is there."""
    counts = Counter(_split(text))
    languages = stemming.languages_of(set(counts))
    return [(forms_of(word, languages), count) for word, count in counts.items()]


def languages_of(text: str) -> tuple[str, ...]:
    return distinct(text)[1]


def terms_of_word(word: str, languages: tuple[str, ...]) -> tuple[str, ...]:
    """Return the terms of one word as it is written, in a text of these languages."""
    return _forms(_lowered(word[:MAX_WORD_LENGTH]), languages).terms


def is_small_talk(text: str) -> bool:
    """Say whether a text has no word that is worth looking up."""
    return _STOP_WORDS.issuperset(words(text))


def sought(query: str, *, while_typing: bool = False) -> list[Sought]:
    """Return the words to look up. Stop words are dropped, unless the query has nothing else."""
    typed = _query_words(query)
    telling = [word for word in typed if fold(word) not in _STOP_WORDS] or typed
    unfinished = typed[-1] if typed and while_typing and WORD.match(query[-1]) else None
    by_stem: dict[str, Sought] = {}
    for word in _distinct(telling)[:MAX_QUERY_WORDS]:
        each = _sought_word(word, is_unfinished=word == unfinished)
        by_stem.setdefault(each.stem, each)
    return list(by_stem.values())


def every_sought(query: str) -> dict[str, Sought]:
    """Return them by their folded spelling, with the stop words."""
    return {fold(word): _sought_word(word) for word in _query_words(query)[:MAX_QUERY_WORDS]}


def _query_words(query: str) -> list[str]:
    return [word[:MAX_WORD_LENGTH] for word in _split(query, query=True) if fold(word)]


@lru_cache(maxsize=1000)
def _sought_word(word: str, *, is_unfinished: bool = False) -> Sought:
    folded = fold(word)
    stem = stemming.stem(folded)
    start = folded if folded.isascii() else stem  # the latter has only lost its article
    has_start = is_unfinished and SHORTEST_START <= len(start) <= LONGEST_START
    loose = stemming.loose_forms(word, fold, stemming.LATIN_LANGUAGES)
    return Sought(stem, frozenset(loose), start if has_start else "")


def date_in(query: str) -> tuple[int | None, int | None]:
    """Return the year and the month that a query names, in English."""
    named_year = _YEAR.search(query)
    named_month = _MONTH.search(query)
    year = int(named_year[0]) if named_year else None
    month = _MONTHS.index(named_month[0].lower()) + 1 if named_month else None
    return year, month


def _split(text: str, *, query: bool = False) -> list[str]:
    """Split a text into lower-case words, which keep their accents.

    Scripts without spaces give pairs of characters. Stored text gives single ones too, so that those can be found.
    """
    return _split_lowered(_lowered(text), query=query)


def _split_lowered(lowered: str, *, query: bool = False) -> list[str]:
    if lowered.isascii():
        return _ASCII_WORD.findall(lowered)
    found = []
    for unspaced, word in WORD.findall(lowered):
        if word:
            found.append(word)
            continue
        pairs = [unspaced[start : start + 2] for start in range(len(unspaced) - 1)]
        found += pairs
        if not (query and pairs):
            found += list(unspaced)
    return found


def _lowered(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(unicodedata.normalize("NFKC", stretch).casefold() for stretch in _STRETCH.findall(text))


@lru_cache(maxsize=30_000)
def _forms(word: str, languages: tuple[str, ...]) -> Forms:
    folded = fold(word)
    if not folded:  # a mark on its own
        return Forms("", ())
    stem = stemming.stem(folded)
    every = {stem, *stemming.loose_forms(word, fold, languages)}
    # "runni" begins "running", but not its stem.
    longest_start = folded[:-1][:LONGEST_START]
    if folded.isascii() and len(longest_start) >= SHORTEST_START and not stem.startswith(longest_start):
        every.add(longest_start + AS_WRITTEN)
    return Forms(stem, tuple(sorted(every)))  # in one order, since a stored excerpt must be cut the same way each time


def _distinct(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(items))
