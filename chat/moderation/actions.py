"""What staff can do to a chat. Each checks its permission, and is audited or returns False for no change."""

from chat import audit
from chat.accounts import rights
from chat.calls import titles
from chat.conversations import chats, deleting
from chat.replies import stopping
from chat.screening import turns
from memory import discarding
from memory.models import Chat, Message, Report, User
from memory.storage import writing


def set_hidden(actor: User, message: Message, hidden: bool) -> bool:
    rights.require(actor, "moderate_chat", over=message.user_id)
    if hidden:
        stopping.stop(message)
    chat = message.chat
    with writing(chat.user_id):
        has_changed = Message.objects.filter(pk=message.pk).exclude(hidden=hidden).update(hidden=hidden)
        has_overruled = _overrule_screening(message, hidden)
        has_resolved = hidden and Report.objects.filter(message=message, resolved=False).update(resolved=True)
        if not (has_changed or has_overruled or has_resolved):
            return False
        if hidden:
            discarding.for_hidden(message)
        else:
            discarding.those_lacking(message)
        chat.refresh_from_db(fields=["title", "title_words", "metadata"])  # a model may have just titled it
        if message.depth <= 1 and not chat.metadata.get(titles.RENAMED):
            _let_title_follow(chat, message, hidden)
        chats.set_fields(chat, title=chat.title, title_words=chat.title_words, metadata=chat.metadata)
        audit.record(actor, "hide" if hidden else "unhide", message, chat.user_id)
    return True


def set_locked(actor: User, chat: Chat, locked: bool) -> bool:
    rights.require(actor, "moderate_chat", over=chat.user_id)
    if chat.locked == locked:
        return False
    chats.set_fields(chat, locked=locked)
    if locked:
        chats.stop(chat)
    audit.record(actor, "lock" if locked else "unlock", chat, chat.user_id)
    return True


def stop(actor: User, chat: Chat) -> bool:
    rights.require(actor, "moderate_chat", over=chat.user_id)
    if not chats.stop(chat):
        return False
    audit.record(actor, "stop", chat, chat.user_id)
    return True


def delete(actor: User, chat: Chat) -> None:
    rights.require(actor, "delete_chat", over=chat.user_id)
    audit.record(actor, "delete", chat, chat.user_id)
    with writing(chat.user_id):  # staff have seen to it, so nothing is held for them
        Report.objects.filter(message__chat=chat).update(resolved=True)
        Chat.objects.filter(pk=chat.pk).update(locked=False)
        deleting.delete_chat(chat)


def _overrule_screening(message: Message, hidden: bool) -> bool:
    """Keep screening from showing what a moderator hides, and from calling blocked what they show."""
    screening = turns.screening_of(message)
    overruled = ("withheld",) if hidden else ("withheld", "blocked")
    kept = {name: value for name, value in screening.items() if name not in overruled}
    return kept != screening and bool(Message.objects.filter(pk=message.pk).update(screening=kept))


def _let_title_follow(chat: Chat, message: Message, hidden: bool) -> None:
    """Hide or restore a title that was made from the first turn. A model's gives way to the first words for good."""
    question = message.parent or message
    first_words = chats.title_from(question.parts)
    if hidden and chat.metadata.pop(titles.TITLED_BY_MODEL, False):
        chat.set_title("" if question.hidden else first_words)
    if message is not question:
        return
    if hidden and chat.title == first_words:
        chat.set_title("")
    elif not hidden and not chat.title:
        chat.set_title(first_words)
