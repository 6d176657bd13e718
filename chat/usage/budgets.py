"""Spending limits. They are read from the ledger, so deleting chats resets nothing. Days and months are UTC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import connection
from django.db.models import F, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat.errors import OverLimit
from memory.models import (
    WARMING,
    Agent,
    GroupLimits,
    GroupMonth,
    ModelCall,
    Outcome,
    Project,
    ProjectMonth,
    Purpose,
    User,
)
from memory.models.ledger import read_ids, written_ids
from memory.storage import writing

# A running call's output is not known yet, so this much is set aside for it.
HELD_TOKENS = 4000
HELD_FOR = timedelta(minutes=2)  # or a call whose process was killed would hold it for ever
NEARLY_SPENT = 0.8  # of a limit, from which people are warned
_NOT_IN_DAILY_TOKENS = (Purpose.EMBEDDING, Purpose.SCREENING, *WARMING)  # which Rawi makes on its own account
_USED_UP = {
    "daily_token_limit": gettext_lazy("You have used today's tokens. They reset at %(time)s."),
    "monthly_cost_limit": gettext_lazy("You have used this month's budget. It resets at %(time)s."),
    "group_limit": gettext_lazy("Your group has used its budget for the month. It resets at %(time)s."),
    "project_limit": gettext_lazy("This project has used its budget for the month. It resets at %(time)s."),
}


class UsedUp(OverLimit):
    """Nothing is left of a limit."""


class BudgetIsHeld(OverLimit):
    """Running calls may use up what is left."""


@dataclass(frozen=True)
class Allowance:
    limit: float
    used: float
    resets_at: datetime
    held: Callable[[], float]  # what is set aside for the output of running calls

    @property
    def reset_time(self) -> str:
        """In UTC wherever it is shown, like the days that it goes by."""
        return f"{self.resets_at:%Y-%m-%d %H:%M} UTC"

    @property
    def left(self) -> float:
        return max(0, self.limit - self.used)

    @property
    def percent_used(self) -> int:
        return min(100, int(100 * self.used / self.limit)) if self.limit else 100

    @property
    def is_nearly_spent(self) -> bool:
        return self.limit > 0 and self.used >= NEARLY_SPENT * self.limit


def daily_tokens(user: User) -> Allowance | None:
    limit = _limit_of(user, "daily_token_limit")
    if limit is None:
        return None
    today = timezone.now().date()
    tokens = Sum(F("input_tokens") + F("output_tokens"), default=0)
    calls = ModelCall.objects.paid_by(user).filter(day=today).exclude(purpose__in=_NOT_IN_DAILY_TOKENS)
    used = calls.aggregate(used=tokens)["used"]
    return Allowance(limit, used, _midnight(today + timedelta(days=1)), lambda: _running(calls).count() * HELD_TOKENS)


def monthly_cost(user: User) -> Allowance | None:
    limit = _limit_of(user, "monthly_cost_limit")
    if limit is None:
        return None
    calls = ModelCall.objects.paid_by(user).filter(day__gte=this_month())
    used = calls.aggregate(used=Sum("cost", default=0))["used"]
    return Allowance(limit, used, _next_month(), lambda: _held_cost(calls))


def project_cost(project: Project) -> Allowance | None:
    if project.monthly_cost_limit is None:
        return None
    return Allowance(
        project.monthly_cost_limit, project_spending(project), _next_month(), lambda: _held_cost(project.calls.all())
    )


def project_spending(project: Project) -> float:
    return _spent(project.months.all(), project.calls.all())


def group_cost(group: Group) -> Allowance | None:
    limit = limits_of(group).shared_monthly_cost_limit
    if limit is None:
        return None
    return Allowance(
        limit, group_spending(group), _next_month(), lambda: _held_cost(ModelCall.objects.of_group(group.pk))
    )


def shared_by(user: User | None) -> list[tuple[Group, Allowance]]:
    return [(group, allowance) for group in groups_paying_for(user) if (allowance := group_cost(group))]


def group_spending(group: Group) -> float:
    return _spent(GroupMonth.objects.filter(group=group), ModelCall.objects.of_group(group.pk))


def limits_of(group: Group) -> GroupLimits:
    return getattr(group, "limits", None) or GroupLimits(group_id=group.pk)


def groups_paying_for(user: User | None) -> list[Group]:
    groups = {group.pk: group for payer in (user.with_owner if user else ()) for group in payer.memberships}
    return [groups[pk] for pk in sorted(groups)]  # in one order, so that locking them cannot deadlock


def group_ids_for(user: User | None) -> str | None:
    """Return them as a ledger row holds them."""
    return written_ids(group.pk for group in groups_paying_for(user))


def applying_to(user: User | None, project: Project) -> list[tuple[str, Allowance]]:
    """Return each limit that holds for this user in this project, with the code of its refusal."""
    limits = []
    for payer in user.with_owner if user else ():
        limits.append(("daily_token_limit", daily_tokens(payer)))
        limits.append(("monthly_cost_limit", monthly_cost(payer)))
    limits += [("group_limit", group_cost(group)) for group in groups_paying_for(user)]
    limits.append(("project_limit", project_cost(project)))
    return [(code, allowance) for code, allowance in limits if allowance]


def check(user: User | None, project: Project) -> None:
    """Raise OverLimit if a limit is used up: the user's, their owner's, a group's or the project's."""
    _allowances(user, project)


@contextmanager
def spending(user: User | None, project: Project) -> Iterator[None]:
    """Open the transaction that enters a call in the ledger, once the limits allow it. Raises OverLimit.

    Those under one limit take turns, so each sees the calls before it, with what is set aside for their output.
    """
    if connection.vendor == "postgresql" and not _is_limited(user, project):
        yield  # its one INSERT needs no transaction, which would be two more round trips
        return
    with writing():
        for payer in filter(_has_a_limit, user.with_owner if user else ()):
            User.objects.filter(pk=payer.pk).select_for_update(no_key=True).exists()
        for shared in map(limits_of, groups_paying_for(user)):
            if shared.shared_monthly_cost_limit is not None:
                GroupLimits.objects.filter(pk=shared.pk).select_for_update(no_key=True).exists()
        if project.monthly_cost_limit is not None:
            Project.objects.filter(pk=project.pk).select_for_update(no_key=True).exists()
        if is_held(user, project):
            raise BudgetIsHeld("", "budget_held")
        yield


def is_held(user: User | None, project: Project) -> bool:
    """Say whether running calls may use up what is left of a limit. Raises OverLimit if nothing is left."""
    return any(each.left <= each.held() for each in _allowances(user, project))


def cost_is_used_up(user_id: int | None, project_id: int | None) -> bool:
    """Say whether either has reached its limit in dollars. Embedding counts toward these, and not toward tokens."""
    user = User.objects.filter(pk=user_id).first() if user_id else None
    allowances = [
        *map(monthly_cost, user.with_owner if user else ()),
        *map(group_cost, groups_paying_for(user)),
        *map(project_cost, Project.objects.filter(pk=project_id) if project_id else ()),
    ]
    return any(allowance and not allowance.left for allowance in allowances)


def charge(call: ModelCall) -> None:
    """Add a call to the running totals of its project and its groups. Callers hold `writing`."""
    if not call.cost:
        return
    month = call.day.replace(day=1)
    if call.project_id:
        _add_to_total(ProjectMonth, call.cost, project_id=call.project_id, month=month)
    if call.group_ids:
        still_there = Group.objects.filter(pk__in=read_ids(call.group_ids)).order_by("pk")
        for group_id in still_there.values_list("pk", flat=True):
            _add_to_total(GroupMonth, call.cost, group_id=group_id, month=month)


def site_has_a_cost_limit() -> bool:
    if Agent.objects.filter(model_choice=True, max_reply_cost__isnull=False).exists():
        return True
    return any(map(any_cost_limit, Project.objects.all()))


def any_cost_limit(project: Project) -> bool:
    """Say whether a limit in dollars may apply to someone in this project."""
    if project.monthly_cost_limit is not None or settings.RAWI_MONTHLY_COST_LIMIT is not None:
        return True
    of_groups = GroupLimits.objects.exclude(monthly_cost_limit=None, shared_monthly_cost_limit=None)
    return User.objects.filter(monthly_cost_limit__isnull=False).exists() or of_groups.exists()


def this_month() -> date:
    return timezone.now().date().replace(day=1)


def _limit_of(user: User, name: str) -> float | None:
    """Return the user's own, or else that of their most generous group which has one, or else the site's."""
    own: float | None = getattr(user, name)
    if own is not None:
        return own
    of_groups = [getattr(limits_of(group), name) for group in user.memberships]
    return max((limit for limit in of_groups if limit is not None), default=getattr(settings, f"RAWI_{name.upper()}"))


def _is_limited(user: User | None, project: Project) -> bool:
    shared = [limits_of(group).shared_monthly_cost_limit for group in groups_paying_for(user)]
    shared.append(project.monthly_cost_limit)
    return any(limit is not None for limit in shared) or any(map(_has_a_limit, user.with_owner if user else ()))


def _has_a_limit(user: User) -> bool:
    return any(_limit_of(user, name) is not None for name in ("daily_token_limit", "monthly_cost_limit"))


def _allowances(user: User | None, project: Project) -> list[Allowance]:
    """Return those that apply, or raise OverLimit for the first that is used up."""
    limits = applying_to(user, project)
    for code, allowance in limits:
        if not allowance.left:
            raise _used_up(code, allowance)
    return [allowance for _code, allowance in limits]


def _spent(months: QuerySet[Any], calls: QuerySet[ModelCall]) -> float:
    ended: float = sum(months.filter(month=this_month()).values_list("cost", flat=True))
    unfinished = calls.filter(outcome=Outcome.UNFINISHED, day__gte=this_month())
    return ended + float(unfinished.aggregate(cost=Sum("cost", default=0))["cost"])


def _add_to_total(table: Any, cost: float, **which: Any) -> None:
    total = table.objects.filter(**which)
    if not total.update(cost=F("cost") + cost):
        # The month's first call. Another process may be making the row too.
        table.objects.bulk_create([table(**which)], ignore_conflicts=True)
        total.update(cost=F("cost") + cost)


def _running(calls: QuerySet[ModelCall]) -> QuerySet[ModelCall]:
    return calls.filter(outcome=Outcome.UNFINISHED, started_at__gt=timezone.now() - HELD_FOR)


def _held_cost(calls: QuerySet[ModelCall]) -> float:
    return float(_running(calls).exclude(purpose__in=WARMING).aggregate(cost=Sum("held_cost", default=0))["cost"])


def _used_up(code: str, allowance: Allowance) -> OverLimit:
    sentence = str(_USED_UP[code])
    if allowance.limit == 0:  # no day or month will change that
        sentence = _("Staff have set a spending limit of 0, so no messages can be sent. Ask them to raise it.")
    wait = (allowance.resets_at - timezone.now()).total_seconds()
    return UsedUp(sentence % {"time": allowance.reset_time}, code, wait)


def _next_month() -> datetime:
    early_next_month = this_month() + timedelta(days=32)
    return _midnight(early_next_month.replace(day=1))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
