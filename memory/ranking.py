"""Ranks a user's messages for a query, the same way on both databases.

A message scores the summed rarity of the query words in it, less for being long, and more for being close in meaning.
It also takes part of its neighbours' scores, since an answer seldom repeats the question, and part of its chat's.
A query that names a month or a year favours what was said then.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import NamedTuple

from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from memory import closeness, index, words
from memory.closeness import Closeness, Meaning
from memory.index import Holders
from memory.models import Message, Source, User

CANDIDATES = 400  # the best matches that are read at a time
MATCHES_WITH_NEIGHBOURS = 12

# The share of another's score that a message takes.
FROM_PARENT = 0.4
FROM_CHILD = 0.25
FROM_TWO_AWAY = 0.2
FROM_CHAT = 0.6

FOR_THE_DATE = 4.0
SHORT_TERMS = 40  # a message with no more different words than this is not marked down
LENGTH_PENALTY = 0.3


@dataclass(frozen=True)
class Query:
    text: str
    meaning: Meaning | None = None
    is_being_typed: bool = False

    @property
    def words(self) -> list[words.Sought]:
        return words.sought(self.text, while_typing=self.is_being_typed)


class Hit(NamedTuple):
    message_id: int
    chat_id: int
    words_held: int
    closeness: Closeness | None


class Term(NamedTuple):
    """A word of the query, among some texts."""

    holders: Holders
    stem_weight: float
    form_weight: float  # which those with the stem earn too

    @classmethod
    def among(cls, holders: Holders, total: int) -> "Term":
        stem_weight = (1 - words.LOOSE_SHARE) * rarity(len(holders.of_the_stem), total)
        return cls(holders, stem_weight, words.LOOSE_SHARE * rarity(len(holders.of_any_form), total))

    def score_of_any(self, ids: set[int]) -> float:
        if not ids.isdisjoint(self.holders.of_the_stem):
            return self.stem_weight + self.form_weight
        return 0 if ids.isdisjoint(self.holders.of_any_form) else self.form_weight


@dataclass(slots=True)
class _Candidate:
    chat: int
    parent: int | None
    depth: int
    score: float  # from its own words and meaning


_Candidates = dict[int, _Candidate]  # by message id


def rank(user: User, rows: QuerySet[Message], query: Query, *, few_rows: bool, with_neighbours: bool) -> list[Hit]:
    """Rank those of `rows` that match, best first.

    With `few_rows`, a word's rarity is judged among them alone, and otherwise among all of the user's messages.
    `with_neighbours` adds the messages beside the best matches, although they do not match.
    Without those, every match of few rows is returned, and otherwise the best few hundred.
    """
    all_inside = cache(lambda: set(rows.values_list("pk", flat=True)))
    terms = _terms(user, query, all_inside if few_rows else None)
    candidates = _best_matches(rows, terms, every=few_rows and not with_neighbours)
    closest = _add_the_closest(candidates, user, rows, query.meaning, all_inside, few_rows) if query.meaning else {}
    if not candidates:
        return []
    chat_scores = _chat_scores(candidates, terms)
    if with_neighbours:
        candidates |= _neighbours(rows, candidates)
    scores = _shared_with_neighbours(candidates)
    timely = _said_at_the_date_in(query.text, candidates)
    for pk, candidate in candidates.items():
        date_bonus = FOR_THE_DATE if pk in timely else 0
        scores[pk] += FROM_CHAT * chat_scores[candidate.chat] + date_bonus
    held = Counter(pk for term in terms for pk in candidates.keys() & term.holders.of_any_form)
    return [Hit(pk, candidates[pk].chat, held[pk], closest.get(pk)) for pk in _best_first(scores)]


def word_scores(terms: Iterable[Term]) -> dict[int, float]:
    """Sum, for each text, the weights of the words that it holds."""
    scores: dict[int, float] = defaultdict(float)
    for term in terms:
        both_weights = term.stem_weight + term.form_weight
        for pk in term.holders.of_the_stem:
            scores[pk] += both_weights
        for pk in term.holders.of_any_form - term.holders.of_the_stem:
            scores[pk] += term.form_weight
    return scores


def with_ids(ids: Iterable[int]) -> Q:
    """Match these ids, as one piece of SQL: preparing 400 parameters takes longer than the query."""
    return Q(pk__in=RawSQL(sql_list(ids), ()))


def sql_list(ids: Iterable[int]) -> str:
    """Write them for an IN (…), which then matches nothing if there are none."""
    return ",".join(f"{pk:d}" for pk in ids) or "NULL"


def _terms(user: User, query: Query, only: Callable[[], set[int]] | None) -> list[Term]:
    holders = [index.holders([user.search_key], word) for word in query.words]
    if not any(each.of_any_form for each in holders):
        return []
    if only:
        holders = [each.among(only()) for each in holders]
    total = len(only()) if only else Message.objects.filter(user=user).count()
    return [Term.among(each, total) for each in holders if each.of_any_form]


def rarity(holders: int, total: int) -> float:
    """Return BM25's inverse document frequency."""
    others = max(0, total - holders)
    return math.log(1 + (others + 0.5) / (holders + 0.5))


def _best_first(scores: dict[int, float]) -> list[int]:
    """Order ids by score, and equal scores newest first. Two sorts take less time than one by pairs."""
    newest_first = sorted(scores, reverse=True)
    return sorted(newest_first, key=scores.__getitem__, reverse=True)


def _best_matches(rows: QuerySet[Message], terms: list[Term], every: bool) -> _Candidates:
    """Read the best matches in batches, until enough of them have turned out to be among `rows`."""
    scores = word_scores(terms)
    ordered = _best_first(scores)
    found: _Candidates = {}
    for start in range(0, len(ordered), CANDIDATES):
        batch = _within(rows).filter(with_ids(ordered[start : start + CANDIDATES]))
        for pk, chat, parent, depth, term_count in batch.values_list("pk", "chat", "parent", "depth", "term_count"):
            brevity = (SHORT_TERMS / max(term_count, SHORT_TERMS)) ** LENGTH_PENALTY
            found[pk] = _Candidate(chat, parent, depth, scores[pk] * brevity)
        if len(found) >= CANDIDATES // 2 and not every:
            break
    return found


def _add_the_closest(
    candidates: _Candidates,
    user: User,
    rows: QuerySet[Message],
    meaning: Meaning,
    all_inside: Callable[[], set[int]],
    few_rows: bool,
) -> dict[int, Closeness]:
    """Raise the scores of the messages that are close in meaning, adding those that are no candidates yet."""
    closest = meaning.closest(Source.MESSAGE, [user.pk], all_inside() if few_rows else None)
    inside = _unscored(rows, closest)
    are_mostly_outside = 2 * len(inside) < len(closest)
    if are_mostly_outside:  # listing all of `rows` takes longer, and so comes second
        closest = meaning.closest(Source.MESSAGE, [user.pk], all_inside())
        inside = _unscored(rows, closest)
    closest = {pk: closest[pk] for pk in inside}
    for pk, bonus in closeness.bonuses(closest).items():
        candidates.setdefault(pk, inside[pk]).score += bonus
    return closest


def _unscored(rows: QuerySet[Message], ids: Iterable[int]) -> _Candidates:
    found = _within(rows).filter(with_ids(ids)).values_list("pk", "chat", "parent", "depth")
    return {pk: _Candidate(chat, parent, depth, score=0) for pk, chat, parent, depth in found}


def _chat_scores(candidates: _Candidates, terms: list[Term]) -> dict[int, float]:
    """Score each chat as if its candidates were one message."""
    members: dict[int, set[int]] = defaultdict(set)
    for pk, candidate in candidates.items():
        members[candidate.chat].add(pk)
    return {chat: sum(term.score_of_any(ids) for term in terms) for chat, ids in members.items()}


def _neighbours(rows: QuerySet[Message], candidates: _Candidates) -> _Candidates:
    """Find the messages on either side of the best matches, which are no candidates themselves."""
    best = heapq.nlargest(MATCHES_WITH_NEIGHBOURS, candidates.values(), key=lambda candidate: candidate.score)
    places = {(match.chat, match.depth + step) for match in best for step in (-1, 1)}
    chats = {chat for chat, _depth in places}
    depths = {depth for _chat, depth in places}
    nearby = _within(rows).filter(chat__in=chats, depth__in=depths, term_count__gt=0)
    return {
        pk: _Candidate(chat, parent, depth, score=0)
        for pk, chat, parent, depth in nearby.values_list("pk", "chat", "parent", "depth")
        if (chat, depth) in places and pk not in candidates
    }


def _shared_with_neighbours(candidates: _Candidates) -> dict[int, float]:
    scores = {pk: candidate.score for pk, candidate in candidates.items()}
    for pk, candidate in candidates.items():
        if candidate.parent not in candidates:
            continue
        parent = candidates[candidate.parent]
        scores[pk] += FROM_PARENT * parent.score
        scores[candidate.parent] += FROM_CHILD * candidate.score
        if parent.parent in candidates:
            scores[pk] += FROM_TWO_AWAY * candidates[parent.parent].score
            scores[parent.parent] += FROM_TWO_AWAY * candidate.score
    return scores


def _said_at_the_date_in(query: str, ids: Iterable[int]) -> set[int]:
    """Pick the messages from the year or month that the query names.

    People speak of a thing soon after it, so a week into the next month counts too.
    """
    year, month = words.date_in(query)
    if not (year or month):
        return set()
    timely = set()
    for pk, said_at in Message.objects.filter(with_ids(ids)).values_list("pk", "created_at"):
        for day in (said_at, said_at - timedelta(days=7)):
            if year in (None, day.year) and month in (None, day.month):
                timely.add(pk)
    return timely


def _within(rows: QuerySet[Message]) -> QuerySet[Message]:
    """Ask for the same rows in a way that keeps SQLite from walking all of the user's messages."""
    if connection.vendor != "sqlite":
        return rows
    return Message.objects.filter(Exists(rows.filter(pk=OuterRef("pk"))))
