"""Spending limits. They are read from the ledger, so deleting chats resets nothing. Days and months are UTC."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from django.conf import settings
from django.db.models import Count, F, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from chat.errors import OverLimit
from memory.models import WARMING, Agent, ModelCall, Outcome, Project, ProjectMonth, Purpose, User
from memory.storage import writing

# A running call's output is not known yet, so this much is set aside for it.
HELD_TOKENS = 4000
HELD_FOR = timedelta(minutes=2)  # or a call whose process was killed would hold it for ever
_NOT_IN_DAILY_TOKENS = (Purpose.EMBEDDING, *WARMING)  # none of which has any output


class BudgetIsHeld(OverLimit):
    """Running calls may use up what is left."""


@dataclass(frozen=True)
class Allowance:
    limit: float
    used: float
    resets_at: datetime

    @property
    def reset_time(self) -> str:
        """In UTC wherever it is shown, like the days that it goes by."""
        return f"{self.resets_at:%Y-%m-%d %H:%M} UTC"

    @property
    def left(self) -> float:
        return max(0, self.limit - self.used)


def daily_tokens(user: User) -> Allowance | None:
    limit = settings.RAWI_DAILY_TOKEN_LIMIT if user.daily_token_limit is None else user.daily_token_limit
    if limit is None:
        return None
    today = timezone.now().date()
    tokens = Sum(F("input_tokens") + F("output_tokens"), default=0)
    used = user.calls.filter(day=today).exclude(purpose__in=_NOT_IN_DAILY_TOKENS).aggregate(used=tokens)["used"]
    return Allowance(limit, used, _midnight(today + timedelta(days=1)))


def monthly_cost(user: User) -> Allowance | None:
    limit = settings.RAWI_MONTHLY_COST_LIMIT if user.monthly_cost_limit is None else user.monthly_cost_limit
    if limit is None:
        return None
    used = user.calls.filter(day__gte=this_month()).aggregate(used=Sum("cost", default=0))["used"]
    return Allowance(limit, used, _next_month())


def project_cost(project: Project) -> Allowance | None:
    if project.monthly_cost_limit is None:
        return None
    return Allowance(project.monthly_cost_limit, project_spending(project), _next_month())


def project_spending(project: Project) -> float:
    ended = sum(project.months.filter(month=this_month()).values_list("cost", flat=True))
    unfinished = project.calls.filter(outcome=Outcome.UNFINISHED, day__gte=this_month())
    return ended + float(unfinished.aggregate(cost=Sum("cost", default=0))["cost"])


def check(user: User | None, project: Project) -> tuple[Allowance | None, ...]:
    """Raise OverLimit if any of the three limits is used up. Return the day's, the month's and the project's."""
    day, month = (daily_tokens(user), monthly_cost(user)) if user else (None, None)
    if day and not day.left:
        raise _used_up(_("You have used today's tokens. They reset at %(time)s."), "daily_token_limit", day)
    if month and not month.left:
        raise _used_up(_("You have used this month's budget. It resets at %(time)s."), "monthly_cost_limit", month)
    if (shared := project_cost(project)) and not shared.left:
        raise _used_up(
            _("This project has used its budget for the month. It resets at %(time)s."), "project_limit", shared
        )
    return day, month, shared


@contextmanager
def spending(user: User | None, project: Project) -> Iterator[None]:
    """Open the transaction that enters a call in the ledger, once the limits allow it. Raises OverLimit.

    Those under one limit take turns, so each sees the calls before it, with what is set aside for their output.
    """
    with writing(user.pk if user and _has_a_limit(user) else None):
        if project.monthly_cost_limit is not None:
            Project.objects.filter(pk=project.pk).select_for_update(no_key=True).exists()
        if is_held(user, project):
            raise BudgetIsHeld("", "budget_held")
        yield


def is_held(user: User | None, project: Project) -> bool:
    """Say whether running calls may use up what is left of a limit. Raises OverLimit if nothing is left."""
    day, month, shared = check(user, project)
    if user and (day or month):
        own = _held(user.calls.filter(day__gte=timezone.now().date() - timedelta(days=1)))
        if (day and day.left <= own["calls"] * HELD_TOKENS) or (month and month.left <= own["cost"]):
            return True
    return shared is not None and shared.left <= _held(project.calls.all())["cost"]


def cost_is_used_up(user_id: int | None, project_id: int | None) -> bool:
    """Say whether either has reached its limit in dollars. Embedding counts toward these, and not toward tokens."""
    allowances = [
        *map(monthly_cost, User.objects.filter(pk=user_id) if user_id else ()),
        *map(project_cost, Project.objects.filter(pk=project_id) if project_id else ()),
    ]
    return any(allowance and not allowance.left for allowance in allowances)


def charge_project(call: ModelCall) -> None:
    """Add a call to its project's running total. Callers hold `writing`."""
    if not (call.cost and call.project_id):
        return
    month = call.day.replace(day=1)
    total = ProjectMonth.objects.filter(project=call.project_id, month=month)
    if not total.update(cost=F("cost") + call.cost):
        # The month's first call. Another process may be making the row too.
        ProjectMonth.objects.bulk_create([ProjectMonth(project_id=call.project_id, month=month)], ignore_conflicts=True)
        total.update(cost=F("cost") + call.cost)


def site_has_a_cost_limit() -> bool:
    if Agent.objects.filter(model_choice=True, max_reply_cost__isnull=False).exists():
        return True
    return any(map(any_cost_limit, Project.objects.all()))


def any_cost_limit(project: Project) -> bool:
    """Say whether a limit in dollars may apply to someone in this project."""
    if project.monthly_cost_limit is not None or settings.RAWI_MONTHLY_COST_LIMIT is not None:
        return True
    return User.objects.filter(monthly_cost_limit__isnull=False).exists()


def this_month() -> date:
    return timezone.now().date().replace(day=1)


def _has_a_limit(user: User) -> bool:
    own = (user.daily_token_limit, user.monthly_cost_limit)
    return any(limit is not None for limit in (*own, settings.RAWI_DAILY_TOKEN_LIMIT, settings.RAWI_MONTHLY_COST_LIMIT))


def _held(calls: QuerySet[ModelCall]) -> dict[str, float]:
    running = calls.filter(outcome=Outcome.UNFINISHED, started_at__gt=timezone.now() - HELD_FOR)
    with_output = running.exclude(purpose__in=_NOT_IN_DAILY_TOKENS)
    return with_output.aggregate(calls=Count("id"), cost=Sum("held_cost", default=0))


def _used_up(sentence: str, code: str, allowance: Allowance) -> OverLimit:
    if allowance.limit == 0:  # no day or month will change that
        sentence = _("Staff have set a spending limit of 0, so no messages can be sent. Ask them to raise it.")
    wait = (allowance.resets_at - timezone.now()).total_seconds()
    return OverLimit(sentence % {"time": allowance.reset_time}, code, wait)


def _next_month() -> datetime:
    early_next_month = this_month() + timedelta(days=32)
    return _midnight(early_next_month.replace(day=1))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
