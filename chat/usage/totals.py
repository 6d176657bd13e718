"""Sums the ledger by day in the background, and reads a period from those sums and the few calls since."""

from datetime import date, timedelta
from typing import Any

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from chat.usage import spending
from chat.usage.spending import SUMS, Row
from memory import ranking
from memory.models import DayTotal, ModelCall, Outcome, Totalled
from memory.storage import writing

BY_USER = ("user", "group_ids")
BY_CALL = ("agent", "version", "purpose", "verdict")
# All that the tables of users and groups need. Their rows are many, and each sum adds to the time.
USER_SUMS = (
    *("calls", "input", "embedded", "output", "paid", "saved"),
    *("counted_input", "counted_read", "hit_time", "hits", "miss_time", "misses"),
)
BATCH = 20_000
# On PostgreSQL a call may be committed after one with a higher id, so the newest are left for later.
SETTLES_IN = timedelta(minutes=1)
DEAD_AFTER = timedelta(days=2)  # a call that has not ended by then was killed with its process


def since(first_day: date) -> tuple[list[Row], list[Row]]:
    """Return the period's rows by day and BY_CALL, and the USER_SUMS BY_USER. Several may have the same keys."""
    while True:
        mark = _mark()
        stored = DayTotal.objects.filter(day__gte=first_day) if mark.pk else DayTotal.objects.none()
        # The day is checked here, or the database would read the whole period by its index.
        newer = _not_summed(mark) if mark.pk else ModelCall.objects.filter(day__gte=first_day)
        by_call = list(stored.filter(is_by_user=False).values("day", *BY_CALL, *SUMS))
        by_call += [row for row in spending.grouped(newer, "day", *BY_CALL) if row["day"] >= first_day]
        by_user = _summed(stored.filter(is_by_user=True), BY_USER)
        by_user += [row for row in spending.grouped(newer, "day", *BY_USER) if row["day"] >= first_day]
        if _mark().steps == mark.steps:  # or some calls would be in both
            return by_call, by_user


def step() -> bool:
    """Sum some more calls, and say whether many are left. Any process may, and a step that another took is dropped."""
    mark = _mark()
    now = timezone.now()
    following = ModelCall.objects.filter(pk__gt=mark.up_to).order_by("pk")
    settled = following.filter(pk__lte=_next_end(mark), started_at__lt=now - SETTLES_IN)
    up_to = settled.values_list("pk", flat=True).last() or mark.up_to
    candidates = _not_summed(mark, up_to)
    running = candidates.filter(outcome=Outcome.UNFINISHED, started_at__gt=now - DEAD_AFTER)
    but_for = sorted(running.values_list("pk", flat=True))
    if (up_to, but_for) == (mark.up_to, mark.but_for):
        return False
    ended = candidates.exclude(pk__in=but_for)
    by_call, by_user = (spending.grouped(ended, "day", *keys) for keys in (BY_CALL, BY_USER))
    with writing():
        if _move(mark, up_to, but_for):
            _add(by_call, BY_CALL, is_by_user=False)
            _add(by_user, BY_USER, is_by_user=True)
    return up_to - mark.up_to >= BATCH


def _not_summed(mark: Totalled, up_to: int = 2**62) -> QuerySet[ModelCall]:
    """They are listed first. Given a range to group, SQLite would read the whole ledger in an index's order."""
    following = ModelCall.objects.filter(pk__gt=mark.up_to, pk__lte=up_to).values_list("pk", flat=True)
    return ModelCall.objects.filter(ranking.with_ids([*mark.but_for, *following]))


def _mark() -> Totalled:
    return Totalled.objects.first() or Totalled()


def _next_end(mark: Totalled) -> int:
    first = ModelCall.objects.filter(pk__gt=mark.up_to).order_by("pk").values_list("pk", flat=True).first()
    return (first or 0) + BATCH


def _move(mark: Totalled, up_to: int, but_for: list[int]) -> bool:
    if mark.pk is None and Totalled.objects.get_or_create(pk=1)[1]:
        DayTotal.objects.all().delete()
    unmoved = Totalled.objects.filter(steps=mark.steps)
    return bool(unmoved.update(up_to=up_to, but_for=but_for, steps=mark.steps + 1))


def _add(rows: list[Row], keys: tuple[str, ...], is_by_user: bool) -> None:
    """Replace the stored rows that have these keys with their sums."""
    columns = ("day", *keys)
    touched = DayTotal.objects.filter(is_by_user=is_by_user, day__in={row["day"] for row in rows})
    if is_by_user:
        touched = touched.filter(Q(user__in={row["user"] for row in rows} - {None}) | Q(user=None))
    grouped: dict[tuple[Any, ...], list[Row]] = {}
    for row in [*touched.values(*columns, *SUMS), *rows]:
        grouped.setdefault(tuple(row[name] for name in columns), []).append(row)
    touched.delete()
    names = ["user_id" if name == "user" else name for name in columns]
    DayTotal.objects.bulk_create(
        DayTotal(is_by_user=is_by_user, **dict(zip(names, key, strict=True)), **spending.added_up(members))
        for key, members in grouped.items()
    )


def _summed(stored: QuerySet[DayTotal], keys: tuple[str, ...]) -> list[Row]:
    summed = stored.values(*keys).annotate(**{f"all_{name}": Sum(name) for name in USER_SUMS})
    return [{name.removeprefix("all_"): value for name, value in row.items()} for row in summed]
