"""One normaliser for the search index and for queries, so that both see the same words."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

MAX_QUERY_WORDS = 32
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u200c\u200d"
# Indic vowel signs are no letters to \w, but they belong to their word.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_MARKS}\u0900-\u0963\u0981-\u0dff])+)")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_MARK = re.compile(f"[{_MARKS}]")
_VARIANTS = str.maketrans("ٱىةیکøłđı٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "ايهيكoldi01234567890123456789")
# Repeatedly, because a word such as "ألوان" begins as the article does.
_ARTICLE = re.compile(r"^(?:(?:[وف]?[بك]?ال|[وف]?لل)(?=..))+")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
# "May" is a month only with its capital, and not as the first word.
_MONTH = re.compile(rf"\b(?:(?<=.)May|(?i:{'|'.join(month for month in _MONTHS if month != 'may')}))\b")
_stemmer, _stemmer_lock = Stemmer.Stemmer("english", 0), threading.Lock()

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


def fold(text: str) -> str:
    """Without case, accents, Arabic marks or letter variants."""
    if text.isascii():
        return text.lower()
    bare = _MARK.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_VARIANTS)


def words(text: str, *, query: bool = False) -> list[str]:
    """Folded words. Scripts without spaces give pairs of characters, and single ones so that those are found too."""
    folded = fold(text)
    if folded.isascii():
        return _ASCII_WORD.findall(folded)
    found = []
    for run, word in _WORD.findall(folded):
        pairs = [run[n : n + 2] for n in range(len(run) - 1)]
        found += [word] if word else pairs if query and pairs else [*pairs, *run]
    return found


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if not word.isascii():
        return _ARTICLE.sub("", word)
    with _stemmer_lock:
        return str(_stemmer.stemWord(_IRREGULAR.get(word, word)))


def terms(text: str) -> set[str]:
    return {_stem(word[:64]) for word in set(words(text))}


def query_terms(query: str) -> list[str]:
    """Stop words are dropped, unless the query has nothing else."""
    every = list(dict.fromkeys(words(query, query=True)))
    telling = [word for word in every if word not in _STOP_WORDS] or every
    return list(dict.fromkeys(_stem(word[:64]) for word in telling[:MAX_QUERY_WORDS]))


def date_in(query: str) -> tuple[int | None, int | None]:
    """The year and the month that a query names, in English."""
    year, found = re.search(r"\b20\d\d\b", query), _MONTH.search(query)
    return int(year[0]) if year else None, _MONTHS.index(found[0].lower()) + 1 if found else None


def excerpt(text: str, query: str, length: int) -> list[tuple[str, bool]]:
    """About `length` characters around the first match, in pieces, each with whether it matches."""
    wanted, spans, start = set(query_terms(query)), list[tuple[int, int]](), 0
    for match in _WORD.finditer(text):
        if spans and match.start() >= start + length:
            break
        if match[1]:
            hits = (hit for term in wanted for hit in re.finditer(re.escape(term), match[1]))
            found = sorted((match.start() + hit.start(), match.start() + hit.end()) for hit in hits)
        else:
            found = [match.span()] if terms(match[2]) & wanted else []
        if found and not spans:
            start = max(0, min(found[0][0] - length // 4, len(text) - length))
        spans += found
    end = min(len(text), start + length)
    pieces, at = [("…" * (start > 0), False)], start
    for low, high in spans:
        low, high = max(low, at), min(high, end)
        if low < high:
            pieces += [(text[at:low], False), (text[low:high], True)]
            at = high
    return [piece for piece in [*pieces, (text[at:end] + "…" * (end < len(text)), False)] if piece[0]]
