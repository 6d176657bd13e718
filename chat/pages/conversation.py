"""The chat page, and what its scripts fetch and post."""

from contextlib import suppress

from django.db.models import F, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from chat import limits, providers, wording
from chat.agents import lookup
from chat.agents.choosing import Choice
from chat.conversations import changing, chats, deleting, folders, listing, presence, remembering
from chat.errors import NotFound
from chat.moderation import ratings, reports
from chat.notes import keeping
from chat.pages import documents, notes, picker, searching, sidebar
from chat.pages.base import scope_in, signed_in, whole_number
from chat.providers import features
from chat.providers.local.provider import LocalModel
from chat.rendering import messages, receipts, viewing
from chat.usage import warnings
from chat.web import downloads, numbers
from memory.models import Agent, Chat, Message, Readiness, User
from memory.scope import Scope, rules_of
from memory.shelves import Shelf
from memory.values import Json, clean

MESSAGES_PER_PAGE = 30


@signed_in("GET", "HEAD")
def new_chat(request: HttpRequest, user: User) -> HttpResponse:
    """Open an empty chat with the agent that is asked for, or else the one last used, or else the first."""
    context = sidebar.context(user)
    usable = {agent.slug: agent for agent in context["agents"]}
    preferences = [request.GET.get("agent"), lookup.last_chosen_by(user), *usable]
    agent = next((usable[slug] for slug in preferences if slug in usable), None)
    context["is_temporary"] = bool(agent and request.GET.get("temporary") and rules_of(agent).keeps_chats)
    folder = folders.get(user, key) if (key := request.GET.get("folder")) else None
    if agent:
        scope = Scope(user, agent, Chat(user=user, agent=agent, folder=folder))
        context |= {"folder": folder, "shelved": _shelved(scope, remembering.shelf(scope))}
        context["budget"] = warnings.for_user(user, agent.project)
        context["picker"] = picker.button(user, agent, picker.for_a_new_chat(user, agent))
    choices = [each for each in context["agents"] if rules_of(each).keeps_chats or not context["is_temporary"]]
    return _page(request, context, agent, choices)


@signed_in("GET", "HEAD")
def chat_page(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chat = chats.get(user, id)
    sought = _sought(request, chat)
    before = sought.depth + MESSAGES_PER_PAGE // 2 if sought else None
    context = sidebar.context(user) | _thread(user, chat, before, sought)
    context["is_temporary"] = chat.incognito
    context["landing"] = searching.landing(request, sought) if sought else {}
    for note in user.notes.filter(key=clean(request.GET.get("note", "")), source__chat=chat).visible():
        context["landing"] = {"quote": note.quote}
    in_its_project = [agent for agent in context["agents"] if agent.project_id == chat.agent.project_id]
    choices = [agent for agent in in_its_project if rules_of(agent).keeps_chats]
    return _page(request, context, chat.agent, choices)


@signed_in("GET")
def thread(request: HttpRequest, user: User, id: str) -> HttpResponse:
    """Draw the newest messages, or the page of them `before` or `after` a depth."""
    chat = chats.get(user, id, lone_turns_too=True)
    before = whole_number(request, "before")
    if (after := whole_number(request, "after")) is not None:
        before = after + 1 + MESSAGES_PER_PAGE
    return render(request, "chat/thread.html", _thread(user, chat, before, _sought(request, chat)))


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
        folder=given.get("folder"),
        model=given.get("model"),
        effort=given.get("effort"),
        **marks,
    )
    return HttpResponse(status=204)


@signed_in("GET", "POST")
def delete(request: HttpRequest, user: User, id: str) -> HttpResponse:
    """Delete the chat, or on GET draw what would go with it."""
    chat = chats.get(user, id)
    if request.method == "GET":
        return notes.that_would_go(request, user.chats.filter(pk=chat.pk))
    deleting.delete_chat(chat, keep_notes=request.POST.get("keep_notes") == "true")
    return HttpResponse(status=204)


@signed_in("POST")
def remember(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chat = chats.get(user, id)
    text = keeping.checked(request.POST.get("text", ""))
    message = chats.message_of(chat, request.POST.get("message", ""))
    is_new = keeping.add_from(Scope(user, chat.agent, chat), message, text)
    return HttpResponse("" if is_new else _("This is in your notes already."))


@signed_in("POST")
def stop(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chats.stop(chats.get(user, id, lone_turns_too=True), only_key=request.POST.get("reply", ""))
    return HttpResponse(status=204)


@signed_in("POST")
def note_presence(request: HttpRequest, user: User) -> HttpResponse:
    presence.note(scope_in(request.GET, user), is_typing=request.POST.get("typing") == "true")
    return HttpResponse(status=204)


@signed_in("POST")
def report(request: HttpRequest, user: User, id: str) -> HttpResponse:
    reports.file_report(chats.get(user, id), request.POST.get("message", ""), request.POST.get("reason", ""))
    return HttpResponse(status=204)


@signed_in("POST")
def rate(request: HttpRequest, user: User, id: str) -> HttpResponse:
    thumb = request.POST.get("thumb")
    given = thumb if thumb in (ratings.UP, ratings.DOWN) else None
    ratings.rate(chats.get(user, id), request.POST.get("message", ""), given)
    return HttpResponse(status=204)


@signed_in("GET")
def export(request: HttpRequest, user: User, id: str) -> HttpResponse:
    return downloads.markdown_of(chats.get_to_export(user, id))


@signed_in("GET")
def local_model(request: HttpRequest, user: User) -> HttpResponse:
    """Draw the banner that shows how far the built-in model's download has come."""
    return render(request, "chat/local_model.html", {"local": providers.local_model()})


def _page(request: HttpRequest, context: Json, agent: Agent | None, choices: list[Agent]) -> HttpResponse:
    context = context | {"agent": agent, "choices": choices, "limits": vars(limits)}
    context["can_dictate"] = features.dictation_model() is not None
    local = providers.local_model()
    if local and agent and agent.provider == local.name and not _has_dismissed(request, local):
        context["local"] = local
    return render(request, "chat/page.html", context)


def _has_dismissed(request: HttpRequest, local: LocalModel) -> bool:
    """Say whether the banner stays away. It comes back if the model fails."""
    return "localModel" in request.COOKIES and local.state["stage"] != "failed"


def _sought(request: HttpRequest, chat: Chat) -> Message | None:
    """Return the message that a link leads to. If it is on another branch, that is looked at, and not switched to."""
    if key := request.GET.get("m"):
        with suppress(NotFound):
            return chats.message_of(chat, key)
    return None


def _thread(user: User, chat: Chat, before: int | None, sought: Message | None) -> Json:
    scope = Scope(user, chat.agent, chat)
    transcript = listing.transcript(chat, MESSAGES_PER_PAGE, before, sought)
    viewing_key = sought.key if sought and not sought.shown else ""
    # Lone turns are all roots, and so would look like versions of each other.
    alternatives = {} if chat.holds_lone_turns else transcript.alternatives
    seen = [viewing.as_seen(scope, message) for message in transcript.messages]
    from_questions = receipts.for_questions(seen, alternatives)
    thumbs = ratings.of(transcript.messages)
    views = [
        messages.template_context(each, alternatives.get(each.message.pk))
        | {"receipts": from_questions[each.message.pk], "thumb": thumbs.get(each.message.pk)}
        for each in seen
    ]
    shelf = remembering.shelf(scope)
    documents.add_remarks(user, views, shelf)
    return {
        "chat": chat,
        "views": views,
        "older": transcript.older,
        "newer": transcript.newer,
        "viewing": viewing_key,
        "writes_notes": scope.rules.writes_notes,
        "folder": chat.folder,
        "shelved": _shelved(scope, shelf),
        "picker": picker.button(user, chat.agent, Choice.of(chat)),
        "total": _total(chat),
        "budget": warnings.for_user(user, chat.agent.project),
        "why_locked": _why_locked(user, chat),
        "cut": None if viewing_key else remembering.window_line(scope, chat),
    }


def _shelved(scope: Scope, shelf: Shelf) -> str:
    folder = scope.chat.folder if scope.chat else None
    being_read = folder.documents.filter(status=Readiness.READING).count() if folder else 0
    return documents.of_folder_and_agent(shelf, being_read)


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
    if not rules_of(chat.agent).keeps_chats and not chat.holds_lone_turns:
        return str(wording.KEEPS_NO_CHATS)
    return ""
