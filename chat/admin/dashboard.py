"""Spending and the cache, as a page and as CSV."""

import csv
import io
from collections.abc import Callable
from datetime import date, timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from chat import audit, wording
from chat.accounts import rights
from chat.admin import charts
from chat.admin.base import actor
from chat.moderation import ratings
from chat.usage import lifetimes, spending, totals
from chat.usage.spending import Row
from chat.web import downloads
from chat.web.numbers import dollars
from memory.models import Agent, AgentVersion, ModelCall, User
from memory.models.ledger import read_ids

PERIODS = (7, 30, 90, 365)
DEFAULT_PERIOD = 30
TABLE_ROWS = 20
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
# The CSV's headings, each with its name in a grouped row.
_CSV_GROUPS = {
    "day": "day",
    "user": "user__username",
    "project": "project__slug",
    "agent": "agent__name",
    "version": "version__number",
}
_CSV_SUMS = {
    "calls": "calls",
    "input_tokens": "input",
    "cache_read_tokens": "read",
    "output_tokens": "output",
    "cost_usd": "paid",
    "saved_usd": "saved",
    "embedded_tokens": "embedded",
    "keep_alive_cost_usd": "warming_paid",
    "keep_alive_saved_usd": "warming_saved",
    "calls_without_price": "unpriced",
    "calls_without_cache_count": "uncounted",
    "calls_estimated": "estimated",
}
_CSV_SLUG = {"agent_slug": "agent__slug"}  # last, so that the columns which scripts know keep their places


def page(request: HttpRequest) -> HttpResponse:
    _calls, days = _audited_period(request, "view-usage")
    rows, by_user = totals.since(days[0])
    daily = spending.rolled_up(rows, "day")
    context = {
        "title": _("Spending and cache"),
        "periods": PERIODS,
        "period": len(days),
        "total": spending.total(rows),
        "charts": _charts(days, daily),
        "misses": spending.misses(rows),
        "lifetimes": lifetimes.advise(days[0]),
        "ratings": ratings.totals(since=days[0]),
        "tables": _tables(rows, by_user, daily),
    }
    return TemplateResponse(request, "admin/dashboard.html", admin.site.each_context(request) | context)


def usage_csv(request: HttpRequest) -> HttpResponse:
    """A row for each day, user and version or, with `by=group`, for each day and group."""
    calls, _days = _audited_period(request, "export-usage")
    names = dict(Group.objects.values_list("pk", "name"))
    if request.GET.get("by") == "group":
        columns = {"day": "day", "group": "group"} | _CSV_SUMS
        each_day = groupby(spending.grouped(calls, "day", "group_ids"), itemgetter("day"))
        rows = [
            row | {"day": day, "group": names.get(row["group"], "")}
            for day, of_day in each_day
            for row in spending.rolled_up(spending.by_group(of_day, names), "group")
        ]
    else:
        columns = _CSV_GROUPS | _CSV_SUMS | _CSV_SLUG | {"groups": "groups"}
        rows = spending.grouped(calls, *_CSV_GROUPS.values(), *_CSV_SLUG.values(), "group_ids")
        for row in rows:
            row["groups"] = "; ".join(names[pk] for pk in read_ids(row["group_ids"]) if pk in names)
    text = io.StringIO()
    sheet = csv.writer(text)
    sheet.writerow(columns.keys())
    for row in rows:
        sheet.writerow(_cell(row[name]) for name in columns.values())
    # With a byte-order mark, or Excel misreads names that are not Latin.
    return downloads.from_bytes(text.getvalue().encode("utf-8-sig"), "rawi-usage.csv", "text/csv; charset=utf-8")


def _audited_period(request: HttpRequest, action: str) -> tuple[QuerySet[ModelCall], list[date]]:
    """Check the permission, record the reading, and return the calls and the days of the chosen period."""
    if not rights.has(actor(request), "view_modelcall"):
        raise PermissionDenied
    period = next((days for days in PERIODS if str(days) == request.GET.get("days")), DEFAULT_PERIOD)
    audit.record(actor(request), action, detail=f"{period} days")
    today = timezone.now().date()
    days = [today - timedelta(days=ago) for ago in reversed(range(period))]
    return ModelCall.objects.filter(day__gte=days[0]), days


def _charts(days: list[date], daily: list[Row]) -> list[charts.Chart]:
    def series(name: str) -> charts.Series:
        return {row["day"]: row[name] for row in daily}

    counted = [row for row in daily if row["counted_input"]]
    shares: charts.Series = {row["day"]: row["counted_read"] / row["counted_input"] for row in counted}
    waits = {_("Hits"): series("hit_ms"), _("Misses"): series("miss_ms")}
    return [
        charts.by_day(_("Spend"), days, {_("Spend"): series("paid")}, dollars),
        charts.by_day(_("Saving against uncached"), days, {_("Saving"): series("saved")}, dollars),
        charts.by_day(_("Share of input read from cache"), days, {_("Share"): shares}, "{:.0%}".format),
        charts.by_day(_("Mean time to first token"), days, waits, "{:,.0f} ms".format),
    ]


def _tables(rows: list[Row], by_user: list[Row], daily: list[Row]) -> list[tuple[str, str, list[Row]]]:
    versions = AgentVersion.objects.select_related("agent")
    return [
        (
            _("By purpose"),
            _("Purpose"),
            [
                row | {"label": wording.PURPOSES.get(row["purpose"], row["purpose"])}
                for row in spending.costliest_first(rows, "purpose")
            ],
        ),
        (_("By agent"), _("Agent"), _costliest(rows, "agent", Agent.objects.all(), _agent_label)),
        (_("By agent version"), _("Agent version"), _costliest(rows, "version", versions, _version_label)),
        *([(_("By group"), _("Group"), by_group)] if (by_group := _by_group(by_user)) else []),
        (_("By user"), _("User"), _costliest(by_user, "user", User.objects.all(), lambda user: user.username)),
        (
            _("By day"),
            _("Day"),
            [row | {"label": row["day"]} for row in sorted(daily, key=itemgetter("day"), reverse=True)],
        ),
    ]


def _by_group(rows: list[Row]) -> list[Row]:
    """List every group that has spent, or nothing on a site where none has."""
    names = dict(Group.objects.values_list("pk", "name"))
    groups = spending.costliest_first(spending.by_group(rows, names), "group")
    labelled = [row | {"label": names.get(row["group"]) or _("In no group")} for row in groups]
    return labelled if any(row["group"] for row in groups) else []


def _agent_label(agent: Agent) -> str:
    return f"{agent.name} ({agent.slug})"  # since two may have one name


def _version_label(version: AgentVersion) -> str:
    return _("%(agent)s, version %(number)s") % {"agent": _agent_label(version.agent), "number": version.number}


def _costliest(rows: list[Row], field: str, owners: QuerySet[Any], label: Callable[[Any], str]) -> list[Row]:
    """Sum the rows by `field`, which is an id among `owners`. Label the costliest, and add up the others."""
    groups = spending.costliest_first(rows, field)
    costliest, others = groups[:TABLE_ROWS], groups[TABLE_ROWS:]
    by_id = owners.in_bulk([group[field] for group in costliest])
    for_none = _("Erased users, and the site itself") if field == "user" else _("Search by meaning")
    for group in costliest:
        group["label"] = label(by_id[group[field]]) if group[field] else for_none
    if others:
        costliest.append(spending.total(others) | {"label": _("The other %(count)s") % {"count": f"{len(others):,}"}})
    return costliest


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6f}"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it
    return value
