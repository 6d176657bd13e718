"""Stores one imported chat. Ids are derived from the source's, so a second import adds only what is new."""

import hashlib
from datetime import datetime, timedelta

from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from chat.conversations import chats
from chat.documents import uploads
from chat.errors import Refusal
from chat.transfer.tree import BadChat, Conversation, Placed, arrange
from memory import branches, index, parts, summary
from memory.models import Agent, Attachment, Chat, Message, User
from memory.models.chats import UNFINISHED
from memory.storage import writing


def store(user: User, agent: Agent, conversation: Conversation) -> bool:
    """False if the chat is empty, or all of it is already here."""
    if not (placed := arrange(conversation)):
        return False
    times = [entry.node.at for entry in placed if entry.node.at]
    began = conversation.created_at or min(times, default=None)
    chat_id = _chat_id(user, conversation, placed[0], began)
    keys = {entry: entry.node.kept.get("key") or _digest(chat_id, entry.node.id) for entry in placed}
    stored = Message.objects.filter(chat__user=user, chat__session_id=chat_id)
    ended = min(timezone.now(), conversation.updated_at or max(times, default=None) or began or timezone.now())
    if (days := agent.project.retention_days) and ended < timezone.now() - timedelta(days=days):
        raise BadChat(_("It is older than this project keeps chats."))
    if not conversation.remembered:
        _stop_remembering(user, chat_id)
    known = set(stored.values_list("key", flat=True))
    # All that is slow comes before the transaction, which keeps other writers waiting.
    new = {entry: _message(user, entry, keys[entry], began) for entry in placed if keys[entry] not in known}
    if not new:
        return False
    with writing(user.pk):
        ids = dict(stored.values_list("key", "pk"))
        new = {entry: made for entry, made in new.items() if keys[entry] not in ids}
        chat = user.chats.filter(session_id=chat_id).first()
        if chat and chat.locked:
            raise BadChat(_("A moderator has locked this chat."))
        if chat is None:
            chat = Chat(user=user, agent=agent, session_id=chat_id, created_at=began or ended, updated_at=ended)
            chat.pinned, chat.archived, chat.remembered = (
                conversation.pinned,
                conversation.archived,
                conversation.remembered,
            )
            title = conversation.title if isinstance(conversation.title, str) else ""
            chat.set_title(title.strip() or chats.title_from(new[placed[0]][0].parts))
            chat.save(force_insert=True)
        for entry, (message, *_rest) in new.items():
            message.chat, message.shown = chat, entry.shown and not ids
        fresh = not ids
        Message.objects.bulk_create([message for message, *_rest in new.values()], batch_size=500)
        ids |= {message.key: message.pk for message, *_rest in new.values()}
        with connection.cursor() as cursor:
            links = [(ids[keys[entry.parent]], ids[keys[entry]]) for entry in new if entry.parent]
            cursor.executemany(f"UPDATE {Message._meta.db_table} SET parent_id = %s WHERE id = %s", links)
        index.add((message.pk, terms) for message, terms, _files in new.values())
        for message, _terms, files in new.values():
            for file in files:
                file.message = message
                file.save(force_insert=True)
        if not fresh:
            _show_what_is_new(chat, [made[0] for entry, made in new.items() if entry.shown], ended)
    return bool(new)


def _stop_remembering(user: User, chat_id: str) -> None:
    """For a chat that has been marked since an earlier import."""
    for chat in user.chats.filter(session_id=chat_id, remembered=True):
        with writing(user.pk):
            chats.change(chat, remembered=False)
            summary.discard(summary.drawing_on(chat))


def _show_what_is_new(chat: Chat, added: list[Message], ended: datetime) -> None:
    """A later export of a chat that has grown. If it has also gone on in Rawi, that branch stays shown."""
    last = branches.last_shown(chat)
    if added and last and last.status not in UNFINISHED and ended >= chat.updated_at:
        branches.show(chat, added[-1])
        Chat.objects.filter(pk=chat.pk).update(updated_at=ended)


def _message(
    user: User, entry: Placed, key: str, began: datetime | None
) -> tuple[Message, list[str], list[Attachment]]:
    node, files, notes = entry.node, [], []
    for upload in node.uploads if node.role == "user" else ():
        try:
            files.append(uploads.read(upload))
        except Refusal as refusal:
            notes.append(parts.text_part(f"[{refusal}]"))
    content = [*(file.as_part() for file in files), *notes, *node.parts]
    if node.role == "user":
        content = [part for part in content if part["type"] in ("text", "file")] or [parts.text_part("[empty]")]
    terms = index.hashed_terms(user, content)
    fields = {"key": key, "client_id": key} | node.kept
    created_at = node.at or began or timezone.now()
    message = Message(user=user, role=node.role, depth=entry.depth, parts=content, created_at=created_at, **fields)
    message.term_count = len(terms)
    return message, terms, files


def _chat_id(user: User, conversation: Conversation, first: Placed, began: datetime | None) -> str:
    own = conversation.id
    # Rawi's own ids are kept, unless this user has a different chat of that name.
    if conversation.source == "rawi" and began and parts.is_valid_id(own):
        return _digest(own, began) if user.chats.filter(session_id=own).exclude(created_at=began).exists() else own
    return _digest(conversation.source, own or (first.node.id, first.node.parts, began))


def _digest(*values: object) -> str:
    return hashlib.blake2b(ascii(values).encode(), digest_size=10).hexdigest()
