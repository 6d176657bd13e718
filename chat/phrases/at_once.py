"""Screens what a user writes that becomes no message. Only phrases apply, since they cost neither time nor money."""

from django.urls import reverse
from django.utils.translation import gettext as _

from chat import alerts
from chat.errors import Refusal
from chat.phrases import matching
from memory.models import Judge, Occasion, Origin, Place, Project, Report, Rule, User
from memory.storage import writing


def check(user: User, place: Place, texts: list[str], project_id: int | None = None) -> None:
    """Raise Refusal if a rule blocks it. Call it outside any transaction, which would take the report back."""
    matched = report(user, place, texts, project_id)
    if any(rule.blocks for rule in matched):
        raise Refusal(with_notices(_("This is not allowed here, so it was not saved."), matched), "blocked")


def report(user: User, place: Place, texts: list[str], project_id: int | None = None) -> list[Rule]:
    """Return the rules that match. With no project, the text holds in all of the user's, and so do their rules."""
    if not any(texts):
        return []
    projects = [project_id] if project_id else Project.objects.open_to(user)
    rules = Rule.objects.filter(project__in=projects, enabled=True, judge=Judge.PHRASES, on_messages=True)
    matched = []
    for rule in rules.select_related("project"):
        if phrase := next(filter(None, (matching.first_in(text, rule.phrases) for text in texts)), ""):
            _file(user, place, rule, phrase)
            matched.append(rule)
    return matched


def with_notices(sentence: object, matched: list[Rule]) -> str:
    return " ".join(dict.fromkeys([str(sentence), *(rule.notice for rule in matched if rule.notice)]))


def _file(user: User, place: Place, rule: Rule, phrase: str) -> None:
    """Its reason is staff's own phrase, so it holds nothing that an erasure would have to reach."""
    which = {"user": user, "place": place, "rule": rule, "reason": phrase, "resolved": False}
    with writing(user.pk):
        if not Report.objects.filter(**which).exists():
            origin = Origin.BLOCK if rule.blocks else Origin.FLAG
            filed = Report.objects.create(project=rule.project, origin=origin, **which)
            alerts.tell(Occasion.FLAG, rule.project, reverse("admin:memory_report_change", args=[filed.pk]))
