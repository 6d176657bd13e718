"""The chat page, and what its scripts fetch and post."""

from contextlib import suppress

from django.db.models import F, Sum
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.translation import gettext as _

from chat import limits, providers, wording
from chat.agents import editing as agents
from chat.conversations import chats, remembering
from chat.errors import Conflict, NotFound
from chat.moderation import actions as moderation
from chat.pages import sidebar
from chat.pages.views import signed_in, whole_number
from chat.rendering import messages
from chat.transfer import exporting
from memory import search
from memory.models import Chat, Mode, User
from memory.parts import Json, clean
from memory.scope import Scope

PAGE = 30


@signed_in("GET", "HEAD")
def new_chat(request: HttpRequest, user: User) -> HttpResponse:
    context = sidebar.context(request, user)
    latest = Chat.objects.kept_by(user).order_by("-updated_at").values_list("agent__slug", flat=True).first()
    by_slug = {agent.slug: agent for agent in context["agents"]}
    agent = by_slug.get(request.GET.get("agent")) or by_slug.get(latest) or next(iter(by_slug.values()), None)
    return render(
        request, "chat/page.html", context | {"agent": agent, "choices": context["agents"], "limits": vars(limits)}
    )


@signed_in("GET", "HEAD")
def chat_page(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chat, before = chats.get(user, id), None
    if key := request.GET.get("m"):  # a search result, which may be on another branch
        with suppress(NotFound, Conflict):
            chats.update(user, chat, branch=key)
            before = chats.message_of(chat, key).depth + PAGE // 2
    context = sidebar.context(request, user) | _thread(user, chat, before)
    choices = [a for a in context["agents"] if a.project_id == chat.agent.project_id and a.memory_mode != Mode.NONE]
    return render(
        request, "chat/page.html", context | {"agent": chat.agent, "choices": choices, "limits": vars(limits)}
    )


@signed_in("GET")
def thread(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chat, after = chats.get(user, id, temporary_too=True), whole_number(request, "after")
    before = whole_number(request, "before") if after is None else after + 1 + PAGE
    return render(request, "chat/thread.html", _thread(user, chat, before))


@signed_in("POST")
def update(request: HttpRequest, user: User, id: str) -> HttpResponse:
    given = request.POST
    marks = {name: given[name] == "true" for name in ("pinned", "archived") if name in given}
    slug, branch = clean(given.get("agent", "")), given.get("branch", "")
    chats.update(user, chats.get(user, id), title=given.get("title"), agent=slug, branch=branch, **marks)
    return HttpResponse(status=204)


@signed_in("POST")
def delete(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chats.delete(Chat.objects.filter(pk=chats.get(user, id).pk))
    return HttpResponse(status=204)


@signed_in("POST")
def stop(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chats.stop(chats.get(user, id, temporary_too=True))
    return HttpResponse(status=204)


@signed_in("POST")
def report(request: HttpRequest, user: User, id: str) -> HttpResponse:
    moderation.report(chats.get(user, id), request.POST.get("message", ""), request.POST.get("reason", ""))
    return HttpResponse(status=204)


@signed_in("GET")
def export(request: HttpRequest, user: User, id: str) -> HttpResponseBase:
    return exporting.as_markdown(chats.get(user, id))


@signed_in("GET", "POST")
def memory_panel(request: HttpRequest, user: User) -> HttpResponse:
    scope = chats.scope_of(user, agents.get(user, clean(request.GET.get("agent", ""))), request.GET.get("chat", ""))
    match request.POST.get("action"):
        case "save":
            remembering.rewrite_summary(scope, request.POST.get("summary", ""))
        case "clear":
            remembering.rewrite_summary(scope, "")
        case "afresh":
            remembering.start_afresh(scope)
    preview = remembering.preview(scope)
    names = {"tools": _("Tools"), "system": _("System prompt"), "summary": _("Summary"), "history": _("Turns in view")}
    layers = [(names[name], count) for name, count in preview.tokens.items()]
    context = {"scope": scope, "preview": preview, "layers": layers, "total": sum(preview.tokens.values())}
    return render(request, "chat/memory.html", context)


@signed_in("GET")
def local_model(request: HttpRequest, user: User) -> HttpResponse:
    return render(request, "chat/local_model.html", {"local": providers.local_model()})


def _thread(user: User, chat: Chat, before: int | None) -> Json:
    scope, shown = Scope(user, chat.agent, chat), chats.transcript(chat, PAGE, before)
    views = [
        messages.view(
            m,
            [] if m.hidden else search.expanded(scope, m.parts),
            None if chat.temporary else shown.alternatives.get(m.pk),
        )
        for m in shown.messages
    ]
    last = shown.messages[-1].depth if shown.messages else -1
    has_newer = before is not None and chat.messages.filter(shown=True, depth__gt=last).exists()
    totals = chat.calls.aggregate(tokens=Sum(F("input_tokens") + F("output_tokens")), paid=Sum("cost"))
    context = {"chat": chat, "views": views, "older": shown.older, "newer": last if has_newer else None}
    return context | {"totals": totals, "cut": _cut(scope, chat)}


def _cut(scope: Scope, chat: Chat) -> Json | None:
    """Where the line goes that marks the start of the window. Without a key, it goes at the end."""
    if scope.mode == Mode.NONE:
        return None
    preview, shown = remembering.preview(scope), chat.messages.filter(shown=True, hidden=False)
    first = shown.filter(pk=preview.first_in_view or 0).values("key", "depth").first()
    outside = shown.filter(depth__lt=first["depth"]) if first else shown
    newest_outside = outside.order_by("-depth").values("forgotten", "log_position").first()
    if newest_outside and newest_outside["forgotten"] and scope.mode == Mode.USER:
        sentence: object = _("You had the agent start afresh, so it does not see earlier messages.")
    elif newest_outside and preview.cut_by and (scope.mode == Mode.SESSION or newest_outside["log_position"]):
        sentence = wording.CUTS[preview.cut_by]
    else:
        return None
    return {"before": first["key"] if first else "", "sentence": sentence}
