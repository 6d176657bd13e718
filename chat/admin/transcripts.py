"""A chat as staff read it: every branch, with hidden messages and reports."""

from collections import defaultdict

from django.core.paginator import Page, Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from chat import audit
from chat.admin.base import act_on_each, actor
from chat.moderation import reports as reporting
from chat.rendering import messages
from chat.rendering.viewing import SeenMessage, Viewer, as_seen
from memory import branches
from memory.models import Chat, Message, Report
from memory.parts import SEARCH_TYPE
from memory.scope import Scope
from memory.values import Json, clean

MESSAGES_PER_PAGE = 100


def audit_and_read(request: HttpRequest, chat: Chat) -> Json:
    """Record that staff have read this chat, and return the context of its page."""
    audit.record(actor(request), "read", chat, chat.user_id)
    page = _page(request, chat)
    listed = list(page)
    scope = Scope.of_chat(chat)
    seen = [as_seen(scope, message, Viewer.STAFF) for message in listed]
    for other in chat.user.chats.filter(session_id__in=_quoted_chats(seen)).exclude(pk=chat.pk):
        audit.record(actor(request), "read", other, chat.user_id, f"as search results in chat {chat.pk}")

    if any(part["type"] == SEARCH_TYPE and "notes" in part.get("output", ()) for each in seen for part in each.parts):
        audit.record(actor(request), "read-notes", chat.user, chat.user_id, f"as search results in chat {chat.pk}")

    alternatives = branches.siblings(chat, listed)
    reports: dict[int | None, list[Report]] = defaultdict(list)
    for report in Report.objects.filter(message__in=listed).select_related("rule").order_by("id"):
        reports[report.message_id].append(report)
    views = []
    for each in seen:
        view = messages.template_context(each, alternatives.get(each.message.pk))
        views.append(view | {"reports": reports[each.message.pk]})
    return {"title": chat.title or str(chat), "chat": chat, "page": page, "views": views, "for_staff": True}


def resolve_posted(request: HttpRequest, reports: QuerySet[Report]) -> None:
    """Resolve the one among these whose button was pressed."""
    action, _colon, number = request.POST.get("action", "").partition(":")
    if action == "resolve" and number.isdecimal() and len(number) < 18:
        act_on_each(request, reports.filter(pk=number), reporting.resolve)


def _page(request: HttpRequest, chat: Chat) -> Page[Message]:
    """Return the page that is asked for, or the one that holds the message `m`. Alternatives stand side by side."""
    every = chat.messages.order_by("depth", "id")
    paginator = Paginator(every, MESSAGES_PER_PAGE)
    sought = every.filter(key=clean(request.GET.get("m", ""))).first()
    if sought is None:
        return paginator.get_page(request.GET.get("page"))
    earlier = every.filter(Q(depth__lt=sought.depth) | Q(depth=sought.depth, pk__lt=sought.pk))
    return paginator.get_page(earlier.count() // MESSAGES_PER_PAGE + 1)


def _quoted_chats(seen: list[SeenMessage]) -> set[str]:
    """Return the ids of the chats whose words show here as search results."""
    quoted = set()
    for message in seen:
        for part in message.parts:
            if part["type"] == SEARCH_TYPE and "output" in part:
                quoted |= {result["chat"] for result in part["output"]["results"]}
    return quoted
