"""Which documents a request can draw on, and which of them it carries whole.

They are taken in the order in which a request has them: the agent's, the folder's, then the attachments. Each is sent
whole if it fits in what is left, so a later one never changes what is cached of an earlier one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from django.db.models import Exists, Q, QuerySet

from memory import clients, document_text, parts, passages, prepared, refused, tokens, words
from memory.blocks import Block, StoredMessage
from memory.closeness import Meaning
from memory.models import Agent, Document, Folder, Passage, Readiness, User
from memory.parts import Kind
from memory.ranking import Query
from memory.scope import Scope, prepared_rows
from memory.values import Json

EXCERPTS = 4
EXCERPT_TOKENS = 2000
WEAKEST_SHARE = 0.5  # of the best passage's score
QUESTION_CHARACTERS = 2000
LABEL_TOKENS = 6
FOLDER_LEAD = "The user wrote these for this folder's chats. Follow them, unless your own instructions say otherwise."


class Stock(NamedTuple):
    """Who has any documents at all. Most have none, which spares their requests the queries for them."""

    agent: bool = True
    user: bool = True


@dataclass(frozen=True)
class Room:
    """What a model can take of documents. `tokens` is a function, since a model's context is slow to look up."""

    tokens: Callable[[], int]
    sees_images: bool
    stock: Stock = field(default_factory=Stock)


@dataclass(frozen=True)
class Shelf:
    documents: list[Document] = field(default_factory=list)
    whole: frozenset[int] = frozenset()
    sees_images: bool = True

    @property
    def searched(self) -> list[Document]:
        return [document for document in self.documents if document.pk not in self.whole]

    def blocks(self, documents: list[Document]) -> list[Block]:
        whole = [each for each in documents if each.pk in self.whole]
        written = [block for each in whole for block in document_text.whole(each, self.sees_images)]
        return written + document_text.listed([each for each in documents if each.pk not in self.whole])


def stock_of(scope: Scope) -> Stock:
    return next(map(Stock._make, _who_has_any(scope.agent.pk or 0, scope.user.pk)), Stock())


def of_agent(agent: Agent, room: Room) -> Shelf:
    if not (agent.pk and room.stock.agent):
        return Shelf(sees_images=room.sees_images)
    documents = agent.documents.filter(status=Readiness.READY).order_by("id")
    return _arranged(list(documents), room, lambda _document: True)


def within_reach(scope: Scope) -> QuerySet[Document]:
    """Return the agent's documents, the chat's folder's, and the attachments of its history."""
    return _within_reach(scope, _folder_id(scope))


def _folder_id(scope: Scope) -> int:
    return (scope.chat and scope.chat.folder_id) or 0


def _within_reach(scope: Scope, folder_id: int) -> QuerySet[Document]:
    own = Q(message__in=_attaching_messages(scope)) | Q(folder=folder_id)
    return Document.objects.filter(Q(agent=scope.agent) | Q(own, user=scope.user), status=Readiness.READY)


@prepared_rows
def _with_their_messages(scope: Scope, folder_id: int) -> QuerySet[Document]:
    return _within_reach(scope, folder_id).select_related("message").defer("message__parts", "message__header")


@prepared.rows
def _instructions_of(folder_id: int) -> QuerySet[Folder, Any]:
    return Folder.objects.filter(pk=folder_id).exclude(instructions="").values_list("instructions", flat=True)


def of(scope: Scope, room: Room, turns: list[StoredMessage]) -> Shelf:
    """Arrange what a request with these turns in view can draw on."""
    if not any(room.stock):
        return Shelf()
    documents = _with_their_messages(scope, _folder_id(scope))
    in_view = {turn.message_id for turn in turns}
    out_of_view = [each.message for each in documents if each.message and each.message_id not in in_view]
    left_out = {each.pk for each in out_of_view} - {each.pk for each in refused.without_them(out_of_view)}
    documents = [each for each in documents if each.message_id not in left_out]

    def may_be_whole(document: Document) -> bool:
        # The log never ends, so its files could not all stay.
        return not (scope.rules.history_is_the_log and document.message_id) or document.message_id in in_view

    return _arranged(sorted(documents, key=_place_in_a_request), room, may_be_whole)


def before_the_history(scope: Scope, shelf: Shelf, turns: list[StoredMessage]) -> list[Block]:
    """Write the layer of a client's system messages, the folder, and attachments whose turns have left the window.

    It begins with the scans of the agent's documents, since a system prompt takes no images.
    """
    scanned = [each for each in shelf.documents if each.agent_id and each.scan_tokens and each.pk in shelf.whole]
    layer = [block for each in scanned for block in document_text.whole(each, shelf.sees_images)[1:]]
    if scope.chat and scope.chat.client and (sent := scope.chat.client["instructions"]):
        layer.append(Block("text", f"<instructions>\n{clients.INSTRUCTIONS_LEAD}\n{sent}\n</instructions>"))
    # By a query of its own, since the folder may just have been deleted.
    for written in _instructions_of(_folder_id(scope)) if _folder_id(scope) and scope.agent.user_instructions else ():
        layer.append(Block("text", f"<instructions>\n{FOLDER_LEAD}\n{written}\n</instructions>"))
    in_view = {turn.message_id for turn in turns}
    return layer + shelf.blocks([each for each in shelf.documents if each.user_id and each.message_id not in in_view])


def filled_in(shelf: Shelf, turns: list[StoredMessage]) -> list[StoredMessage]:
    """Give each turn its attachments, and the passages that were found for it."""
    if not shelf.documents:
        return turns
    searched = {each.pk: each for each in shelf.searched}
    wanted = [pk for turn in turns for pk in turn.excerpt_ids]
    stored = Passage.objects.filter(pk__in=wanted) if wanted else ()
    found = {each.pk: each for each in stored if each.document_id in searched}
    for passage in found.values():
        passage.document = searched[passage.document_id]
    attached = {each.key: each for each in shelf.documents if each.message_id}
    filled = []
    for turn in turns:
        keys = [parts.file_key(part) for part in parts.of_kind(turn.parts, Kind.FILE)]
        if not (keys or turn.found or turn.files):
            filled.append(turn)
            continue
        files = {key: shelf.blocks([attached[key]]) for key in keys if key in attached}
        excerpts = [found[pk] for pk in turn.excerpt_ids if pk in found]
        own = {each.document.key for each in excerpts if each.document.user_id}
        drawn_on = frozenset({*files, *own})
        filled.append(replace(turn, files=files, excerpts=document_text.excerpts(excerpts), documents=drawn_on))
    return filled


def to_look_up(shelf: Shelf, question: StoredMessage) -> str:
    """Return what a question's passages are searched by, or nothing if none are."""
    asked = parts.text_of(question.parts)[:QUESTION_CHARACTERS] if shelf.searched else ""
    return "" if words.is_small_talk(asked) else asked


def excerpts_for(
    scope: Scope, shelf: Shelf, question: StoredMessage, earlier: list[StoredMessage], meaning: Meaning | None
) -> Json | None:
    """Choose the passages for a question's header, of the documents that are too long to send."""
    if not shelf.searched:
        return None
    asked = to_look_up(shelf, question)
    hits = passages.search(scope.user, shelf.searched, Query(asked, meaning), EXCERPTS) if asked else []
    best = [hit.passage for hit in hits if hit.score >= WEAKEST_SHARE * hits[0].score]
    # "What is this?" matches nothing, so a file that has just come is shown from its start.
    new = [each for each in shelf.searched if each.message_id == question.message_id]
    openings = [passage for each in new for passage in each.passages.order_by("id")[:2]]
    in_view = {pk for turn in earlier for pk in turn.excerpt_ids}
    left = min(EXCERPT_TOKENS, scope.agent.memory_max_tokens // 3)
    chosen: dict[int, int] = {}
    for passage in dict.fromkeys(best + openings):
        size = tokens.estimate(passage.text)
        if passage.pk not in in_view and (size <= left or not chosen):
            chosen[passage.pk] = size
            left -= size
    return {"ids": list(chosen), "tokens": sum(chosen.values())} if chosen else None


def size(document: Document, sees_images: bool) -> int:
    return document.tokens + LABEL_TOKENS * document.places + (document.scan_tokens if sees_images else 0)


@prepared.rows
def _who_has_any(agent_id: int, user_id: int) -> QuerySet[User, Any]:
    of_the_agent, of_the_user = Document.objects.filter(agent=agent_id), Document.objects.filter(user=user_id)
    return User.objects.filter(pk=user_id).values_list(Exists(of_the_agent), Exists(of_the_user))


def _attaching_messages(scope: Scope) -> Any:
    if scope.chat and scope.chat.pk and not scope.rules.keeps_chats:  # of its lone turns, only the newest is shown
        return scope.chat.messages.filter(shown=True).values("pk")
    # From the documents, which are few, and not from the log, which is long.
    attaching = Document.objects.filter(user=scope.user).values("message")
    shown = scope.messages().filter(pk__in=attaching, shown=True)
    if scope.rules.history_is_the_log:
        shown = shown.filter(Q(log_position__isnull=False) | Q(chat=scope.chat.pk if scope.chat else None))
    return shown.values("pk")


def _place_in_a_request(document: Document) -> tuple[int, int]:
    return 0 if document.agent_id else 1 if document.folder_id else 2, document.pk


def _arranged(documents: list[Document], room: Room, may_be_whole: Callable[[Document], bool]) -> Shelf:
    left = room.tokens() if documents else 0
    whole = set()
    for document in filter(may_be_whole, documents):
        if (needed := size(document, room.sees_images)) <= left:
            whole.add(document.pk)
            left -= needed
    return Shelf(documents, frozenset(whole), room.sees_images)
