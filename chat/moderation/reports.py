"""Users' reports of replies."""

from django.utils.translation import gettext as _

from chat import audit, limits
from chat.accounts import rights
from chat.conversations import chats
from chat.errors import Conflict, Refusal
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
        open_reasons = list(message.reports.filter(resolved=False).values_list("reason", flat=True))
        if reason in open_reasons:  # the same request again
            return
        if len(open_reasons) >= limits.OPEN_REPORTS:
            sentence = _("This reply has %(limit)s reports waiting for a moderator already.")
            raise Conflict(sentence % {"limit": limits.OPEN_REPORTS}, "too_many_reports")
        message.reports.create(reason=reason)


def resolve(actor: User, report: Report) -> bool:
    rights.require(actor, "change_report", over=report.message.user_id)
    if not Report.objects.filter(pk=report.pk, resolved=False).update(resolved=True):
        return False
    audit.record(actor, "resolve", report, report.message.user_id)
    return True
