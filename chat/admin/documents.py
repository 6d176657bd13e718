"""An agent's documents, as staff add and delete them."""

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from chat import audit, limits
from chat.admin.base import actor
from chat.agents import versions
from chat.documents import library, remarks
from chat.errors import Refusal
from memory import shelves, vectors
from memory.models import Agent, Readiness
from memory.values import clean


def page(request: HttpRequest, agents: admin.ModelAdmin, pk: int) -> HttpResponse:
    may_change = agents.has_change_permission(request)
    if not (may_change if request.method == "POST" else agents.has_view_permission(request)):
        raise PermissionDenied
    agent = get_object_or_404(Agent, pk=pk)
    if request.method == "POST":
        _change(request, agent)
        return redirect(request.path)
    room = versions.room_of(agent)
    shelf = shelves.of_agent(agent, room)
    documents = list(agent.documents.order_by("id"))
    embedded = vectors.shares_embedded(documents)
    context = {
        "title": _("Documents of %(agent)s") % {"agent": agent},
        "agent": agent,
        "documents": [(each, remarks.about(each, shelf), embedded.get(each.pk)) for each in documents],
        "is_reading": any(each.status == Readiness.READING for each in documents),
        "room": room.tokens(),
        "may_change": may_change,
        "most_bytes": limits.FILE_BYTES,
    }
    return TemplateResponse(
        request, "admin/memory/agent/documents.html", agents.admin_site.each_context(request) | context
    )


def _change(request: HttpRequest, agent: Agent) -> None:
    for upload in request.FILES.getlist("file"):
        try:
            document = library.add(agent, upload.name or "", upload.read())
        except Refusal as refusal:
            messages.error(request, str(refusal))
        else:
            audit.record(actor(request), "add", document, detail=f"to agent {agent.pk}")
    for document in agent.documents.filter(key=clean(request.POST.get("delete", ""))):
        audit.record(actor(request), "delete", document, detail=f"of agent {agent.pk}")
        library.delete(document)
