"""The chat page, and what its scripts fetch and post."""

from contextlib import suppress

from django.db.models import F, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from chat import limits, providers, wording
from chat.conversations import changing, chats, deleting, listing, remembering
from chat.errors import Conflict, NotFound
from chat.moderation import reports
from chat.pages import sidebar
from chat.pages.base import signed_in, whole_number
from chat.rendering import messages, viewing
from chat.web import downloads, numbers
from memory.models import Agent, Chat, User
from memory.scope import Scope, rules_of
from memory.values import Json, clean

MESSAGES_PER_PAGE = 30


@signed_in("GET", "HEAD")
def new_chat(request: HttpRequest, user: User) -> HttpResponse:
    """Open an empty chat with the agent that is asked for, or else the one last used, or else the first."""
    context = sidebar.context(user)
    usable = {agent.slug: agent for agent in context["agents"]}
    last_used = Chat.objects.kept_by(user).order_by("-updated_at").values_list("agent__slug", flat=True).first()
    preferences = [request.GET.get("agent"), last_used, *usable]
    agent = next((usable[slug] for slug in preferences if slug in usable), None)
    return _page(request, context, agent, choices=context["agents"])


@signed_in("GET", "HEAD")
def chat_page(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chat = chats.get(user, id)
    before = None
    if sought := request.GET.get("m"):  # a search result, which may be on another branch
        with suppress(NotFound, Conflict):
            changing.update(user, chat, branch=sought)
            before = chats.message_of(chat, sought).depth + MESSAGES_PER_PAGE // 2
    context = sidebar.context(user) | _thread(user, chat, before)
    in_its_project = [agent for agent in context["agents"] if agent.project_id == chat.agent.project_id]
    choices = [agent for agent in in_its_project if rules_of(agent).keeps_chats]
    return _page(request, context, chat.agent, choices)


@signed_in("GET")
def thread(request: HttpRequest, user: User, id: str) -> HttpResponse:
    """Draw the newest messages, or the page of them `before` or `after` a depth."""
    chat = chats.get(user, id, temporary_too=True)
    before = whole_number(request, "before")
    if (after := whole_number(request, "after")) is not None:
        before = after + 1 + MESSAGES_PER_PAGE
    return render(request, "chat/thread.html", _thread(user, chat, before))


@signed_in("POST")
def update(request: HttpRequest, user: User, id: str) -> HttpResponse:
    given = request.POST
    marks = {name: given[name] == "true" for name in ("pinned", "archived") if name in given}
    changing.update(
        user,
        chats.get(user, id),
        title=given.get("title"),
        agent=clean(given.get("agent", "")),
        branch=given.get("branch", ""),
        **marks,
    )
    return HttpResponse(status=204)


@signed_in("POST")
def delete(request: HttpRequest, user: User, id: str) -> HttpResponse:
    deleting.delete_chat(chats.get(user, id))
    return HttpResponse(status=204)


@signed_in("POST")
def stop(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chats.stop(chats.get(user, id, temporary_too=True), only_key=request.POST.get("reply", ""))
    return HttpResponse(status=204)


@signed_in("POST")
def report(request: HttpRequest, user: User, id: str) -> HttpResponse:
    reports.file_report(chats.get(user, id), request.POST.get("message", ""), request.POST.get("reason", ""))
    return HttpResponse(status=204)


@signed_in("GET")
def export(request: HttpRequest, user: User, id: str) -> HttpResponse:
    return downloads.markdown_of(chats.get(user, id))


@signed_in("GET")
def local_model(request: HttpRequest, user: User) -> HttpResponse:
    """Draw the banner that shows how far the built-in model's download has come."""
    return render(request, "chat/local_model.html", {"local": providers.local_model()})


def _page(request: HttpRequest, context: Json, agent: Agent | None, choices: list[Agent]) -> HttpResponse:
    context = context | {"agent": agent, "choices": choices, "limits": vars(limits)}
    local = providers.local_model()
    if local and agent and agent.provider == local.name:
        context["local"] = local
    return render(request, "chat/page.html", context)


def _thread(user: User, chat: Chat, before: int | None) -> Json:
    scope = Scope(user, chat.agent, chat)
    transcript = listing.transcript(chat, MESSAGES_PER_PAGE, before)
    # A temporary chat's turns are all roots, and so would look like versions of each other.
    alternatives = {} if chat.temporary else transcript.alternatives
    views = [
        messages.template_context(viewing.as_seen(scope, message), alternatives.get(message.pk))
        for message in transcript.messages
    ]
    last_depth = transcript.messages[-1].depth if transcript.messages else -1
    has_newer = before is not None and chat.messages.filter(shown=True, depth__gt=last_depth).exists()
    return {
        "chat": chat,
        "views": views,
        "older": transcript.older,
        "newer": last_depth if has_newer else None,
        "total": _total(chat),
        "why_locked": _why_locked(user, chat),
        "cut": remembering.window_line(scope, chat),
    }


def _total(chat: Chat) -> str:
    sums = chat.calls.aggregate(tokens=Sum(F("input_tokens") + F("output_tokens")), paid=Sum("cost"))
    if not sums["tokens"]:
        return ""
    tokens = _("%(tokens)s tokens") % {"tokens": numbers.count(sums["tokens"])}
    if sums["paid"] is None:
        return tokens
    # Isolated, so that the amount runs left to right in Arabic too.
    return f"{tokens} · \N{LEFT-TO-RIGHT ISOLATE}{numbers.dollars(sums['paid'])}\N{POP DIRECTIONAL ISOLATE}"


def _why_locked(user: User, chat: Chat) -> str:
    if chat.locked:
        return str(wording.CHAT_LOCKED)
    if not chat.agent.project.admits(user):
        return str(wording.NO_LONGER_ADMITTED)
    if not rules_of(chat.agent).keeps_chats and not chat.temporary:
        return str(wording.KEEPS_NO_CHATS)
    return ""
