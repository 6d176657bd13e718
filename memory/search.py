"""Searches a user's messages, notes and chats, for an agent or for the user."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet

from memory import ranking, refused, words
from memory.models import Chat, Message, Note, User
from memory.scope import Scope

SPARE_HITS = 8  # in place of those that turn out to be refused turns


@dataclass(frozen=True)
class ChatMatch:
    chat: Chat
    message: Message | None  # None if only the title matches


def recall(scope: Scope, query: str, limit: int) -> list[Message]:
    """Return the messages that an agent finds, best first."""
    if not scope.rules.keeps_chats:
        return []
    is_one_chat = not scope.rules.crosses_chats
    hits = ranking.rank(scope.user, scope.searchable(), query, few_rows=is_one_chat, with_neighbours=True)
    return refused.without_them(_load([hit.message_id for hit in hits[: limit + SPARE_HITS]]))[:limit]


def among_notes(notes: Iterable[Note], query: str) -> list[Note]:
    """Return the notes that hold words of the query. Those with more and rarer ones come first."""
    terms_by_note = {note: words.terms(note.text) for note in notes}
    scores: dict[Note, float] = defaultdict(float)
    for term in words.query_terms(query):
        holders = [note for note, terms in terms_by_note.items() if term in terms]
        for note in holders:
            scores[note] += ranking.rarity(len(holders), len(terms_by_note))
    return sorted(scores, key=lambda note: (scores[note], note.created_at), reverse=True)


def find_chats(user: User, chats: QuerySet[Chat], query: str, limit: int) -> list[ChatMatch]:
    """Return the chats whose title matches, newest first, then those whose text does, best first."""
    by_text = {
        message.chat_id: ChatMatch(message.chat, message) for message in _best_of_each(user, chats, query, limit)
    }
    titled = chats.filter(title_matches(query)).order_by("-updated_at", "-id")[:limit]
    by_title = [by_text.pop(chat.pk, ChatMatch(chat, None)) for chat in titled]
    return [*by_title, *by_text.values()][:limit]


def title_matches(query: str) -> Q:
    """Match titles in which each word of the query begins a word, so that they are found while it is being typed."""
    typed = words.words(query, query=True)[: words.MAX_QUERY_WORDS]
    if not typed:
        return Q(title__contains=query.strip())
    matches = Q()
    for word in typed:
        stem = words.query_terms(word)[0]
        matches &= Q(title_words__contains=f" {word}") | Q(title_words__contains=f" {stem}")
    return matches


def _best_of_each(user: User, chats: QuerySet[Chat], query: str, limit: int) -> list[Message]:
    """Return the best message of each chat that has a match, best first."""
    rows = Message.objects.filter(Exists(chats.filter(pk=OuterRef("chat"))), user=user, hidden=False)
    best: dict[int, int] = {}
    for hit in ranking.rank(user, rows, query, few_rows=False, with_neighbours=False):
        best.setdefault(hit.chat_id, hit.message_id)
    return _load(list(best.values())[:limit])


def _load(ids: list[int]) -> list[Message]:
    found = Message.objects.select_related("chat").filter(ranking.with_ids(ids)).in_bulk()
    return [found[pk] for pk in ids if pk in found]
