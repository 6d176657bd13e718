"""One normaliser for the search index and for queries, so that both see the same words."""

import re
import threading
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import Stemmer

MAX_QUERY_WORDS = 32
MAX_WORD_LENGTH = 64

# Thai, Japanese, Chinese and Korean.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
# Accents, Hebrew and Arabic vowel marks, the tatweel, and zero-width joiners.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u200c\u200d"
# Indic vowel signs are no letters to \w, but they belong to their word.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_MARKS}\u0900-\u0963\u0981-\u0dff])+)")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_STRETCH = re.compile(r".{1,500}(?:\s|\Z)|.{500}", re.S)
_MARK = re.compile(f"[{_MARKS}]")
_VARIANTS = str.maketrans("ٱىةیکøłđı٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "ايهيكoldi01234567890123456789")
# The Arabic article, with the particles that join it.
# It is removed repeatedly, because a word such as "ألوان" begins as the article does.
_ARTICLE = re.compile(r"^(?:(?:[وف]?[بك]?ال|[وف]?لل)(?=..))+")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
# "May" is a month only with its capital, and not as the first word.
_MONTH = re.compile(rf"\b(?:(?<=.)May|(?i:{'|'.join(month for month in _MONTHS if month != 'may')}))\b")
_YEAR = re.compile(r"\b20\d\d\b")

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()

# Stemming misses these.
_FAMILIES = """go went gone, buy bought, bring brought, think thought, teach taught, catch caught, make made,
    take took taken, give gave given, get got gotten, see saw seen, meet met, run ran, win won, lose lost,
    find found, feel felt, keep kept, write wrote written, speak spoke spoken, eat ate eaten, drink drank,
    drive drove driven, fly flew flown, begin began begun, break broke broken, choose chose chosen, come came,
    draw drew drawn, grow grew grown, know knew known, pay paid, say said, sell sold, send sent, sing sang
    sung, sleep slept, spend spent, swim swam, tell told, build built, hear heard, hold held, ride rode, wear
    wore worn, become became, forget forgot forgotten, child children, man men, woman women, person people,
    foot feet, tooth teeth, mouse mice, wife wives"""
_IRREGULAR = {form: family.split()[0] for family in _FAMILIES.split(",") for form in family.split()}
_STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could d did
    do does doing during each for from had has have having he her here hers him his how i if in into is it its just ll
    m me might more most my no nor not of off on once only or other our out over own re s same she should so some such
    t than that the their them then there these they this those through to too under until up us ve very was we were
    what when where which while who whom whose why will with would you your
    في من الي علي عن مع هل ما ماذا متي اين كيف لماذا هو هي انا انت نحن هم هذا هذه ذلك تلك التي الذي كان كانت ان او و
    لا لم لن قد ثم""".split()  # noqa: SIM905
)


class Piece(NamedTuple):
    """A stretch of an excerpt."""

    text: str
    matches: bool


Span = tuple[int, int]


def fold(text: str) -> str:
    """Remove case, accents, Arabic marks and letter variants."""
    if text.isascii():
        return text.lower()
    # Python takes quadratic time to put a long run of accents in order.
    return "".join(map(_fold_stretch, _STRETCH.findall(text)))


def _fold_stretch(text: str) -> str:
    bare = _MARK.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_VARIANTS)


def words(text: str, *, query: bool = False) -> list[str]:
    """Split a text into folded words.

    Scripts without spaces give pairs of characters. Stored text gives single ones too, so that those can be found.
    """
    folded = fold(text)
    if folded.isascii():
        return _ASCII_WORD.findall(folded)
    found = []
    for unspaced, word in _WORD.findall(folded):
        if word:
            found.append(word)
            continue
        pairs = [unspaced[start : start + 2] for start in range(len(unspaced) - 1)]
        found += pairs
        if not (query and pairs):
            found += list(unspaced)
    return found


def terms(text: str) -> set[str]:
    """Return the stems under which a text is indexed."""
    return {_stem(word[:MAX_WORD_LENGTH]) for word in set(words(text))}


def stems(text: str) -> list[str]:
    """Return the stem of each word, with repeats."""
    return [_stem(word[:MAX_WORD_LENGTH]) for word in words(text)]


def is_small_talk(text: str) -> bool:
    """Say whether a text has no word that is worth looking up."""
    return _STOP_WORDS.issuperset(words(text))


def query_terms(query: str) -> list[str]:
    """Return the stems to look up. Stop words are dropped, unless the query has nothing else."""
    every = _distinct(words(query, query=True))
    telling = [word for word in every if word not in _STOP_WORDS] or every
    return _distinct([_stem(word[:MAX_WORD_LENGTH]) for word in telling[:MAX_QUERY_WORDS]])


def date_in(query: str) -> tuple[int | None, int | None]:
    """Return the year and the month that a query names, in English."""
    named_year = _YEAR.search(query)
    named_month = _MONTH.search(query)
    year = int(named_year[0]) if named_year else None
    month = _MONTHS.index(named_month[0].lower()) + 1 if named_month else None
    return year, month


def excerpt(text: str, query: str, length: int) -> list[Piece]:
    """Cut out about `length` characters around the first match."""
    start, spans = _first_matches(text, set(query_terms(query)), length)
    end = min(len(text), start + length)
    pieces = [Piece("…", matches=False)] if start > 0 else []
    position = start
    for span_start, span_end in spans:
        low = max(span_start, position)
        high = min(span_end, end)
        if low < high:
            pieces.append(Piece(text[position:low], matches=False))
            pieces.append(Piece(text[low:high], matches=True))
            position = high
    ellipsis = "…" if end < len(text) else ""
    pieces.append(Piece(text[position:end] + ellipsis, matches=False))
    return [piece for piece in pieces if piece.text]


def _first_matches(text: str, wanted: set[str], length: int) -> tuple[int, list[Span]]:
    """Return where the excerpt starts, and the matches that may fall inside it."""
    start = 0
    spans: list[Span] = []
    for word in _WORD.finditer(text):
        if spans and word.start() >= start + length:
            break
        found = _matches_in(word, wanted)
        if found and not spans:
            shortly_before = found[0][0] - length // 4
            start = max(0, min(shortly_before, len(text) - length))
        spans += found
    return start, spans


def _matches_in(word: re.Match[str], wanted: set[str]) -> list[Span]:
    unspaced, spaced = word.groups()
    if spaced:
        return [word.span()] if terms(spaced) & wanted else []
    hits = (hit for term in wanted for hit in re.finditer(re.escape(term), unspaced))
    return sorted((word.start() + hit.start(), word.start() + hit.end()) for hit in hits)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if not word.isascii():
        return _ARTICLE.sub("", word)
    with _stemmer_lock:
        return str(_stemmer.stemWord(_IRREGULAR.get(word, word)))


def _distinct(items: list[str]) -> list[str]:
    return list(dict.fromkeys(items))
