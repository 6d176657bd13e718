"""Ranks a user's messages for a query, the same way on both databases.

A message scores the summed rarity of the query words in it, less for being long. It also takes part of its
neighbours' scores, since an answer seldom repeats the question, and part of its chat's. A query that
names a month or a year favours what was said then.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from memory import index, words
from memory.models import Message, User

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


class Hit(NamedTuple):
    message_id: int
    chat_id: int


@dataclass(slots=True)
class _Term:
    holders: set[int]  # the ids of the messages that have it
    rarity: float


@dataclass(slots=True)
class _Candidate:
    chat: int
    parent: int | None
    depth: int
    score: float  # from its own words


_Candidates = dict[int, _Candidate]  # by message id


def rank(user: User, rows: QuerySet[Message], query: str, *, few_rows: bool, with_neighbours: bool) -> list[Hit]:
    """Rank those of `rows` that match, best first.

    With `few_rows`, a word's rarity is judged among them alone, and otherwise among all of the user's messages.
    `with_neighbours` adds the messages beside the best matches, although they hold no word of the query.
    """
    terms = _terms(user, rows, query, few_rows)
    if not terms:
        return []
    candidates = _best_matches(rows, terms)
    chat_scores = _chat_scores(candidates, terms)
    if with_neighbours:
        candidates |= _neighbours(rows, candidates)
    scores = _shared_with_neighbours(candidates)
    timely = _said_at_the_date_in(query, candidates)
    for pk, candidate in candidates.items():
        date_bonus = FOR_THE_DATE if pk in timely else 0
        scores[pk] += FROM_CHAT * chat_scores[candidate.chat] + date_bonus
    return [Hit(pk, candidates[pk].chat) for pk in _best_first(scores)]


def with_ids(ids: Iterable[int]) -> Q:
    """Match these ids, as one piece of SQL: preparing 400 parameters takes longer than the query."""
    listed = ",".join(f"{pk:d}" for pk in ids)
    return Q(pk__in=RawSQL(listed or "NULL", ()))


def _terms(user: User, rows: QuerySet[Message], query: str, few_rows: bool) -> list[_Term]:
    holders = [set(index.matches(user, term)) for term in words.query_terms(query)]
    if not any(holders):
        return []
    if few_rows:
        inside = set(rows.values_list("pk", flat=True))
        holders = [ids & inside for ids in holders]
        total = len(inside)
    else:
        total = Message.objects.filter(user=user).count()
    return [_Term(ids, rarity(len(ids), total)) for ids in holders if ids]


def rarity(holders: int, total: int) -> float:
    """Return BM25's inverse document frequency."""
    others = max(0, total - holders)
    return math.log(1 + (others + 0.5) / (holders + 0.5))


def _best_first(scores: dict[int, float]) -> list[int]:
    """Order ids by score, and equal scores newest first. Two sorts take less time than one by pairs."""
    newest_first = sorted(scores, reverse=True)
    return sorted(newest_first, key=scores.__getitem__, reverse=True)


def _best_matches(rows: QuerySet[Message], terms: list[_Term]) -> _Candidates:
    """Read the best matches in batches, until enough of them have turned out to be among `rows`."""
    scores: dict[int, float] = defaultdict(float)
    for term in terms:
        for pk in term.holders:
            scores[pk] += term.rarity
    ordered = _best_first(scores)
    found: _Candidates = {}
    for start in range(0, len(ordered), CANDIDATES):
        batch = _within(rows).filter(with_ids(ordered[start : start + CANDIDATES]))
        for pk, chat, parent, depth, term_count in batch.values_list("pk", "chat", "parent", "depth", "term_count"):
            brevity = (SHORT_TERMS / max(term_count, SHORT_TERMS)) ** LENGTH_PENALTY
            found[pk] = _Candidate(chat, parent, depth, scores[pk] * brevity)
        if len(found) >= CANDIDATES // 2:
            break
    return found


def _chat_scores(candidates: _Candidates, terms: list[_Term]) -> dict[int, float]:
    """Score each chat as if its candidates were one message."""
    members: dict[int, set[int]] = defaultdict(set)
    for pk, candidate in candidates.items():
        members[candidate.chat].add(pk)
    return {
        chat: sum(term.rarity for term in terms if not term.holders.isdisjoint(ids)) for chat, ids in members.items()
    }


def _neighbours(rows: QuerySet[Message], candidates: _Candidates) -> _Candidates:
    """Find the messages on either side of the best matches, which hold no query word themselves."""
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
    return Message.objects.filter(Exists(rows.filter(pk=OuterRef("pk"))))
