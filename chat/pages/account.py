"""Settings and usage."""

from django.contrib import auth, messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _

from chat import limits
from chat.accounts import erasure
from chat.agents import lookup
from chat.conversations import deleting, holds
from chat.errors import Refusal
from chat.notes import keeping
from chat.pages import notes, sidebar
from chat.pages.base import signed_in
from chat.transfer import importing, reading
from chat.web import downloads
from memory.models import Project, User
from memory.values import clean


@signed_in("GET")
def settings_page(request: HttpRequest, user: User) -> HttpResponse:
    context = {
        "projects": Project.objects.open_to(user),
        "held": user.held_chats.aggregate(count=Count("id"), until=Max("until")),
        "most_bytes": limits.IMPORT_BYTES,
    }
    return render(request, "account/settings.html", sidebar.context(user) | context)


@signed_in("POST")
def import_chats(request: HttpRequest, user: User) -> HttpResponse:
    upload = request.FILES.get("file")
    if upload is None:
        raise Refusal(_("Choose a file to import."))
    slug = clean(request.POST.get("agent", ""))
    counts = importing.import_upload(user, slug, upload, own_agents=request.POST.get("own_agents") == "true")
    project = lookup.get_agent(user, slug).project
    readable_in = project.slug if reading.unread(user, project) else None
    return JsonResponse(counts.as_json() | {"readable_in": readable_in, "instructions": user.instructions})


@signed_in("POST")
def instructions(request: HttpRequest, user: User) -> HttpResponse:
    keeping.check_still_as_seen(user.instructions, request.POST.get("seen"))
    keeping.set_instructions(user, request.POST.get("text", ""))
    return HttpResponse(_("Saved."))


@signed_in("GET", needs_terms=False)
def export(request: HttpRequest, user: User) -> HttpResponseBase:
    return downloads.export_of(user)


@signed_in("GET", "POST")
def delete_chats(request: HttpRequest, user: User) -> HttpResponse:
    """Delete all of the user's chats, or on GET draw what would go with them."""
    if request.method == "GET":
        return notes.that_would_go(request, user.chats.all())
    deleting.delete_chats(user.chats.all(), keep_notes=request.POST.get("keep_notes") == "true")
    messages.success(request, _("All your chats are deleted."))
    return redirect("settings")


@signed_in("GET", "POST", needs_terms=False)
def delete_account(request: HttpRequest, user: User) -> HttpResponse:
    """Erase the account, or on GET draw what staff would keep."""
    hold_days = holds.days_for(user.chats.all())
    if request.method == "GET":
        return render(request, "account/held.html", {"hold_days": hold_days})
    erasure.erase(User.objects.get(pk=user.pk))  # a copy, since signing out needs the request's own
    auth.logout(request)
    # In the address, since a message would go to whichever of their tabs reached that page first.
    return redirect(reverse("account_login", query={"erased": "1"} | ({"held": str(hold_days)} if hold_days else {})))
