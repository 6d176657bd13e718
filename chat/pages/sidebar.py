"""The list of chats, and the search over them."""

from datetime import date, timedelta
from itertools import groupby

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from chat import limits
from chat.agents import editing as agents
from chat.conversations import chats
from chat.pages.views import signed_in, whole_number
from memory import search, words
from memory.models import Chat, User
from memory.parts import Json, clean, text_of

PAGE = 40
PINNED = 200
RESULTS = 20
SNIPPET = 160


def context(request: HttpRequest, user: User) -> Json:
    """For a page that has the sidebar."""
    return {"sidebar": _listing(user), "agents": list(agents.usable_by(user).defer("system_prompt"))}


@signed_in("GET")
def listing(request: HttpRequest, user: User) -> HttpResponse:
    count = min(limits.LIST_RESULTS, max(PAGE, whole_number(request, "count") or 0))
    found = _listing(user, clean(request.GET.get("show", "")), request.GET.get("cursor", ""), count)
    return render(request, "chat/chat_list.html", {"sidebar": found})


@signed_in("GET")
def find(request: HttpRequest, user: User) -> HttpResponse:
    query, own = clean(request.GET.get("q", ""))[: limits.QUERY_CHARACTERS].strip(), Chat.objects.kept_by(user)
    if query:
        matches = search.find_chats(user, own, query, RESULTS)
    else:
        matches = [search.ChatMatch(chat, None) for chat in chats.newest(own, 8)[0]]
    results = [(m, words.excerpt(text_of(m.message.parts), query, SNIPPET) if m.message else []) for m in matches]
    return render(request, "chat/search_results.html", {"results": results})


def _listing(user: User, show: str = "", cursor: str = "", count: int = PAGE) -> Json:
    """`show` is empty for all, "archived", or "agent:" and a slug."""
    own = Chat.objects.kept_by(user).filter(archived=show == "archived")
    if show.startswith("agent:"):
        own = own.filter(agent__slug=show.removeprefix("agent:"))
    pinned = [] if cursor else chats.newest(own.filter(pinned=True), PINNED)[0]
    others, following = chats.newest(own.filter(pinned=False), count, chats.read_cursor(cursor))
    today = timezone.localdate()
    by_age = groupby(others, lambda chat: _age(timezone.localdate(chat.updated_at), today))
    groups = [(_("Pinned"), pinned)] * bool(pinned) + [(label, list(group)) for label, group in by_age]
    return {"groups": groups, "cursor": following, "first": not cursor}


def _age(day: date, today: date) -> str:
    for days, label in ((0, _("Today")), (1, _("Yesterday")), (7, _("Previous 7 days")), (30, _("Previous 30 days"))):
        if day >= today - timedelta(days=days):
            return label
    return date_format(day, "F Y")
