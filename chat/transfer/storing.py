"""Stores one imported chat. Ids are derived from the source's, so a second import adds only what is new."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from chat import wording
from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.conversations import admission, chats
from chat.conversations.resent import SentTurn
from chat.documents import storing, uploads
from chat.documents.storing import ReadFile
from chat.errors import Refusal
from chat.screening import checks
from chat.transfer.formats.pieces import check_length
from chat.transfer.tree import BadChat, Conversation, LeftOut, Node, Placed, arrange
from memory import branches, discarding, index, parts
from memory.clients import ClientSettings
from memory.models import UNFINISHED, Agent, Chat, Check, Message, User
from memory.parts import Kind, Part
from memory.storage import writing
from memory.values import is_valid_id, to_json


@dataclass
class _Prepared:
    """A message with all the slow work done, ready for the transaction."""

    message: Message
    parent_key: str | None
    is_on_shown_branch: bool
    terms: list[str]
    files: list[ReadFile]


def store(user: User, agent: Agent, conversation: Conversation) -> bool:
    """Store what is new of this chat. Return False if it is empty, or all of it is already here."""
    placed = arrange(conversation)
    if not placed:
        return False
    for entry in placed:
        check_length(len(to_json(_with_notes_of_missing(entry.node.parts, entry.node))))
    began, ended = _times(conversation, placed)
    chat_id = _chat_id(user, conversation, placed[0].node, began)
    retention_days = agent.project.retention_days
    if retention_days and ended < timezone.now() - timedelta(days=retention_days):
        raise BadChat(_("It is older than this project keeps chats."))
    if not conversation.remembered:
        _stop_remembering(user, chat_id)

    stored = Message.objects.filter(chat__user=user, chat__session_id=chat_id)
    stored_keys = set(stored.values_list("key", flat=True))
    # All that is slow comes before the transaction, which keeps other writers waiting.
    new = [_prepare(user, chat_id, entry, began) for entry in placed if _key(chat_id, entry.node) not in stored_keys]
    if not new:
        return False
    if conversation.via:
        _let_its_client_find(user, new)
    with writing(user.pk):
        admission.check_still_active(user)
        stored_ids = dict(stored.values_list("key", "pk"))  # again, since another import may have run meanwhile
        new = [prepared for prepared in new if prepared.message.key not in stored_ids]
        chat = user.chats.filter(session_id=chat_id).first()
        if chat is None:
            chat = Chat(user=user, agent=agent, session_id=chat_id, created_at=began or ended, updated_at=ended)
            first = new[0].message
            _save_new_chat(chat, conversation, first_parts=[] if first.hidden else first.parts)
        elif chat.locked:
            raise BadChat(str(wording.CHAT_LOCKED))
        _insert(chat, new, stored_ids)
        if stored_ids:
            shown_end = max((entry.depth for entry in placed if entry.shown), default=0)
            _show_what_is_new(chat, new, shown_end, ended)
        queued = checks.queue_for_imported(chat.agent.project, [each.message for each in new]) if new else []
    if queued:
        checks.settle_now(Check.objects.filter(pk__in=queued))
    return bool(new)


def id_of(user: User, conversation: Conversation) -> str:
    """Return the id that `store` gives a chat."""
    placed = arrange(conversation)
    return _chat_id(user, conversation, placed[0].node, _times(conversation, placed)[0])


def _let_its_client_find(user: User, new: list[_Prepared]) -> None:
    """Give questions their fingerprints. One with files would need their addresses as the client wrote them."""
    for prepared in new:
        if prepared.message.role == "user" and not prepared.files:
            texts = [part["text"] for part in parts.of_kind(prepared.message.parts, parts.Kind.TEXT)]
            prepared.message.fingerprint = SentTurn(texts).fingerprint(user)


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
    message = Message(
        user=user,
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


def _save_new_chat(chat: Chat, conversation: Conversation, first_parts: list[Part]) -> None:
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
    chat.save(force_insert=True)


def _insert(chat: Chat, new: list[_Prepared], stored_ids: dict[str, int]) -> None:
    is_first_import = not stored_ids
    for prepared in new:
        prepared.message.chat = chat
        prepared.message.shown = prepared.is_on_shown_branch and is_first_import
    Message.objects.bulk_create([prepared.message for prepared in new], batch_size=500)

    # Parents are linked afterwards, since only now do all messages have ids.
    ids = stored_ids | {prepared.message.key: prepared.message.pk for prepared in new}
    links = [(ids[prepared.parent_key], ids[prepared.message.key]) for prepared in new if prepared.parent_key]
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {Message._meta.db_table} SET parent_id = %s WHERE id = %s", links)

    index.add((prepared.message.pk, prepared.terms) for prepared in new)
    for prepared in new:
        try:
            storing.save_attachments(prepared.message, prepared.files)
        except Refusal as refusal:
            raise BadChat(str(refusal)) from None


def _show_what_is_new(chat: Chat, new: list[_Prepared], shown_end: int, ended: datetime) -> None:
    """Show what a later export has added at its end, unless the chat has gone on in Rawi since."""
    added = [prepared.message for prepared in new if prepared.is_on_shown_branch]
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
