"""Reports, and what staff can do about them. Each action checks its permission and is audited."""

from django.utils.translation import gettext as _

from chat import audit
from chat.accounts import suspension as accounts
from chat.conversations import chats
from chat.errors import Refusal
from memory import summary
from memory.models import Chat, Message, Report, User
from memory.models.chats import UNFINISHED
from memory.parts import clean
from memory.storage import writing

REASON_CHARACTERS = 2000


def report(chat: Chat, key: str, reason: str) -> None:
    reason = clean(reason).strip()
    if not 0 < len(reason) <= REASON_CHARACTERS:
        raise Refusal(_("Give a reason, in at most %(limit)s characters.") % {"limit": f"{REASON_CHARACTERS:,}"})
    with writing(chat.user_id):
        if (message := chats.message_of(chat, key)).role != "assistant":
            raise Refusal("Only a reply can be reported.")
        Report.objects.update_or_create(message=message, defaults={"reason": reason, "resolved": False})


def set_hidden(actor: User, message: Message, hidden: bool) -> None:
    accounts.require(actor, "moderate_chat", message.user_id)
    if message.status in UNFINISHED:
        chats.stop_reply(message)
    chat = message.chat
    with writing(chat.user_id):
        Message.objects.filter(pk=message.pk).update(hidden=hidden)
        Report.objects.filter(message=message).update(resolved=True)
        summary.discard(summary.drawing_on(chat))
        title = chats.title_from(message.parts)
        if message.depth == 0 and not chat.metadata.get("renamed") and chat.title == (title if hidden else ""):
            chat.set_title("" if hidden else title)
        chats.change(chat, title=chat.title, title_words=chat.title_words)
        audit.record(actor, "hide" if hidden else "unhide", message, chat.user_id)


def set_locked(actor: User, chat: Chat, locked: bool) -> None:
    accounts.require(actor, "moderate_chat", chat.user_id)
    chats.change(chat, locked=locked)
    if locked:
        chats.stop(chat)
    audit.record(actor, "lock" if locked else "unlock", chat, chat.user_id)


def stop(actor: User, chat: Chat) -> None:
    accounts.require(actor, "moderate_chat", chat.user_id)
    chats.stop(chat)
    audit.record(actor, "stop", chat, chat.user_id)


def delete(actor: User, chat: Chat) -> None:
    accounts.require(actor, "delete_chat", chat.user_id)
    audit.record(actor, "delete", chat, chat.user_id)
    chats.delete(Chat.objects.filter(pk=chat.pk))


def resolve(actor: User, reported: Report) -> None:
    accounts.require(actor, "change_report", reported.message.user_id)
    Report.objects.filter(pk=reported.pk).update(resolved=True)
    audit.record(actor, "resolve", reported, reported.message.user_id)
