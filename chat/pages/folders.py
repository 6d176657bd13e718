"""A folder's page, and what its script posts."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from chat import limits
from chat.conversations import folders, listing
from chat.documents import library, remarks
from chat.errors import Refusal
from chat.notes import keeping
from chat.pages import sidebar
from chat.pages.base import signed_in
from memory import vectors
from memory.models import Chat, Folder, User
from memory.values import Json


@signed_in("POST")
def create(request: HttpRequest, user: User) -> HttpResponse:
    """Answer with the new folder's key."""
    return HttpResponse(folders.create(user, request.POST.get("name", "")).key)


@signed_in("GET", "POST")
def page(request: HttpRequest, user: User, id: str) -> HttpResponse:
    folder = folders.get(user, id)
    if request.method == "GET":
        chats = listing.newest_chats(Chat.objects.kept_by(user).filter(folder=folder), limits.LIST_RESULTS).chats
        context = _documents(folder) | {"chats": chats, "most_bytes": limits.FILE_BYTES}
        return render(request, "documents/folder.html", sidebar.context(user) | context)
    keeping.check_still_as_seen(folder.instructions, request.POST.get("seen"))
    name = request.POST.get("name")
    folders.change(folder, None if name == request.POST.get("seen_name") else name, request.POST.get("text"))
    return HttpResponse(_("Saved."))


@signed_in("POST")
def delete(request: HttpRequest, user: User, id: str) -> HttpResponse:
    folders.delete(folders.get(user, id))
    return redirect("new_chat")


@signed_in("GET", "POST")
def documents(request: HttpRequest, user: User, id: str) -> HttpResponse:
    """Draw the folder's documents, after adding or deleting one if that is posted."""
    folder = folders.get(user, id)
    if upload := request.FILES.get("file"):
        library.add(folder, upload.name or "", upload.read())
    elif request.method == "POST":
        doomed = library.get(user, request.POST["delete"]) if "delete" in request.POST else None
        if doomed is None or doomed.folder_id != folder.pk:
            raise Refusal(_("This page is out of date. Reload it."))
        library.delete(doomed)
    return render(request, "documents/list.html", _documents(folder))


def _documents(folder: Folder) -> Json:
    documents = list(folder.documents.order_by("id"))
    embedded = vectors.shares_embedded(documents)
    return {"folder": folder, "documents": [(each, remarks.about(each), embedded.get(each.pk)) for each in documents]}
