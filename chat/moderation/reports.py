"""Users' reports of replies."""

from django.utils.translation import gettext as _

from chat import audit, limits
from chat.accounts import rights
from chat.conversations import chats
from chat.errors import Refusal
from memory.models import Chat, Report, User
from memory.storage import writing
from memory.values import clean


def file_report(chat: Chat, key: str, reason: str) -> None:
    reason = clean(reason).strip()
    if not 0 < len(reason) <= limits.REPORT_CHARACTERS:
        sentence = _("Give a reason, in at most %(limit)s characters.")
        raise Refusal(sentence % {"limit": f"{limits.REPORT_CHARACTERS:,}"})
    with writing(chat.user_id):
        message = chats.message_of(chat, key)
        if message.role != "assistant":
            raise Refusal("Only a reply can be reported.")
        Report.objects.update_or_create(message=message, defaults={"reason": reason, "resolved": False})


def resolve(actor: User, report: Report) -> None:
    rights.require(actor, "change_report", over=report.message.user_id)
    Report.objects.filter(pk=report.pk).update(resolved=True)
    audit.record(actor, "resolve", report, report.message.user_id)
