"""Ranks a user's messages for a query, the same way on both databases.

A message scores the summed rarity of the query words in it, less for being long. It also takes part of its
neighbours' scores, since an answer seldom repeats the question, and part of its chat's. A query that
names a month or a year favours what was said then.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

from memory import index, words
from memory.models import Chat, Message, Mode, User
from memory.parts import SEARCH_PART, Json, Part, text_of
from memory.scope import Scope

CANDIDATES = 400
RESULT_LENGTH = 1500
FROM_PARENT, FROM_CHILD, FROM_TWO_AWAY, FROM_CHAT = 0.4, 0.25, 0.2, 0.6
FOR_THE_DATE = 4.0
LENGTH_PENALTY = 0.3
_PLACE = ("chat", "parent", "depth")
SHORT_TERMS = 40  # a message with no more different words than this is not marked down


@dataclass(frozen=True)
class ChatMatch:
    chat: Chat
    message: Message | None


@dataclass(slots=True)
class _Candidate:
    chat: int
    parent: int | None
    depth: int
    score: float


def recall(scope: Scope, query: str, limit: int) -> list[Message]:
    """What an agent finds, best first."""
    if scope.mode == Mode.NONE:
        return []
    rows = scope.messages()
    ranked = _rank(scope.user, rows, query, narrow=scope.mode == Mode.SESSION, with_replies=True)
    return _load([pk for pk, _chat in ranked[:limit]])


def find_chats(user: User, chats: QuerySet[Chat], query: str, limit: int) -> list[ChatMatch]:
    """Chats whose title matches, newest first, then those whose text does, best first."""
    titled = chats.filter(title_matches(query)).order_by("-updated_at", "-id")[:limit]
    rows = Message.objects.filter(Exists(chats.filter(pk=OuterRef("chat"))), user=user, hidden=False)
    best: dict[int, int] = {}
    for pk, chat_id in _rank(user, rows, query, narrow=False, with_replies=False):
        best.setdefault(chat_id, pk)
    found = {m.chat_id: ChatMatch(m.chat, m) for m in _load(list(best.values())[:limit])}
    return [*(found.pop(chat.pk, ChatMatch(chat, None)) for chat in titled), *found.values()][:limit]


def expanded(scope: Scope, parts: list[Part]) -> list[Part]:
    """A search's stored output is message keys. This gives their text, less what is deleted, hidden or forgotten."""
    return [
        part | {"output": {"results": _results(scope, part)}}
        if part["type"] == SEARCH_PART and isinstance(part.get("output"), dict) and "messages" in part["output"]
        else part
        for part in parts
    ]


def _results(scope: Scope, part: Part) -> list[Json]:
    keys, query = part["output"]["messages"], str(part["input"].get("query", ""))
    found = {m.key: m for m in scope.messages().filter(user=scope.user, key__in=keys).select_related("chat")}
    return [
        {
            "chat": message.chat.session_id,
            "message": message.key,
            "role": message.role,
            "date": f"{message.created_at:%Y-%m-%d}",
            "text": "".join(piece for piece, _ in words.excerpt(text_of(message.parts), query, RESULT_LENGTH)),
        }
        for message in (found[key] for key in keys if key in found)
    ]


def title_matches(query: str) -> Q:
    """Every word must begin a word of the title, so that titles are found while they are being typed."""
    typed = words.words(query, query=True)[: words.MAX_QUERY_WORDS]
    if not typed:
        return Q(title__contains=query.strip())
    each = (Q(title_words__contains=f" {w}") | Q(title_words__contains=f" {words.query_terms(w)[0]}") for w in typed)
    return Q(*each)


def _load(ids: list[int]) -> list[Message]:
    found = Message.objects.select_related("chat").filter(_among(ids)).in_bulk()
    return [found[pk] for pk in ids if pk in found]


def _rank(
    user: User, rows: QuerySet[Message], query: str, *, narrow: bool, with_replies: bool
) -> list[tuple[int, int]]:
    """The id and chat id of each message found, best first."""
    postings = [ids for term in words.query_terms(query) if (ids := set(index.matches(user, term)))]
    if not postings:
        return []
    if narrow:
        inside = set(rows.values_list("pk", flat=True))
        postings, total = [found for ids in postings if (found := ids & inside)], len(inside)
    else:
        total = Message.objects.filter(user=user).count()
    weights = [math.log(1 + (max(0, total - len(ids)) + 0.5) / (len(ids) + 0.5)) for ids in postings]
    matched: dict[int, float] = defaultdict(float)
    for ids, weight in zip(postings, weights, strict=True):
        for pk in ids:
            matched[pk] += weight
    candidates = dict(_best_in_scope(rows, matched))

    in_chat = defaultdict(set)
    for pk, candidate in candidates.items():
        in_chat[candidate.chat].add(pk)
    chat_scores = {
        chat: sum(weight for ids, weight in zip(postings, weights, strict=True) if not ids.isdisjoint(members))
        for chat, members in in_chat.items()
    }
    if with_replies:
        candidates |= _neighbours(rows, candidates)
    scores, timely = _with_neighbours(candidates), _said_about(candidates, *words.date_in(query))
    for pk, candidate in candidates.items():
        scores[pk] += FROM_CHAT * chat_scores[candidate.chat] + FOR_THE_DATE * (pk in timely)
    return [(pk, candidates[pk].chat) for pk in sorted(scores, key=lambda pk: (scores[pk], pk), reverse=True)]


def _said_about(ids: Iterable[int], year: int | None, month: int | None) -> set[int]:
    """People speak of a thing soon after it, so a week into the next month counts too."""
    if not (year or month):
        return set()
    return {
        pk
        for pk, said_at in Message.objects.filter(_among(ids)).values_list("pk", "created_at")
        for at in (said_at, said_at - timedelta(days=7))
        if year in (None, at.year) and month in (None, at.month)
    }


def _among(ids: Iterable[int]) -> Q:
    """As one piece of SQL: preparing 400 parameters takes longer than the query."""
    return Q(pk__in=RawSQL(",".join(f"{pk:d}" for pk in ids) or "NULL", ()))


def _best_in_scope(rows: QuerySet[Message], matched: dict[int, float]) -> Iterator[tuple[int, _Candidate]]:
    ordered, found = sorted(sorted(matched, reverse=True), key=matched.__getitem__, reverse=True), 0
    for n in range(0, len(ordered), CANDIDATES):
        batch = _within(rows).filter(_among(ordered[n : n + CANDIDATES]))
        for pk, terms, *place in batch.values_list("pk", "term_count", *_PLACE):
            found += 1
            yield pk, _Candidate(*place, matched[pk] * (SHORT_TERMS / max(terms, SHORT_TERMS)) ** LENGTH_PENALTY)  # type: ignore[call-arg]
        if found >= CANDIDATES // 2:
            return


def _within(rows: QuerySet[Message]) -> QuerySet[Message]:
    """The same rows, asked for in a way that keeps SQLite from walking all of the user's messages."""
    return Message.objects.filter(Exists(rows.filter(pk=OuterRef("pk"))))


def _neighbours(rows: QuerySet[Message], candidates: dict[int, _Candidate]) -> dict[int, _Candidate]:
    """The messages on either side of the best matches, which hold no query word themselves."""
    best = heapq.nlargest(12, candidates.values(), key=lambda candidate: candidate.score)
    beside = {(c.chat, c.depth + step) for c in best for step in (-1, 1)}
    nearby = _within(rows).filter(chat__in={c for c, _ in beside}, depth__in={d for _, d in beside}, term_count__gt=0)
    found = {pk: _Candidate(*place, 0) for pk, *place in nearby.values_list("pk", *_PLACE)}  # type: ignore[call-arg]
    return {pk: c for pk, c in found.items() if (c.chat, c.depth) in beside and pk not in candidates}


def _with_neighbours(candidates: dict[int, _Candidate]) -> dict[int, float]:
    scores = {pk: candidate.score for pk, candidate in candidates.items()}
    for pk, candidate in candidates.items():
        if candidate.parent is None or (parent := candidates.get(candidate.parent)) is None:
            continue
        scores[pk] += FROM_PARENT * parent.score
        scores[candidate.parent] += FROM_CHILD * candidate.score
        if parent.parent is not None and (grandparent := candidates.get(parent.parent)):
            scores[pk] += FROM_TWO_AWAY * grandparent.score
            scores[parent.parent] += FROM_TWO_AWAY * candidate.score
    return scores
