"""The panel that shows what the agent will see, and lets the user correct it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from chat.agents.lookup import get_agent
from chat.conversations import chats, remembering
from chat.pages.base import signed_in
from memory.models import User
from memory.values import clean

LAYER_NAMES = {
    "tools": _("Tools"),
    "system": _("System prompt"),
    "summary": _("Summary"),
    "history": _("Turns in view"),
}


@signed_in("GET", "POST")
def panel(request: HttpRequest, user: User) -> HttpResponse:
    agent = get_agent(user, clean(request.GET.get("agent", "")))
    scope = chats.scope_of(user, agent, request.GET.get("chat", ""))
    match request.POST.get("action"):
        case "save":
            remembering.rewrite_summary(scope, request.POST.get("summary", ""))
        case "clear":
            remembering.rewrite_summary(scope, "")
        case "afresh":
            remembering.start_afresh(scope)
    preview = remembering.preview(scope)
    context = {
        "scope": scope,
        "preview": preview,
        "layers": [(LAYER_NAMES[layer], count) for layer, count in preview.tokens.items()],
        "total": sum(preview.tokens.values()),
    }
    return render(request, "chat/memory.html", context)
