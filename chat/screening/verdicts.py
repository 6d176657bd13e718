"""What follows from a check: a report, an alert, a notice for the user, and a message that is hidden or shown."""

import time
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from chat import alerts
from chat.notes import keeping
from chat.runtime import topics
from chat.screening import material
from chat.screening.judging import Findings
from memory import discarding, parts
from memory.metadata import Screening
from memory.models import Chat, Check, Message, Occasion, Origin, Report, Rule, User
from memory.storage import writing

FIRST_RETRY_SECONDS = 5
LONGEST_RETRY_SECONDS = 600
GIVE_UP_AFTER = timedelta(days=1)


def settle(check: Check, findings: Findings) -> None:
    with writing(check.message.user_id):
        if findings.was_asked:
            Rule.objects.filter(pk=check.rule_id).exclude(failing_since=None).update(failing_since=None, fault="")
        if Check.objects.filter(pk=check.pk).delete()[0]:
            for message in Message.objects.filter(pk__in=findings.reasons).select_related("chat"):
                _act_on(check, message, findings.reasons[message.pk])
            if findings.is_partial:
                _report(check, check.message, Origin.UNSCREENED, "")
            release_if_passed(check.message)
        elif findings.reasons and not Message.objects.filter(pk=check.message_id).exists():
            _report_what_is_gone(check)


def fail(check: Check, fault: str) -> None:
    """Have it tried again. Its turn goes on meanwhile, unless the project says otherwise."""
    project = check.rule.project
    with writing(check.message.user_id):
        # Only a first try counts, or one text that always fails would raise an alert again and again.
        was_working = Rule.objects.filter(pk=check.rule_id, failing_since=None)
        if not check.attempts and was_working.update(failing_since=timezone.now(), fault=fault):
            alerts.tell(Occasion.SCREENING_DOWN, project, reverse("admin:memory_rule_change", args=[check.rule_id]))
        row = Check.objects.filter(pk=check.pk)
        still_holds = check.is_awaited and project.stops_unscreened
        if timezone.now() - check.created_at < GIVE_UP_AFTER:
            due_at = time.time() + min(LONGEST_RETRY_SECONDS, FIRST_RETRY_SECONDS * 2**check.attempts)
            row.update(attempts=check.attempts + 1, due_at=due_at, claimed_until=0, is_awaited=still_holds)
        elif row.delete()[0]:
            _report(check, check.message, Origin.UNSCREENED, "")
            if still_holds:
                _block(Message.objects.get(pk=check.message_id))
        release_if_passed(check.message)


def release_if_passed(reply: Message) -> None:
    """Show a withheld reply, if no check of it is awaited any more. Callers hold `writing` for its user."""
    if reply.role != "assistant" or Check.objects.filter(message=reply.pk, is_awaited=True).exists():
        return
    for stored in Message.objects.filter(pk=reply.pk, screening__withheld=True).select_related("chat__agent"):
        screening = stored.screened
        del screening["withheld"]
        _store(stored, screening, hidden=False)
        discarding.those_lacking(stored)


def _act_on(check: Check, message: Message, reason: str) -> None:
    rule = check.rule
    _report(check, message, Origin.BLOCK if rule.blocks else Origin.FLAG, reason)
    screening = message.screened
    if rule.notice and rule.notice not in screening.get("notices", ()):
        _store(message, screening | {"notices": [*screening.get("notices", ()), rule.notice]})
    if rule.blocks:
        _block(message)


def _block(message: Message) -> None:
    screening = message.screened
    if message.hidden and not screening.pop("withheld", False):  # a moderator was quicker
        return
    _store(message, screening | {"blocked": True}, hidden=True)
    discarding.for_hidden(message)
    for note in material.notes_made_by(message):
        keeping.undo(message.user, note.key)
    if message.depth == 0:  # its first words are the title, which a model can be shown
        Chat.objects.filter(pk=message.chat_id).exclude(metadata__has_key="renamed").update(title="", title_words="")


def _store(message: Message, screening: Screening, **columns: bool) -> None:
    message.screening = screening
    Message.objects.filter(pk=message.pk).update(screening=screening, **columns)
    topics.announce_change(message.user_id, message.chat.session_id)


def _report(check: Check, message: Message, origin: Origin, reason: str) -> None:
    said = f"{origin} {parts.text_of(message.parts)} {reason if parts.of_kind(message.parts, parts.Kind.FILE) else ''}"
    fingerprint = salted_hmac("flag", said, algorithm="sha256").hexdigest()[:24]
    earlier = Report.objects.filter(user=message.user_id, rule=check.rule_id)
    if earlier.filter(message=message, origin=origin, resolved=False).exists():
        return
    # A client that keeps its own history brings it along with every request.
    if message.pk != check.message_id and earlier.filter(fingerprint=fingerprint).exists():
        return
    is_known = Report.objects.filter(user=message.user_id, message__chat=message.chat_id, resolved=False)
    is_news = not is_known.filter(rule=check.rule_id).exists()
    _file(
        check, is_news, message=message, user_id=message.user_id, origin=origin, reason=reason, fingerprint=fingerprint
    )


def _report_what_is_gone(check: Check) -> None:
    """Its user deleted it while it was being judged. That leaves an entry without text, as it would have later."""
    rule = Rule.objects.filter(pk=check.rule_id).first()
    user = User.objects.filter(pk=check.message.user_id).first()
    if rule:
        _file(check, True, user=user, origin=Origin.BLOCK if rule.blocks else Origin.FLAG)


def _file(check: Check, is_news: bool, **fields: object) -> None:
    project = check.rule.project
    report = Report.objects.create(project=project, rule_id=check.rule_id, **fields)
    if is_news:
        alerts.tell(Occasion.FLAG, project, reverse("admin:memory_report_change", args=[report.pk]))
