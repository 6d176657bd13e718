"""What a user has spent: this month, and in one chat."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from chat import wording
from chat.conversations import chats
from chat.pages import sidebar
from chat.pages.base import signed_in
from chat.usage import budgets, spending
from chat.usage.spending import Row
from chat.web.tags import agent_name
from memory.models import Agent, Chat, ModelCall, User

CHATS_LISTED = 10


@signed_in("GET")
def of_month(request: HttpRequest, user: User) -> HttpResponse:
    calls = ModelCall.objects.paid_by(user).filter(day__gte=budgets.this_month())
    rows = spending.grouped(calls, "day", "agent", "chat", "purpose")
    context = {
        "month": budgets.this_month(),
        "total": spending.total(rows),
        "tables": [
            (_("Purpose"), _by_purpose(rows)),
            (_("Agent"), _by_agent(rows)),
            (_("Chat"), _by_chat(user, rows)),
            (_("Day, in UTC"), [row | {"label": row["day"]} for row in reversed(spending.rolled_up(rows, "day"))]),
        ],
        "tokens": budgets.daily_tokens(user),
        "cost": budgets.monthly_cost(user),
        "of_groups": budgets.shared_by(user),
    }
    return render(request, "account/usage.html", sidebar.context(user) | context)


@signed_in("GET")
def of_chat(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chat = chats.get(user, id, lone_turns_too=True)
    rows = spending.grouped(chat.calls.all(), "purpose")
    context = {"of_chat": chat, "total": spending.total(rows), "tables": [(_("Purpose"), _by_purpose(rows))]}
    return render(request, "account/usage.html", sidebar.context(user) | context)


def _by_purpose(rows: list[Row]) -> list[Row]:
    groups = spending.costliest_first(rows, "purpose")
    return [group | {"label": wording.PURPOSES.get(group["purpose"], group["purpose"])} for group in groups]


def _by_agent(rows: list[Row]) -> list[Row]:
    groups = spending.costliest_first(rows, "agent")
    agents = Agent.objects.only("name", "shipped").in_bulk([group["agent"] for group in groups])
    return [
        group | {"label": agent_name(agents[group["agent"]]) if group["agent"] else _("Search by meaning")}
        for group in groups
    ]


def _by_chat(user: User, rows: list[Row]) -> list[Row]:
    groups = spending.costliest_first(rows, "chat")
    kept = Chat.objects.kept_by(user).only("title", "session_id")
    listed = kept.in_bulk([group["chat"] for group in groups if group["chat"]][:CHATS_LISTED])
    named = [
        group | {"label": chat.title or _("New chat"), "url": f"{chat.get_absolute_url()}/usage"}
        for group in groups
        if (chat := listed.get(group["chat"]))
    ]
    if others := [group for group in groups if group["chat"] not in listed]:
        named.append(spending.total(others) | {"label": _("Other and deleted chats, and calls outside any")})
    return named
