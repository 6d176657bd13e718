"""Users' reports of replies."""

from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils.translation import gettext as _

from chat import alerts, audit, limits
from chat.accounts import rights
from chat.conversations import chats
from chat.errors import Conflict, Refusal
from memory.models import Chat, Occasion, Origin, Report, User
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
        open_reasons = list(message.reports.filter(resolved=False, origin=Origin.USER).values_list("reason", flat=True))
        if reason in open_reasons:  # the same request again
            return
        if len(open_reasons) >= limits.OPEN_REPORTS:
            sentence = _("This reply has %(limit)s reports waiting for a moderator already.")
            raise Conflict(sentence % {"limit": limits.OPEN_REPORTS}, "too_many_reports")
        project = chat.agent.project
        report = message.reports.create(reason=reason, user_id=chat.user_id, project=project)
        if not open_reasons:
            alerts.tell(Occasion.REPORT, project, reverse("admin:memory_report_change", args=[report.pk]))


def within_reach(actor: User) -> QuerySet[Report]:
    if actor.is_superuser:
        return Report.objects.all()
    return Report.objects.exclude(Q(user__is_staff=True) | Q(user__is_superuser=True) | Q(held__is_of_staff=True))


def resolve(actor: User, report: Report) -> bool:
    rights.require(actor, "change_report", over=report.user_id)
    if not Report.objects.filter(pk=report.pk, resolved=False).update(resolved=True):
        return False
    audit.record(actor, "resolve", report, report.user_id)
    return True
