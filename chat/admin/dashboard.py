"""Spending and the cache, as a page and as CSV."""

import csv
import io
from datetime import date, timedelta
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from chat import audit
from chat.admin import charts
from chat.admin.base import actor
from chat.usage import spending
from chat.web import downloads
from chat.web.tags import dollars
from memory.models import Agent, AgentVersion, ModelCall, User

PERIODS = (7, 30, 90, 365)
ROWS = 20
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
}


def page(request: HttpRequest) -> HttpResponse:
    calls, days = _chosen(request, "view-usage")
    rows = spending.grouped(calls, "day", "agent", "version", "purpose", "verdict")
    daily = spending.rolled_up(rows, "day")

    def series(name: str) -> dict[date, float | None]:
        return {row["day"]: row[name] for row in daily}

    shares: dict[date, float | None] = {row["day"]: row["read"] / row["input"] for row in daily if row["input"]}
    tables = [
        ("Agent", _costliest(rows, "agent", Agent.objects.all(), "{0.name}")),
        (
            "Agent version",
            _costliest(
                rows, "version", AgentVersion.objects.select_related("agent"), "{0.agent.name}, version {0.number}"
            ),
        ),
        ("User", _costliest(spending.grouped(calls, "user"), "user", User.objects.all(), "{0.username}")),
        ("Day", [row | {"label": row["day"]} for row in reversed(daily)]),
    ]
    context = {
        "title": "Spending and cache",
        "periods": PERIODS,
        "period": len(days),
        "total": spending.total(rows),
        "charts": [
            charts.by_day("Spend", days, {"Spend": series("paid")}, dollars),
            charts.by_day("Saving against uncached", days, {"Saving": series("saved")}, dollars),
            charts.by_day("Share of input read from cache", days, {"Share": shares}, "{:.0%}".format),
            charts.by_day(
                "Mean time to first token",
                days,
                {"Hits": series("hit_ms"), "Misses": series("miss_ms")},
                "{:,.0f} ms".format,
            ),
        ],
        "misses": spending.misses(rows),
        "lifetimes": spending.lifetimes(calls),
        "tables": tables,
    }
    return TemplateResponse(request, "admin/dashboard.html", admin.site.each_context(request) | context)


def usage_csv(request: HttpRequest) -> HttpResponse:
    calls, _days = _chosen(request, "export-usage")
    sheet = csv.writer(text := io.StringIO())
    sheet.writerow([*_CSV_GROUPS, *_CSV_SUMS])
    for row in spending.grouped(calls, *_CSV_GROUPS.values()):
        sheet.writerow([_cell(row[name]) for name in (*_CSV_GROUPS.values(), *_CSV_SUMS.values())])
    # With a byte-order mark, or Excel misreads names that are not Latin.
    return downloads.from_bytes(text.getvalue().encode("utf-8-sig"), "rawi-usage.csv", "text/csv; charset=utf-8")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6f}"
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@", "＝", "＋", "－", "＠"))
    return f"'{value}" if is_formula else value


def _chosen(request: HttpRequest, audited_as: str) -> tuple[QuerySet[ModelCall], list[date]]:
    if not actor(request).has_perm("memory.view_modelcall"):
        raise PermissionDenied
    period = next((days for days in PERIODS if str(days) == request.GET.get("days")), 30)
    audit.record(actor(request), audited_as, detail=f"{period} days")
    days = [timezone.now().date() - timedelta(days=n) for n in reversed(range(period))]
    return ModelCall.objects.filter(day__gte=days[0]), days


def _costliest(rows: list[spending.Row], field: str, owners: Any, label: str) -> list[dict[str, Any]]:
    rows = sorted(spending.rolled_up(rows, field), key=lambda row: (row["paid"] or 0, row["input"]), reverse=True)[
        :ROWS
    ]
    named = owners.in_bulk([row[field] for row in rows])
    return [
        row | {"label": label.format(named[row[field]]) if row[field] else "Erased users, and checks"} for row in rows
    ]
