"""Budgets that are nearly spent: what a user is told, and what staff are."""

from collections.abc import Iterator
from typing import Any

from django.contrib.auth.models import Group
from django.db.models import F, QuerySet
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from chat import alerts
from chat.usage import budgets
from chat.usage.budgets import NEARLY_SPENT, Allowance
from memory.models import GroupMonth, Occasion, Project, ProjectMonth, User
from memory.storage import writing

_SENTENCES = {
    "daily_token_limit": _("You have used %(percent)s%% of today's tokens."),
    "monthly_cost_limit": _("You have used %(percent)s%% of this month's budget."),
    "group_limit": _("Your group has used %(percent)s%% of its budget for the month."),
    "project_limit": _("This project has used %(percent)s%% of its budget for the month."),
}


def for_user(user: User, project: Project) -> str:
    """Say which of the user's limits is nearest to being spent, if any is near."""
    near = [(each.percent_used, code) for code, each in budgets.applying_to(user, project) if each.is_nearly_spent]
    if not near:
        return ""
    percent, code = max(near)
    return _SENTENCES[code] % {"percent": percent}


def for_staff() -> Iterator[tuple[Group | Project, Allowance]]:
    for group in Group.objects.filter(months__in=_near_in_groups()).select_related("limits"):
        if allowance := budgets.group_cost(group):
            yield group, allowance
    for project in Project.objects.filter(months__in=_near_in_projects()):
        if allowance := budgets.project_cost(project):
            yield project, allowance


def alert_staff() -> None:
    """Do so once a month for each limit."""
    for of_group in _near_in_groups().exclude(warned_at_limit=F("limit")):
        _alert(of_group, None, reverse("admin:auth_group_change", args=[of_group.group_id]))
    for of_project in _near_in_projects().exclude(warned_at_limit=F("limit")):
        _alert(of_project, of_project.project, reverse("admin:memory_project_change", args=[of_project.project_id]))


def _alert(total: Any, project: Project | None, path: str) -> None:
    with writing():
        not_yet_warned = type(total).objects.filter(pk=total.pk).exclude(warned_at_limit=total.limit)
        if not_yet_warned.update(warned_at_limit=total.limit):
            alerts.tell(Occasion.BUDGET, project, path)


def _near_in_groups() -> QuerySet[Any]:
    return _near(GroupMonth.objects.annotate(limit=F("group__limits__shared_monthly_cost_limit")))


def _near_in_projects() -> QuerySet[Any]:
    return _near(ProjectMonth.objects.annotate(limit=F("project__monthly_cost_limit")))


def _near(totals: QuerySet[Any]) -> QuerySet[Any]:
    return totals.filter(month=budgets.this_month(), limit__gt=0, cost__gte=NEARLY_SPENT * F("limit"))
