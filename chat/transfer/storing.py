"""Stores one imported chat. Ids are derived from the source's, so a second import adds only what is new."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from chat import wording
from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.conversations import admission, chats, placing
from chat.conversations.resent import SentTurn
from chat.documents import storing, uploads
from chat.documents.storing import ReadFile
from chat.errors import Refusal
from chat.screening import checks
from chat.transfer.formats.pieces import check_length
from chat.transfer.tree import WRONG_SHAPE, BadChat, Conversation, LeftOut, Node, Placed, arrange
from memory import branches, discarding, index, inserts, parts, prepared
from memory.clients import ClientSettings
from memory.models import UNFINISHED, Agent, Chat, Check, Message, User
from memory.parts import Kind, Part
from memory.storage import writing
from memory.values import is_valid_id, to_json

CHAT_WEIGHT = 10_000
MESSAGE_WEIGHT = 1000
TERM_WEIGHT = 20


@dataclass
class _Prepared:
    """A message with all the slow work done, ready for the transaction."""

    message: Message
    parent_key: str | None
    is_on_shown_branch: bool
    terms: list[str]
    files: list[ReadFile]


@dataclass
class Arrival:
    """A chat that is ready to be stored."""

    chat: Chat  # unsaved, and used only if the user has none of its id
    new: list[_Prepared]
    shown_end: int  # a depth
    characters: int  # of its messages' parts
    # Once it is stored.
    is_new: bool = False  # or else it is empty, or all of it was here already
    fault: BadChat | None = None

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds, and more for what is small but slow to store."""
        files = sum(len(read.file.data) for each in self.new for read in each.files)
        messages = sum(MESSAGE_WEIGHT + TERM_WEIGHT * len(each.terms) for each in self.new)
        return CHAT_WEIGHT + self.characters + files + messages


def store(user: User, agent: Agent, conversation: Conversation) -> bool:
    """Store what is new of this chat. Return False if it is empty, or all of it is already here."""
    arrival = prepare(user, agent, conversation)
    if arrival is None:
        return False
    store_all(user, [arrival])
    if arrival.fault:
        raise arrival.fault
    return arrival.is_new


def prepare(user: User, agent: Agent, conversation: Conversation) -> Arrival | None:
    """Do all that is slow, since a transaction keeps other writers waiting. Return None if nothing is new."""
    placed = arrange(conversation)
    if not placed:
        return None
    lengths = [len(to_json(_with_notes_of_missing(entry.node.parts, entry.node))) for entry in placed]
    check_length(max(lengths))
    began, ended = _times(conversation, placed)
    chat_id = _chat_id(user, conversation, placed[0].node, began)
    retention_days = agent.project.retention_days
    if retention_days and ended < timezone.now() - timedelta(days=retention_days):
        raise BadChat(_("It is older than this project keeps chats."))
    if not conversation.remembered:
        _stop_remembering(user, chat_id)

    stored = dict(_keys_and_ids(user.pk, chat_id))
    new = [_prepare(user, chat_id, entry, began) for entry in placed if _key(chat_id, entry.node) not in stored]
    if not new:
        return None
    if conversation.via:
        _let_its_client_find(user, new)
    chat = Chat(user=user, agent=agent, session_id=chat_id, created_at=began or ended, updated_at=ended)
    first = new[0].message
    _fill_in(chat, conversation, first_parts=[] if first.hidden else first.parts)
    shown_end = max((entry.depth for entry in placed if entry.shown), default=0)
    return Arrival(chat, new, shown_end, sum(lengths))


def store_all(user: User, arrivals: list[Arrival], before_indexing: Callable[[], None] = lambda: None) -> None:
    """One transaction takes many, since writing the search index out costs nearly as much for one. Each fails alone."""
    stored: list[_Prepared] = []
    queued: list[int] = []
    with admission.writing_for(user):
        for arrival in arrivals:
            try:
                with transaction.atomic():
                    chat, added = _store(user, arrival)
            except BadChat as fault:
                arrival.fault = fault
                continue
            except WRONG_SHAPE:
                arrival.fault = BadChat(wrong_shape())
                continue
            if added:
                arrival.is_new = True
                stored += added
                queued += checks.queue_for_imported(chat.agent.project, [each.message for each in added])
        before_indexing()
        index.add((each.message.pk, each.terms) for each in stored)
    if queued:
        checks.settle_now(Check.objects.filter(pk__in=queued))


def wrong_shape() -> str:
    return _("Its messages are not laid out as this app's exports are.")


def _store(user: User, arrival: Arrival) -> tuple[Chat, list[_Prepared]]:
    chat_id = arrival.chat.session_id
    chat = placing.stored_chat(user, chat_id)
    stored_ids = dict(_keys_and_ids(user.pk, chat_id)) if chat else {}  # again, since another import may have run
    new = [each for each in arrival.new if each.message.key not in stored_ids]
    if chat is None:
        inserts.insert(chat := arrival.chat)
    elif chat.locked:
        raise BadChat(str(wording.CHAT_LOCKED))
    _insert(chat, new, stored_ids)
    if stored_ids:
        _show_what_is_new(chat, new, arrival.shown_end, arrival.chat.updated_at)
    return chat, new


@prepared.rows
def _keys_and_ids(user_id: int, chat_id: str) -> QuerySet[Message, Any]:
    return Message.objects.filter(chat__user=user_id, chat__session_id=chat_id).values_list("key", "pk")


def id_of(user: User, conversation: Conversation) -> str:
    """Return the id that `store` gives a chat."""
    placed = arrange(conversation)
    return _chat_id(user, conversation, placed[0].node, _times(conversation, placed)[0])


def _let_its_client_find(user: User, new: list[_Prepared]) -> None:
    """Give questions their fingerprints. One with files would need their addresses as the client wrote them."""
    for each in new:
        if each.message.role == "user" and not each.files:
            texts = [part["text"] for part in parts.of_kind(each.message.parts, parts.Kind.TEXT)]
            each.message.fingerprint = SentTurn(texts).fingerprint(user)


def _times(conversation: Conversation, placed: list[Placed]) -> tuple[datetime | None, datetime]:
    """Return when the chat began, if that is known, and when it was last used."""
    times = [entry.node.at for entry in placed if entry.node.at]
    now = timezone.now()
    began = conversation.created_at or min(times, default=None)
    ended = conversation.updated_at or max(times, default=None) or began or now
    return began, min(ended, now)


def _stop_remembering(user: User, chat_id: str) -> None:
    """Take a chat out of the log that has been marked "do not remember" since an earlier import."""
    for chat in user.chats.filter(session_id=chat_id, remembered=True):
        with writing(user.pk):
            chats.set_fields(chat, remembered=False)
            discarding.readers_in_other_chats(chat.messages.all())


def _prepare(user: User, chat_id: str, entry: Placed, began: datetime | None) -> _Prepared:
    node = entry.node
    files, content = _question(user, node) if node.role == "user" else ([], node.parts)
    content = _with_notes_of_missing(content, node)
    terms, stem_count = index.hashed_terms(user, content)
    key = _key(chat_id, node)
    own_fields = {"key": key, "client_id": key} | node.message_fields
    message = inserts.new(
        Message,
        user_id=user.pk,
        role=node.role,
        depth=entry.depth,
        parts=content,
        term_count=stem_count,
        created_at=node.at or began or timezone.now(),
        **own_fields,
    )
    parent_key = _key(chat_id, entry.parent.node) if entry.parent else None
    return _Prepared(message, parent_key, entry.shown, terms, files)


def _question(user: User, node: Node) -> tuple[list[ReadFile], list[Part]]:
    """Read a user's files, and return them with the message's parts. One that is refused leaves a note."""
    files = []
    notes = []
    for upload in node.uploads:
        try:
            files.append(uploads.read(user, upload))
        except Refusal as refusal:
            notes.append(parts.text_part(f"[{refusal}]"))
            node.left_out.append(LeftOut.FILE)
    content = [each.file.as_part() for each in files] + notes + parts.of_kind(node.parts, Kind.TEXT)
    if not (content or node.missing_files):
        content = [parts.text_part("[empty]")]
    return files, [*content, parts.copied_mark()] if parts.is_copied(node.parts) else content


def _with_notes_of_missing(content: list[Part], node: Node) -> list[Part]:
    names = (name[-uploads.NAME_CHARACTERS :] or "A file" for name in node.missing_files)
    return content + [parts.text_part(f"[{name}, which was not imported]") for name in names]


def _fill_in(chat: Chat, conversation: Conversation, first_parts: list[Part]) -> None:
    chat.pinned = conversation.pinned
    if conversation.model or conversation.effort:
        with suppress(Refusal):  # then this site does not offer it
            wanted = (conversation.model, conversation.effort)
            chat.model, chat.effort = choosing.changed(chat.user, chat.agent, Choice(), *wanted)
    chat.via = conversation.via or None
    if conversation.instructions:  # its tools and its effort come again with its client's next request
        chat.client = ClientSettings(instructions=conversation.instructions, tools="[]", effort="")
    chat.archived = conversation.archived
    chat.remembered = conversation.remembered
    title = conversation.title.strip() if isinstance(conversation.title, str) else ""
    chat.set_title(title or chats.title_from(first_parts))


def _insert(chat: Chat, new: list[_Prepared], stored_ids: dict[str, int]) -> None:
    """Parents come before their children."""
    ids = dict(stored_ids)
    for each, pk in zip(new, inserts.next_ids(Message, len(new)), strict=True):
        message = each.message
        message.chat_id = chat.pk
        message.shown = each.is_on_shown_branch and not stored_ids
        message.parent_id = ids[each.parent_key] if each.parent_key else None
        message.id = ids[message.key] = pk
    inserts.insert_all([each.message for each in new])
    try:
        for each in new:
            storing.save_attachments(each.message, each.files)
    except Refusal as refusal:
        raise BadChat(str(refusal)) from None


def _show_what_is_new(chat: Chat, new: list[_Prepared], shown_end: int, ended: datetime) -> None:
    """Show what a later export has added at its end, unless the chat has gone on in Rawi since."""
    added = [each.message for each in new if each.is_on_shown_branch]
    added = [message for message in added if message.depth == shown_end]
    last = branches.last_shown(chat)
    if added and last and last.status not in UNFINISHED and ended >= chat.updated_at:
        branches.show(chat, added[-1])
        Chat.objects.filter(pk=chat.pk).update(updated_at=ended)


def _chat_id(user: User, conversation: Conversation, first: Node, began: datetime | None) -> str:
    source_id = conversation.id
    if conversation.source == "rawi" and began and is_valid_id(source_id):
        # Rawi's own ids are kept, unless this user has a different chat of that name.
        is_taken = user.chats.filter(session_id=source_id).exclude(created_at=began).exists()
        return _digest(source_id, began) if is_taken else source_id
    return _digest(conversation.source, source_id or (first.id, first.parts, began))


def _key(chat_id: str, node: Node) -> str:
    return node.message_fields.get("key") or _digest(chat_id, node.id)


def _digest(*values: object) -> str:
    """Hash values by how Python prints them. That must stay as it is, or a second import would double every chat."""
    return hashlib.blake2b(ascii(values).encode(), digest_size=10).hexdigest()
