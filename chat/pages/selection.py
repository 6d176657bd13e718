"""Moving, archiving and deleting several chats at once."""

from datetime import timedelta

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext as _

from chat import limits
from chat.conversations import changing, deleting
from chat.errors import Refusal
from chat.pages import notes
from chat.pages.base import signed_in, whole_number
from memory.models import Chat, User
from memory.values import clean


@signed_in("GET", "POST")
def change(request: HttpRequest, user: User) -> HttpResponse:
    """Move or archive the chats, or on GET draw the controls."""
    if request.method == "GET":
        return render(request, "chat/selection.html", {"most": limits.SELECTED_CHATS})
    archived = request.POST.get("archived")
    is_archived = None if archived is None else archived == "true"
    changing.update_several(user, _selected(request, user), folder=request.POST.get("folder"), archived=is_archived)
    return HttpResponse(status=204)


@signed_in("POST")
def delete(request: HttpRequest, user: User) -> HttpResponse:
    """Delete the chats, or with `ask` draw what would go with them."""
    if "ask" in request.POST:
        return notes.that_would_go(request, _selected(request, user))
    # The page has waited for an Undo. A chat that has had a message meanwhile, in any tab, is wanted after all.
    asked_at = timezone.now() - timedelta(milliseconds=whole_number(request, "waited") or 0)
    untouched = _selected(request, user).filter(updated_at__lte=asked_at)
    deleting.delete_chats(untouched, keep_notes=request.POST.get("keep_notes") == "true")
    return HttpResponse(status=204)


def _selected(request: HttpRequest, user: User) -> QuerySet[Chat]:
    ids = clean(request.POST.get("chats", "")).split(",")
    if len(ids) > limits.SELECTED_CHATS:
        raise Refusal(_("Select at most %(limit)s chats at a time.") % {"limit": f"{limits.SELECTED_CHATS:,}"})
    return Chat.objects.kept_by(user).filter(session_id__in=ids)
