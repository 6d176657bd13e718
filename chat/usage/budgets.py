"""Spending limits. They are read from the ledger, so deleting chats resets nothing. Days and months are UTC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from django.conf import settings
from django.db.models import F, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat.errors import OverLimit
from memory.models import WARMING, Agent, ModelCall, Outcome, Project, ProjectMonth, Purpose, User
from memory.storage import writing

# A running call's output is not known yet, so this much is set aside for it.
HELD_TOKENS = 4000
HELD_FOR = timedelta(minutes=2)  # or a call whose process was killed would hold it for ever
_NOT_IN_DAILY_TOKENS = (Purpose.EMBEDDING, *WARMING)  # none of which has any output
_USED_UP = {
    "daily_token_limit": gettext_lazy("You have used today's tokens. They reset at %(time)s."),
    "monthly_cost_limit": gettext_lazy("You have used this month's budget. It resets at %(time)s."),
    "project_limit": gettext_lazy("This project has used its budget for the month. It resets at %(time)s."),
}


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


def daily_tokens(user: User) -> Allowance | None:
    limit = settings.RAWI_DAILY_TOKEN_LIMIT if user.daily_token_limit is None else user.daily_token_limit
    if limit is None:
        return None
    today = timezone.now().date()
    tokens = Sum(F("input_tokens") + F("output_tokens"), default=0)
    calls = ModelCall.objects.paid_by(user).filter(day=today).exclude(purpose__in=_NOT_IN_DAILY_TOKENS)
    used = calls.aggregate(used=tokens)["used"]
    return Allowance(limit, used, _midnight(today + timedelta(days=1)), lambda: _running(calls).count() * HELD_TOKENS)


def monthly_cost(user: User) -> Allowance | None:
    limit = settings.RAWI_MONTHLY_COST_LIMIT if user.monthly_cost_limit is None else user.monthly_cost_limit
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
    ended = sum(project.months.filter(month=this_month()).values_list("cost", flat=True))
    unfinished = project.calls.filter(outcome=Outcome.UNFINISHED, day__gte=this_month())
    return ended + float(unfinished.aggregate(cost=Sum("cost", default=0))["cost"])


def check(user: User | None, project: Project) -> None:
    """Raise OverLimit if a limit is used up: the day's or the month's, of the user or their owner, or the project's."""
    _allowances(user, project)


@contextmanager
def spending(user: User | None, project: Project) -> Iterator[None]:
    """Open the transaction that enters a call in the ledger, once the limits allow it. Raises OverLimit.

    Those under one limit take turns, so each sees the calls before it, with what is set aside for their output.
    """
    with writing():
        for payer in filter(_has_a_limit, user.with_owner if user else ()):
            User.objects.filter(pk=payer.pk).select_for_update(no_key=True).exists()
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
    payers = [payer for user in (User.objects.filter(pk=user_id) if user_id else ()) for payer in user.with_owner]
    allowances = [
        *map(monthly_cost, payers),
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


def _allowances(user: User | None, project: Project) -> list[Allowance]:
    """Return those that apply, or raise OverLimit for the first that is used up."""
    limits = []
    for payer in user.with_owner if user else ():
        limits.append((daily_tokens(payer), "daily_token_limit"))
        limits.append((monthly_cost(payer), "monthly_cost_limit"))
    limits.append((project_cost(project), "project_limit"))
    for allowance, code in limits:
        if allowance and not allowance.left:
            raise _used_up(code, allowance)
    return [allowance for allowance, _code in limits if allowance]


def _running(calls: QuerySet[ModelCall]) -> QuerySet[ModelCall]:
    return calls.filter(outcome=Outcome.UNFINISHED, started_at__gt=timezone.now() - HELD_FOR)


def _held_cost(calls: QuerySet[ModelCall]) -> float:
    return float(_running(calls).exclude(purpose__in=WARMING).aggregate(cost=Sum("held_cost", default=0))["cost"])


def _used_up(code: str, allowance: Allowance) -> OverLimit:
    sentence = str(_USED_UP[code])
    if allowance.limit == 0:  # no day or month will change that
        sentence = _("Staff have set a spending limit of 0, so no messages can be sent. Ask them to raise it.")
    wait = (allowance.resets_at - timezone.now()).total_seconds()
    return OverLimit(sentence % {"time": allowance.reset_time}, code, wait)


def _next_month() -> datetime:
    early_next_month = this_month() + timedelta(days=32)
    return _midnight(early_next_month.replace(day=1))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
