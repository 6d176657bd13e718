"""The Memory page, where the user reads and changes their notes."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.html import escape
from django.utils.translation import gettext as _

from chat import limits, wording
from chat.agents import lookup
from chat.conversations import holds
from chat.embedding import queries
from chat.errors import NotFound, Refusal
from chat.notes import keeping, pasted
from chat.pages import sidebar
from chat.pages.base import signed_in
from chat.transfer import reading
from memory.models import DEFAULT_PROJECT, Chat, Note, Project, User
from memory.values import Json, clean

NOTES_AT_FIRST = 100
NOTES_IN_A_WARNING = 20


@signed_in("GET")
def page(request: HttpRequest, user: User) -> HttpResponse:
    project = _project(request, user)
    is_reading = reading.progress(user).waiting > 0
    context = {
        "projects": lookup.projects_of(user),
        "is_reading": is_reading,
        "can_read": is_reading or bool(reading.unread(user, project)),
    }
    return render(request, "notes/page.html", sidebar.context(user) | _listing(request, user, project) | context)


@signed_in("GET")
def listing(request: HttpRequest, user: User) -> HttpResponse:
    return render(request, "notes/list.html", _listing(request, user, _project(request, user)))


@signed_in("POST")
def change(request: HttpRequest, user: User) -> HttpResponse:
    """Do what a form asks, and answer with a sentence if there is something to say."""
    key = request.POST.get("note", "")
    text = request.POST.get("text", "")
    match request.POST.get("action"):
        case "add":
            note = Note(user=user, project=_project(request, user), by_user=True, text=text)
            if keeping.add(note) is not note:
                return HttpResponse(_("This is in your notes already."))
        case "tidy":
            return HttpResponse(escape(pasted.tidied(text)))
        case "paste":
            outcome = pasted.add_list(user, _project(request, user), text)
            return HttpResponse(_("Added: %(added)s. Already known: %(already_known)s.") % vars(outcome))
        case "edit":
            keeping.edit(user, key, text)
        case "delete":
            keeping.delete(user, key)
        case "undo":
            keeping.undo(user, key)
        case "on" | "off" as state:
            keeping.set_enabled(user, state == "on")
        case _:
            raise Refusal(_("This page is out of date. Reload it."))
    return HttpResponse(status=204)


@signed_in("GET", "POST")
def read_imported(request: HttpRequest, user: User) -> HttpResponse:
    """Draw the offer to read imported chats for notes, or how far that has come."""
    project = _project(request, user)
    match request.POST.get("action"):
        case "begin":
            reading.begin(user, project, request.POST.getlist("chat"))
        case "cancel":
            reading.cancel(user)
    progress = reading.progress(user)
    context = {
        "waiting": progress.waiting,
        "failure": _failure(progress.failure),
        "offer": None if progress.waiting else reading.offer(user, project),
    }
    return render(request, "notes/reading.html", context)


def that_would_go(request: HttpRequest, chats: QuerySet[Chat]) -> HttpResponse:
    """Draw, for a confirmation, the notes that came from these chats, and whether staff would keep a copy."""
    notes = keeping.from_chats(chats)
    listed = notes[:NOTES_IN_A_WARNING]
    context = {
        "hold_days": holds.days_for(chats),
        "notes": listed,
        "more": notes.count() - len(listed),
        "returning": keeping.returning_without(chats)[:NOTES_IN_A_WARNING],
    }
    return render(request, "notes/would_go.html", context)


def _failure(code: str) -> object:
    return _("A spending limit was reached.") if code == "budget" else wording.ENDINGS.get(code, "")


def _project(request: HttpRequest, user: User) -> Project:
    """Return the project that is asked for, or else the default one, or else the user's first."""
    if slug := request.GET.get("project"):
        return lookup.get_project(user, clean(slug))
    projects = lookup.projects_of(user)
    if project := projects.filter(slug=DEFAULT_PROJECT).first() or projects.first():
        return project
    raise NotFound(_("There is no such project."), "project_not_found")


def _listing(request: HttpRequest, user: User, project: Project) -> Json:
    query = clean(request.GET.get("q", ""))[: limits.QUERY_CHARACTERS]
    notes = keeping.listed(user, project, queries.one(user, query, project.pk))
    shown = notes if request.GET.get("all") else notes[:NOTES_AT_FIRST]
    return {"project": project, "query": query, "notes": shown, "count": len(notes), "most": limits.NOTES}
