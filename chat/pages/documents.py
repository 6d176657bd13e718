"""The page of a document, which also opens beside a chat, and what a chat's page says of its documents."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from chat import limits
from chat.documents import library, remarks
from chat.pages import sidebar
from chat.pages.base import signed_in, whole_number
from chat.pages.errors import is_from_a_script
from memory import excerpts, parts, words
from memory.models import Document, Passage, Readiness, User
from memory.models.documents import PASSAGE_BITS
from memory.shelves import Shelf
from memory.values import Json, clean

PASSAGES_AROUND = 1


@signed_in("GET")
def document(request: HttpRequest, user: User, address: str) -> HttpResponse:
    """Show one page, or one passage between its neighbours."""
    copies = library.readable_by(user).filter(address=address, status=Readiness.READY).order_by("-id")
    # An early release read a PDF without its pages, so copies of one file may be counted differently.
    counted_as_cited = copies.filter(pages__isnull="page" not in request.GET).first()
    found = counted_as_cited or copies.first()
    if found is None:
        raise library.not_found()
    place = min(max(1, whole_number(request, "page") or whole_number(request, "passage") or 1), found.places)
    query = clean(request.GET.get("q", ""))[: limits.QUERY_CHARACTERS]
    context = {
        "document": found,
        "kind": "page" if found.pages else "passage",
        "place": place,
        "is_cited": found is counted_as_cited and "browsing" not in request.GET,
        "passages": [(each.place == place, _pieces(each, query)) for each in _around(found, place)],
        "is_scan": place in found.gaps.get("scans", ()),
        "has_image": found.scans.filter(page=place).exists(),
        "remarks": remarks.about(found),
    }
    if is_from_a_script(request):
        return render(request, "documents/place.html", context)
    return render(request, "documents/page.html", sidebar.context(user) | context)


@signed_in("GET")
def scan(request: HttpRequest, user: User, address: str) -> HttpResponse:
    for found in library.readable_by(user).filter(address=address, status=Readiness.READY, scan_tokens__gt=0)[:1]:
        for image in found.scans.filter(page=whole_number(request, "page") or 0):
            return HttpResponse(bytes(image.image), image.media_type, headers={"Cache-Control": "private, no-store"})
    raise library.not_found()


def add_remarks(user: User, views: list[Json], shelf: Shelf) -> None:
    """Say under each attachment of these messages what happens to it."""
    attached = [file for view in views for file in view.get("files", ())]
    keys = [parts.file_key(file) for file in attached]
    stored = library.own(user).in_bulk(keys, field_name="key") if keys else {}

    def with_remarks(file: Json) -> Json:
        key = file["url"].rpartition("/")[2]
        if key in stored:
            return file | {"remarks": remarks.about(stored[key], shelf), "is_document": True}
        return file | {"is_gone": not file["mediaType"].startswith("image/")}

    for view in views:
        view["files"] = list(map(with_remarks, view.get("files", ())))


def of_folder_and_agent(shelf: Shelf, still_being_read: int) -> str:
    """Say what the agent has of the documents that no message shows."""
    unseen = [each for each in shelf.documents if not each.message_id]
    whole = sum(each.pk in shelf.whole for each in unseen)
    counts = {
        _("Documents that the agent reads whole: %(count)s."): whole,
        _("Long documents that it searches: %(count)s."): len(unseen) - whole,
        _("Documents that are not ready yet: %(count)s."): still_being_read,
    }
    return " ".join(sentence % {"count": count} for sentence, count in counts.items() if count)


def _around(found: Document, place: int) -> list[Passage]:
    in_order = found.passages.order_by("id")
    if found.pages:
        return list(in_order.filter(page=place))
    first = (found.pk << PASSAGE_BITS) + place - PASSAGES_AROUND
    return list(in_order.filter(pk__range=(first, first + 2 * PASSAGES_AROUND)))


def _pieces(passage: Passage, query: str) -> list[excerpts.Piece]:
    text = passage.text.strip("\n")
    return excerpts.excerpt(text, words.sought(query, while_typing=True), len(text))
