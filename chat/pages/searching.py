"""The search of chats and documents, and the place in a chat where one of its results lands."""

import re
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from chat import limits
from chat.conversations.listing import newest_chats
from chat.documents import library
from chat.embedding import queries
from chat.pages.base import signed_in, whole_number
from memory import closeness, excerpts, finding, passages, search, splitting, vectors, words
from memory.closeness import Closeness
from memory.excerpts import Piece
from memory.finding import ChatMatch
from memory.models import Chat, Message, Passage, User
from memory.parts import text_of
from memory.ranking import Query
from memory.values import Json, clean, to_json

CHATS = 20
MESSAGES = 60  # shared among those chats
PASSAGES = 8
CLOSE_IN_MEANING = 5  # messages, and as many passages
RECENT_CHATS = 8  # what the search shows before anything is typed
SNIPPET_CHARACTERS = 160
FEW_PENDING = 20  # not worth a word
_MARKDOWN_SIGNS = re.compile(r"\B\*\*|\*\*\B|`+|^#+ ", re.M)  # and not the ** of 2**10


@dataclass(frozen=True)
class Found:
    url: str
    at: datetime
    snippet: list[Piece]
    is_on_another_branch: bool


@dataclass(frozen=True)
class InChat:
    chat: Chat
    messages: list[Found]
    rest_url: str  # if it has more than these


@signed_in("GET")
def find(request: HttpRequest, user: User) -> HttpResponse:
    """Draw what has the words. What is only close in meaning takes longer, so the page asks for that afterwards."""
    typed = _typed(request)
    own = Chat.objects.kept_by(user)
    if not typed.strip():
        context: Json = {"chats": [InChat(chat, [], "") for chat in newest_chats(own, RECENT_CHATS).chats]}
    elif "meaning" in request.GET:
        return render(request, "chat/search_by_meaning.html", _by_meaning(user, typed))
    else:
        hits = passages.search(user, library.searchable_by(user), Query(typed, is_being_typed=True), 3 * PASSAGES)
        context = {
            "chats": _in_chats(finding.chats_with(user, own, typed, CHATS), typed),
            "passages": _in_documents(hits, typed)[:PASSAGES],
            "has_more": queries.can_have_meaning(),
        }
    return render(request, "chat/search_results.html", context | {"query": typed})


def landing(request: HttpRequest, message: Message) -> Json:
    """Say what to mark in the message that a link leads to, and where the chat's other matches are."""
    if message.hidden:
        return {}
    text = text_of(message.parts)
    if (number := whole_number(request, "piece")) is not None:
        return {"quote": "".join(piece for _start, piece in splitting.pieces(text)[number : number + 1])}
    typed = _typed(request)
    if not typed.strip():
        return {}
    spellings = excerpts.spellings(text, words.sought(typed, while_typing=True))
    found: Json = {"query": typed, "spellings": to_json(spellings)}
    keys = finding.in_one_chat(message.chat, typed)
    if message.key in keys:
        place = keys.index(message.key)
        found["number"] = place + 1
        found["count"] = len(keys)
        found["previous"] = _url(message.chat, keys[place - 1], q=typed)
        found["next"] = _url(message.chat, keys[(place + 1) % len(keys)], q=typed)
    return found


def _typed(request: HttpRequest) -> str:
    """A space at its end stays, since it says that the last word is whole."""
    return clean(request.GET.get("q", ""))[: limits.QUERY_CHARACTERS].lstrip()


def _by_meaning(user: User, typed: str) -> Json:
    pending = vectors.pending_messages(user)
    context: Json = {"pending": pending if pending > FEW_PENDING else 0}
    if meaning := queries.one(user, typed).meaning:
        matches = finding.chats_close_to(user, Chat.objects.kept_by(user), typed, meaning, CLOSE_IN_MEANING)
        hits = passages.search(
            user, library.searchable_by(user), Query(typed, meaning, is_being_typed=True), 5 * PASSAGES
        )
        related = [hit for hit in hits if not hit.has_words and closeness.is_clearly_related(hit.closeness)]
        context |= {"chats": _in_chats(matches, typed), "passages": _in_documents(related, typed)[:CLOSE_IN_MEANING]}
    return context


def _in_chats(matches: list[ChatMatch], typed: str) -> list[InChat]:
    most = _most_from_one_chat([len(match.hits) for match in matches])
    shown = [hit.message_id for match in matches for hit in match.hits[:most]]
    messages = {message.pk: message for message in search.load(shown)}
    wanted = words.sought(typed, while_typing=True)
    listed = []
    for match in matches:
        best = [(messages[hit.message_id], hit.closeness) for hit in match.hits[:most] if hit.message_id in messages]
        found = [_found(message, close, typed, wanted) for message, close in best]
        rest_url = found[0].url if found and len(match.hits) > most else ""
        listed.append(InChat(match.chat, found, rest_url))
    return listed


def _most_from_one_chat(counts: list[int]) -> int:
    """Return the highest cap on each chat's messages that keeps all of them within MESSAGES."""
    return next(cap for cap in range(MESSAGES, 0, -1) if sum(min(count, cap) for count in counts) <= MESSAGES)


def _found(message: Message, close: Closeness | None, typed: str, wanted: list[words.Sought]) -> Found:
    url = _url(message.chat, message.key, piece=close.piece) if close else _url(message.chat, message.key, q=typed)
    return Found(url, message.created_at, _snippet(text_of(message.parts), wanted, close), not message.shown)


def _in_documents(hits: list[passages.Hit], typed: str) -> list[tuple[Passage, list[Piece]]]:
    # An edited message has its own copy of each file, and a page may have several passages.
    by_place: dict[tuple[str, int], passages.Hit] = {}
    for hit in hits:
        by_place.setdefault((hit.passage.document.address, hit.passage.place), hit)
    wanted = words.sought(typed, while_typing=True)
    return [(hit.passage, _snippet(hit.passage.text, wanted, hit.closeness)) for hit in by_place.values()]


def _snippet(text: str, wanted: list[words.Sought], close: Closeness | None) -> list[Piece]:
    pieces = excerpts.excerpt(text, wanted, SNIPPET_CHARACTERS, close.start_in(text) if close else None)
    return [piece._replace(text=_MARKDOWN_SIGNS.sub("", piece.text)) for piece in pieces]


def _url(chat: Chat, key: str, **marking: object) -> str:
    return f"{chat.get_absolute_url()}?{urlencode({'m': key} | marking)}"
