"""Searches a user's messages and notes, as an agent does."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime, time
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

from django.db.models import QuerySet

from memory import closeness, ranking, refused, words
from memory.closeness import Closeness
from memory.index import Holders
from memory.models import Message, Note, Source
from memory.ranking import Hit, Query, Term
from memory.scope import Scope

T = TypeVar("T")

SPARE_HITS = 8  # in place of those that turn out to be refused turns
MESSAGES_AROUND = 3  # on each side


class Days(NamedTuple):
    """In UTC, with both ends included."""

    since: date | None = None
    until: date | None = None

    def conditions(self) -> dict[str, datetime]:
        limits = {"created_at__gte": (self.since, time.min), "created_at__lte": (self.until, time.max)}
        return {name: datetime.combine(day, hour, UTC) for name, (day, hour) in limits.items() if day}


class Recalled(NamedTuple):
    message: Message
    closeness: Closeness | None = None


def recall(scope: Scope, queries: list[Query], limit: int, days: Days) -> list[Recalled]:
    """Return the messages that an agent finds: each query's best, then each one's second best, and so on."""
    if not scope.rules.keeps_chats:
        return []
    rows = scope.searchable().filter(**days.conditions())
    few_rows = not scope.rules.crosses_chats or any(days)
    hits = in_turn([_ranked(scope, rows, query, few_rows)[: limit + SPARE_HITS] for query in queries])
    closest = {hit.message_id: hit.closeness for hit in reversed(hits)}
    best = list(dict.fromkeys(hit.message_id for hit in hits))
    return [Recalled(message, closest[message.pk]) for message in _first_not_refused(best, limit)]


def said_in(scope: Scope, days: Days, limit: int) -> list[Message]:
    """Return what the user said on these days, oldest first. Of too many, it is the first of each chat, then others."""
    if not scope.rules.keeps_chats:
        return []
    said = scope.searchable().filter(role="user", shown=True, term_count__gt=0, **days.conditions())
    by_chat: dict[int, list[int]] = {}
    for pk, chat in said.order_by("created_at", "pk").values_list("pk", "chat"):
        by_chat.setdefault(chat, []).append(pk)
    newest_chats_first = reversed(by_chat.values())
    found = _first_not_refused(in_turn([ids[:limit] for ids in newest_chats_first]), limit)
    return sorted(found, key=lambda message: message.created_at)


def around(scope: Scope, key: str) -> list[Message]:
    """Return a message between those before and after it on its own branch."""
    middle = scope.searchable().filter(user=scope.user, key=key).first() if scope.rules.keeps_chats else None
    if middle is None:
        return []
    depths = (middle.depth - MESSAGES_AROUND, middle.depth + MESSAGES_AROUND)
    nearby = Message.objects.filter(chat=middle.chat_id, depth__range=depths).order_by("shown", "pk")
    parents = dict(nearby.values_list("pk", "parent"))
    children = {parent: child for child, parent in parents.items()}  # the shown one, or else the newest
    path = [middle.pk]
    while (parent := parents[path[0]]) in parents:
        path.insert(0, parent)
    while path[-1] in children:
        path.append(children[path[-1]])
    readable = scope.searchable().filter(chat=middle.chat_id, pk__in=path, term_count__gt=0)
    return refused.without_them(list(readable.order_by("depth")))


def among_notes(notes: Iterable[Note], query: Query, least_closeness: float = closeness.UNRELATED) -> list[Note]:
    """Return the notes that hold words of the query, or are close to it in meaning, best first."""
    by_id = {note.pk: note for note in notes}
    terms = {pk: words.terms(note.text) for pk, note in by_id.items()}

    def holders(word: words.Sought) -> Holders:
        of_any_form = {pk for pk, own in terms.items() if word.is_among(own)}
        return Holders({pk for pk in of_any_form if word.stem in terms[pk]}, of_any_form)

    scores = ranking.word_scores(Term.among(holders(word), len(by_id)) for word in query.words)
    if query.meaning:
        closest = query.meaning.closest(Source.NOTE, {note.user_id for note in by_id.values()}, among=by_id)
        for pk, bonus in closeness.bonuses(closest).items():
            if pk in scores or closest[pk].score >= least_closeness:
                scores[pk] += bonus
    return sorted((by_id[pk] for pk in scores), key=lambda note: (scores[note.pk], note.created_at), reverse=True)


def in_turn(lists: list[list[T]]) -> list[T]:
    """Take the first of each list, then the second of each, and so on, without repeats."""
    return list(dict.fromkeys(each for each in chain.from_iterable(zip_longest(*lists)) if each is not None))


def load(ids: list[int]) -> list[Message]:
    """Return the messages that still exist, in this order."""
    found = Message.objects.select_related("chat").filter(ranking.with_ids(ids)).in_bulk()
    return [found[pk] for pk in ids if pk in found]


def _first_not_refused(ids: list[int], limit: int) -> list[Message]:
    return refused.without_them(load(ids[: limit + SPARE_HITS]))[:limit]


def _ranked(scope: Scope, rows: QuerySet[Message], query: Query, few_rows: bool) -> list[Hit]:
    """Rank them, and if no word matches, take the last word for the start of one."""
    hits = ranking.rank(scope.user, rows, query, few_rows=few_rows, with_neighbours=True)
    if any(hit.words_held for hit in hits):
        return hits
    as_half_a_word = replace(query, meaning=None, is_being_typed=True)
    return ranking.rank(scope.user, rows, as_half_a_word, few_rows=few_rows, with_neighbours=not hits) + hits
