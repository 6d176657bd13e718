"""Searches a user's chats, as they do themselves: the last word may be half typed, and every hit counts."""

from dataclasses import dataclass, field

from django.db.models import Exists, OuterRef, Q, QuerySet

from memory import closeness, ranking, words
from memory.closeness import Meaning
from memory.models import Chat, Message, User
from memory.ranking import Hit, Query


@dataclass(frozen=True)
class ChatMatch:
    chat: Chat
    hits: list[Hit] = field(default_factory=list)  # best first, and none if only the title matches


def chats_with(user: User, chats: QuerySet[Chat], typed: str, limit: int) -> list[ChatMatch]:
    """Return the chats whose title matches, newest first, then those whose text does, best first."""
    hits = _rank(user, chats, Query(typed, is_being_typed=True))
    titled = list(chats.filter(title_matches(typed)).order_by("-updated_at", "-id")[:limit])
    return _by_chat(hits, titled, limit)


def chats_close_to(user: User, chats: QuerySet[Chat], typed: str, meaning: Meaning, limit: int) -> list[ChatMatch]:
    """Return the chats with messages that are clearly close in meaning, and that `chats_with` does not show."""
    hits = _rank(user, chats, Query(typed, meaning, is_being_typed=True))
    related = [hit for hit in hits if not hit.words_held and closeness.is_clearly_related(hit.closeness)]
    closest_first = sorted(related, key=lambda hit: hit.closeness or (), reverse=True)
    return _by_chat(closest_first[:limit], [], limit)


def in_one_chat(chat: Chat, typed: str) -> list[str]:
    """Return the keys of the messages that match, on any branch, in the chat's order."""
    rows = chat.messages.filter(hidden=False)
    hits = ranking.rank(chat.user, rows, Query(typed, is_being_typed=True), few_rows=True, with_neighbours=False)
    found = rows.filter(ranking.with_ids(hit.message_id for hit in _without_the_weak(hits)))
    return list(found.order_by("depth", "pk").values_list("key", flat=True))


def title_matches(typed: str) -> Q:
    """Match titles in which each word of the query begins a word, so that they are found while it is being typed."""
    every_word = words.every_sought(typed)
    if not every_word:
        return Q(title__contains=typed.strip())
    matches = Q()
    for folded, word in every_word.items():
        starts = {folded, word.stem, *word.loose}
        matches &= Q(*(Q(title_words__contains=f" {start}") for start in sorted(starts)), _connector=Q.OR)
    return matches


def _rank(user: User, chats: QuerySet[Chat], query: Query) -> list[Hit]:
    rows = Message.objects.filter(Exists(chats.filter(pk=OuterRef("chat"))), user=user, hidden=False)
    return ranking.rank(user, rows, query, few_rows=False, with_neighbours=False)


def _by_chat(hits: list[Hit], first: list[Chat], limit: int) -> list[ChatMatch]:
    grouped: dict[int, list[Hit]] = {chat.pk: [] for chat in first}
    for hit in hits:
        grouped.setdefault(hit.chat_id, []).append(hit)
    ids = list(grouped)[:limit]
    chats = Chat.objects.filter(ranking.with_ids(ids)).in_bulk()
    return [ChatMatch(chats[pk], _without_the_weak(grouped[pk])) for pk in ids if pk in chats]


def _without_the_weak(hits: list[Hit]) -> list[Hit]:
    """Keep those of a chat's hits that hold at least half as many of the words as its best does."""
    most = max((hit.words_held for hit in hits), default=0)
    return [hit for hit in hits if 2 * hit.words_held >= most]
