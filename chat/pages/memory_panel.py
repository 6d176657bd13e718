"""The panel that shows what the agent will see, and lets the user correct it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from chat.conversations import remembering
from chat.documents import remarks
from chat.errors import Refusal
from chat.pages.base import scope_in, signed_in
from memory.models import User
from memory.scope import Scope
from memory.values import clean

LAYER_NAMES = {
    "tools": _("Tools"),
    "system": _("System prompt"),
    "documents": _("Documents"),
    "instructions": _("Instructions"),
    "notes": _("Notes"),
    "summary": _("Summary"),
    "history": _("Turns in view"),
}
DONE = {
    "save": _("Saved."),
    "clear": _("The summary is cleared."),
    "undo": _("The summary is back."),
    "afresh": _("The agent has forgotten your chats so far."),
}


@signed_in("GET", "POST")
def panel(request: HttpRequest, user: User) -> HttpResponse:
    scope = scope_in(request.GET, user)
    refusal = None
    try:
        _act(request, scope)
    except Refusal as error:
        refusal = error
    preview = remembering.preview(scope)
    is_used = {"instructions": preview.instructions, "notes": preview.notes, "documents": preview.shelf.documents}
    layers = {layer: count for layer, count in preview.tokens.items() if is_used.get(layer, True)}
    context = {
        "scope": scope,
        "preview": preview,
        "layers": [(LAYER_NAMES[layer], count) for layer, count in layers.items()],
        "documents": [(each, remarks.about(each, preview.shelf)) for each in preview.shelf.documents],
        "refusal": refusal,
        "notice": refusal if refusal else DONE.get(request.POST.get("action", "")),
        "typed": clean(request.POST.get("summary", "")) if refusal else preview.summary,
    }
    return render(request, "chat/memory.html", context)


def _act(request: HttpRequest, scope: Scope) -> None:
    version = request.POST.get("version", "")
    seen_version = int(version) if version.isdecimal() and len(version) < 20 else None
    match request.POST.get("action"):
        case "save":
            remembering.rewrite_summary(scope, request.POST.get("summary", ""), seen_version)
        case "clear":
            remembering.rewrite_summary(scope, "", seen_version)
        case "undo":
            remembering.undo_clearing(scope)
        case "afresh":
            remembering.start_afresh(scope, delete_notes=request.POST.get("delete_notes") == "true")
