"""What needs attention, for the admin's first page. Each member of staff is told only of what they may open."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from django.contrib.auth.models import Group
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from chat import providers, wording
from chat.accounts import rights
from chat.admin import lessons
from chat.moderation import reports
from chat.usage import warnings
from chat.web.numbers import count, dollars
from memory.models import Delivery, ModelCall, Outcome, Rule, User

RECENT = timedelta(hours=1)
RECENT_CALLS = 500
CALLS_JUDGED = 6  # a provider is failing if half of its last few have, the newest among them


class Item(NamedTuple):
    sentence: str
    url: str


def needed_by(staff: User) -> list[Item]:
    finders = (_reports, _approvals, _screening, _providers, _budgets, _deliveries, _models)
    return [item for find in finders for item in find(staff)]


def _link(name: str, *args: int, **query: int) -> str:
    return reverse(f"admin:{name}", args=args, query=query)


def _reports(staff: User) -> Iterator[Item]:
    if rights.has(staff, "view_report") and (number := reports.within_reach(staff).filter(resolved=False).count()):
        sentence = _("Open reports: %(count)s") % {"count": count(number)}
        yield Item(sentence, _link("memory_report_changelist", resolved__exact=0))


def _approvals(staff: User) -> Iterator[Item]:
    if rights.has(staff, "view_user") and (number := User.objects.filter(awaiting_approval=True).count()):
        sentence = _("Sign-ups to approve: %(count)s") % {"count": count(number)}
        yield Item(sentence, _link("memory_user_changelist", awaiting_approval__exact=1))


def _screening(staff: User) -> Iterator[Item]:
    may_open = rights.has(staff, "view_rule")
    for rule in Rule.objects.filter(enabled=True).exclude(failing_since=None):
        if may_open or rights.has(staff, "view_report"):
            sentence = _("The screening rule %(name)s is failing, and messages that wait for it: %(count)s. %(why)s")
            values = {
                "name": rule.name,
                "count": count(rule.checks.count()),
                "why": wording.ENDINGS.get(rule.fault, ""),
            }
            yield Item(sentence % values, _link("memory_rule_change", rule.pk) if may_open else "")


def _providers(staff: User) -> Iterator[Item]:
    if not rights.has(staff, "view_modelcall"):
        return
    newest = ModelCall.objects.order_by("-id").values_list("started_at", "outcome", "chosen_model", "version__provider")
    have_failed = defaultdict(list)
    for started_at, outcome, chosen_model, provider in newest[:RECENT_CALLS]:
        if outcome in (Outcome.COMPLETE, Outcome.FAILED) and started_at > timezone.now() - RECENT:
            have_failed[chosen_model.partition("/")[0] if chosen_model else provider].append(outcome == Outcome.FAILED)
    for name in providers.configured():
        last = have_failed[name][:CALLS_JUDGED]
        if last and last[0] and 2 * sum(last) >= len(last):
            sentence = _("The provider %(name)s has failed %(failed)s of its last %(count)s calls.")
            values = {"name": name, "failed": sum(last), "count": len(last)}
            yield Item(sentence % values, _link("memory_modelcall_changelist"))


def _budgets(staff: User) -> Iterator[Item]:
    for holder, allowance in warnings.for_staff():
        is_a_group = isinstance(holder, Group)
        if rights.has(staff, "change_group" if is_a_group else "change_project") or rights.has(staff, "view_modelcall"):
            sentence = _("%(name)s has used %(percent)s%% of its %(limit)s for the month.")
            values = {"name": holder.name, "percent": allowance.percent_used, "limit": dollars(allowance.limit)}
            yield Item(
                sentence % values, _link("auth_group_change" if is_a_group else "memory_project_change", holder.pk)
            )


def _deliveries(staff: User) -> Iterator[Item]:
    failed = Delivery.objects.exclude(fault="")
    if staff.is_superuser and (last := failed.order_by("id").last()):
        sentence = _("Mails and webhooks that could not be sent, and will be tried again: %(count)s (%(why)s).")
        yield Item(sentence % {"count": count(failed.count()), "why": last.fault}, _link("memory_recipient_changelist"))


def _models(staff: User) -> Iterator[Item]:
    for known, sentence in lessons.of_all_models() if rights.has(staff, "view_knownmodel") else ():
        yield Item(f"{known}: {sentence}", _link("memory_knownmodel_change", known.pk))
