"""Finding a user's chat, stopping it, and telling their other tabs when it has changed."""

import hashlib

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from chat.errors import NotFound
from chat.replies import stopping
from chat.runtime import topics
from memory import branches, parts
from memory.models import UNFINISHED, Agent, Chat, Message, User
from memory.parts import Kind, Part
from memory.scope import Scope, rules_of
from memory.storage import writing
from memory.values import clean

TITLE_CHARACTERS = 60


def get(user: User, chat_id: str, lone_turns_too: bool = False) -> Chat:
    own = user.chats.all() if lone_turns_too else user.chats.filter(Q(temporary=False) | Q(incognito=True))
    for chat in own.filter(session_id=clean(chat_id)).select_related("agent__project", "folder"):
        return chat
    raise NotFound(_("There is no such chat."), "chat_not_found")


def get_to_export(user: User, chat_id: str) -> Chat:
    chat = get(user, chat_id)
    if chat.temporary:
        raise NotFound(_("A temporary chat cannot be exported."), "chat_not_found")
    return chat


def message_of(chat: Chat, key: str) -> Message:
    for message in chat.messages.filter(user=chat.user_id, key=clean(key)):  # keys are indexed by user
        return message
    raise NotFound(_("There is no such message."), "message_not_found")


def scope_of(user: User, agent: Agent, chat_id: str) -> Scope:
    """Return what `agent` remembers, in the named chat if that is one of its own."""
    rules = rules_of(agent)
    if not chat_id or not rules.keeps_chats:
        return Scope(user, agent)
    chat = get(user, chat_id)
    if chat.agent == agent:
        return Scope(user, agent, chat)
    if rules.history_is_the_chat:
        raise NotFound(_("This chat belongs to another agent."), "chat_not_found")
    return Scope(user, agent)


def aside_id(chat_id: str) -> str:
    """Name the temporary chat that takes a stored chat's turns once its agent has been changed to keep nothing."""
    return f"aside-{hashlib.blake2b(ascii(chat_id).encode(), digest_size=16).hexdigest()}"


def with_aside(user_id: int, chat_id: str) -> QuerySet[Chat]:
    """Return the chats in which a reply to this chat id may be running."""
    return Chat.objects.filter(user=user_id, session_id__in=(chat_id, aside_id(chat_id)))


def stop(chat: Chat, only_key: str = "") -> bool:
    """End the chat's unfinished reply, and return whether it had one. A request that may come late names its reply."""
    last_messages = filter(None, map(branches.last_shown, with_aside(chat.user_id, chat.session_id)))
    unfinished = [last for last in last_messages if last.status in UNFINISHED and only_key in ("", last.key)]
    for reply in unfinished:
        stopping.stop(reply)
    return bool(unfinished)


def title_from(content: list[Part]) -> str:
    """Make a title from a chat's first message: its first words, or else the name of its first file."""
    opening = " ".join(parts.text_of(content)[:2000].split())
    if not opening and (files := parts.of_kind(content, Kind.FILE)):
        opening = files[0]["filename"]
    if len(opening) <= TITLE_CHARACTERS:
        return opening
    shortened = opening[:TITLE_CHARACTERS]
    whole_words = shortened.rpartition(" ")[0]
    if len(whole_words) > TITLE_CHARACTERS // 2:
        shortened = whole_words
    return f"{shortened}…"


def set_fields(chat: Chat, **fields: object) -> None:
    """Change the row and the object, by an update, since save() could bring a deleted chat back."""
    with writing():
        Chat.objects.filter(pk=chat.pk).update(**fields)
        announce_change(chat)
    for name, value in fields.items():
        setattr(chat, name, value)


def announce_change(chat: Chat) -> None:
    if not chat.holds_lone_turns:
        topics.announce_change(chat.user_id, chat.session_id)
