"""Works out where a request belongs: in which chat, after which message, and whether it is there already."""

from itertools import count

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat.conversations import admission, chats, holds
from chat.conversations.exchange import NewMessage
from chat.documents.storing import ReadFile
from chat.errors import Conflict, Refusal
from memory import branches, parts, prepared
from memory.models import Agent, Chat, Message, User
from memory.models.fields import new_key
from memory.parts import Kind
from memory.scope import rules_of


def chat_for(user: User, agent: Agent, chat_id: str, temporary: bool) -> Chat:
    """Return the chat that takes this request, unsaved if it is new.

    If the agent kept no chats before and does now, the temporary chat of this id is deleted to make way.
    """
    keeps_chats = rules_of(agent).keeps_chats
    incognito = temporary and keeps_chats
    chat_id = chat_id or _id_when_none_is_given(user, agent, incognito)
    chat = stored_chat(user, chat_id)
    if chat and chat.holds_lone_turns and keeps_chats and chat.agent_id == agent.pk:
        holds.before_deleting(Chat.objects.filter(pk=chat.pk))
        chat.delete()
        chat = None
    if chat is None:
        return Chat(
            user=user, agent=agent, session_id=chat_id, temporary=incognito or not keeps_chats, incognito=incognito
        )
    if chat.agent_id != agent.pk:
        raise Conflict(_("This chat belongs to another agent."), "wrong_agent")
    if incognito and not chat.incognito:  # or the client would take for temporary what is kept
        raise Conflict(_("This chat is not temporary. Start a new one."), "not_temporary")
    admission.check_unlocked(chat)
    if not keeps_chats and not chat.holds_lone_turns:  # the agent keeps nothing now, so this turn joins no stored chat
        return _aside(user, agent, chat_id)
    chat.agent = agent  # which has its project and version loaded
    return chat


def stored_chat(user: User, chat_id: str) -> Chat | None:
    for chat in _named(user.pk, chat_id):
        chat.user = user
        return chat
    return None


def repeated_question(chat: Chat, request: NewMessage, files: list[ReadFile]) -> Message | None:
    """Return the stored message that this request repeats, or asks another reply to."""
    namesakes = with_client_id(chat, request.message_id)
    if not namesakes:
        return None
    current = namesakes[0]
    if request.regenerate and current.role == "user":
        if current.hidden:
            raise Conflict(_("A moderator has hidden this question, so it cannot be answered again."), "message_hidden")
        return current
    # An edit back to an earlier wording is a new branch, so an edit is compared with the current one alone.
    for message in [current] if request.edits else namesakes:
        if _says_the_same(message, request, files):
            return message
    if not request.edits or current.role != "user":
        raise Conflict("This chat has another message with that id. To edit it, name it in messageId.", "id_reused")
    return None


def parent_for(chat: Chat, request: NewMessage, last: Message) -> Message | None:
    """Return the message that a new one follows. `last` is the end of the shown branch."""
    if chat.holds_lone_turns and not chat.holds_a_clients_history:
        return None
    edited = with_client_id(chat, request.edits) if request.edits else []
    if edited and edited[0].role == "user":
        return edited[0].parent
    # A client keeps messages that were refused, and may lack a reply, so the nearest stored one counts.
    for client_id in request.ancestors:
        if client_id == last.client_id and last.role != "user":
            return last
        if found := with_client_id(chat, client_id):
            ancestor = found[0]
            if ancestor.role == "user":
                ancestor = reply_to(chat, ancestor) or ancestor
            return _past_hidden(chat, ancestor)
    return last


def with_client_id(chat: Chat, client_id: str) -> list[Message]:
    """Return the messages of this id, which an edit shares with its original: the shown one, then the newest."""
    return sorted(branches.in_chat(chat, _namesakes(chat.pk, client_id)), key=_prominence, reverse=True)


def reply_to(chat: Chat, question: Message) -> Message | None:
    """Return the question's shown reply, or else its newest."""
    replies = chat.messages.filter(depth=question.depth + 1, parent=question, role="assistant")
    return max(replies, key=_prominence, default=None)


def _prominence(message: Message) -> tuple[bool, int]:
    return message.shown, message.pk


def _id_when_none_is_given(user: User, agent: Agent, incognito: bool) -> str:
    rules = rules_of(agent)
    if rules.history_is_the_chat or incognito:
        raise Refusal("This agent remembers by chat, so the request needs the chat's id.", "id_required")
    if not rules.keeps_chats:
        return new_key()
    return _standing_id(user, agent)


def _standing_id(user: User, agent: Agent) -> str:
    """Name the one chat that takes all of this user's requests to this agent that name none.

    One that has been moved to another agent is left there, and a new one stands in its place.
    """
    stem = f"standing-{agent.pk}-"
    standing = user.chats.filter(session_id__startswith=stem)
    moved_away = set(standing.exclude(agent=agent).values_list("session_id", flat=True))
    candidates = (f"{stem}{number}" for number in count())
    return next(chat_id for chat_id in candidates if chat_id not in moved_away)


def _aside(user: User, agent: Agent, chat_id: str) -> Chat:
    aside_id = chats.aside_id(chat_id)
    stored = user.chats.filter(session_id=aside_id, temporary=True, agent=agent).first()
    return stored or Chat(user=user, agent=agent, session_id=aside_id, temporary=True)


def _says_the_same(message: Message, request: NewMessage, files: list[ReadFile]) -> bool:
    texts = [part["text"] for part in parts.of_kind(message.parts, Kind.TEXT)]
    if message.role != "user" or texts != request.texts:
        return False
    stored_digests = message.attachments.order_by("id").values_list("digest", flat=True)
    return list(stored_digests) == [each.file.digest for each in files]


def _past_hidden(chat: Chat, message: Message) -> Message:
    """Step over the hidden messages that follow. Clients cannot name them, which must not put them on a side branch."""
    hidden = chat.messages.filter(shown=True, hidden=True)
    while message.shown and (following := hidden.filter(depth=message.depth + 1).first()):
        message = following
    return message


@prepared.rows
def _named(user_id: int, chat_id: str) -> QuerySet[Chat]:
    return Chat.objects.filter(user=user_id, session_id=chat_id)


@prepared.rows
def _namesakes(chat_pk: int, client_id: str) -> QuerySet[Message]:
    return Message.objects.filter(chat=chat_pk, client_id=client_id)
