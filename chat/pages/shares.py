"""Making, listing and reading share links."""

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from chat import wording
from chat.conversations import chats
from chat.errors import NotFound
from chat.pages import sidebar
from chat.pages.base import signed_in
from chat.pages.errors import show
from chat.rendering import messages
from chat.transfer import sharing
from chat.transfer.sharing import Snapshot
from chat.web import downloads
from memory import parts
from memory.models import UNFINISHED, Attachment, Message, Share, Status, User
from memory.values import Json, clean

SHARED_PER_PAGE = 100


@signed_in("GET", "POST")
def of_chat(request: HttpRequest, user: User, id: str) -> HttpResponse:
    """Draw the dialog that shares a chat, after making or revoking a link."""
    chat = chats.get(user, id)
    given = request.POST
    made = None
    if "revoke" in given:
        sharing.revoke(user, chat.shares.filter(key=clean(given["revoke"])))
    elif request.method == "POST":
        made = sharing.share(chat, public="public" in given, with_files="attachments" in given)
    context = {
        "made": made and request.build_absolute_uri(made.get_absolute_url()),
        "links": _listed(chat.shares.order_by("-id")),
        "may_be_public": settings.RAWI_PUBLIC_SHARES,
        "is_replying": chat.messages.filter(shown=True, status__in=UNFINISHED).exists(),
        "has_files": Attachment.objects.filter(message__chat=chat, message__shown=True).exists(),
    }
    return render(request, "shares/dialog.html", context)


@signed_in("GET", "POST")
def listing(request: HttpRequest, user: User) -> HttpResponse:
    if request.method == "POST":
        sharing.revoke(user, Share.objects.filter(key=clean(request.POST.get("revoke", ""))))
        return redirect("shares")
    return render(request, "shares/list.html", sidebar.context(user) | {"links": _listed(sharing.made_by(user))})


@require_safe
def page(request: HttpRequest, token: str) -> HttpResponseBase:
    snapshot = Snapshot.at(token)
    if snapshot is None or not _may_read(request, snapshot):
        return _turned_away(request, snapshot)
    page = Paginator(snapshot.messages(), SHARED_PER_PAGE).get_page(request.GET.get("page"))
    stored_files = set(snapshot.files().values_list("key", flat=True))
    context = {
        "title": snapshot.title,
        "link": snapshot.link,
        "page": page,
        "views": [_view(snapshot, message, stored_files) for message in page],
    }
    response = render(request, "shares/page.html", context)
    response["X-Robots-Tag"] = "noindex, nofollow"
    return response


@require_safe
def file(request: HttpRequest, token: str, key: str) -> HttpResponseBase:
    snapshot = Snapshot.at(token)
    if snapshot is None or not _may_read(request, snapshot):
        return _turned_away(request, snapshot)
    for shared in snapshot.files().filter(key=key):
        media_type = shared.image_type or shared.media_type
        return downloads.from_bytes(sharing.content_of(shared), shared.name, media_type, inline=bool(shared.image_type))
    return _turned_away(request, None)


@signed_in("POST")
def continue_it(request: HttpRequest, user: User, token: str) -> HttpResponse:
    snapshot = Snapshot.at(token)
    if snapshot is None:
        raise NotFound(wording.NO_SUCH_SHARE, "share_not_found")
    return redirect(sharing.continue_as(user, snapshot))


def _listed(links: QuerySet[Share]) -> list[tuple[Share, bool]]:
    return [(link, sharing.is_public(link)) for link in links]


def _may_read(request: HttpRequest, snapshot: Snapshot) -> bool:
    return request.user.is_authenticated or sharing.is_public(snapshot.link)


def _turned_away(request: HttpRequest, snapshot: Snapshot | None) -> HttpResponse:
    if snapshot is None:
        return show(request, NotFound(wording.NO_SUCH_SHARE, "share_not_found"))
    return redirect_to_login(request.get_full_path())


def _view(snapshot: Snapshot, message: Message, stored_files: set[str]) -> Json:
    """Take only what a reader may see of a message's view, which has its cost and its provider's errors too."""
    view = messages.template_context(snapshot.seen(message))
    shared: Json = {name: view[name] for name in ("message", "paragraphs", "parts", "web_pages") if name in view}
    if view.get("notice") or message.status == Status.STOPPED:
        shared["notice"] = _("This reply was cut short.")
    address = snapshot.link.get_absolute_url()
    files = [(part, parts.file_key(part)) for part in view.get("files", ())]
    shared["files"] = [
        part | {"url": f"{address}/files/{key}", "is_gone": key not in stored_files} for part, key in files
    ]
    return shared
