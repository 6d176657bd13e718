"""What a person is told of a document: how it reaches the model, and what of it does not."""

from django.utils.translation import gettext as _

from chat import limits
from chat.documents import faults
from memory.models import Document, Readiness
from memory.shelves import Shelf

MOST_PAGES_NAMED = 12


def about(document: Document, shelf: Shelf | None = None) -> list[str]:
    """With the `shelf` of a chat, it also says what happens to the document there."""
    if document.status == Readiness.FAILED:
        return [str(faults.refusal(document.fault, document.name))]
    is_on_it = shelf is not None and document in shelf.documents
    is_whole = shelf is not None and document.pk in shelf.whole
    remarks = []
    if is_on_it:
        remarks.append(_("The agent reads all of it.") if is_whole else _("Too long to read whole, so it is searched."))
    if document.encoding:
        remarks.append(_("Read as %(encoding)s.") % {"encoding": document.encoding})
    scans = document.gaps.get("scans", [])
    may_see = not is_on_it or (is_whole and shelf is not None and shelf.sees_images)
    seen = scans[: limits.SCANNED_PAGES] if may_see else []
    if seen:
        remarks.append(_("Scanned pages, for a model that sees images: %(pages)s.") % {"pages": _named(seen)})
    if unread := scans[len(seen) :]:
        remarks.append(_("Scanned pages that are not read: %(pages)s.") % {"pages": _named(unread)})
    if pictures := document.gaps.get("pictures"):
        remarks.append(_("Pictures or charts that are not read: %(count)s.") % {"count": pictures})
    if document.gaps.get("formulas"):
        remarks.append(_("Some formulas have no saved value. Open it in a spreadsheet, and save it again."))
    return remarks


def _named(pages: list[int]) -> str:
    more = f"… (+{len(pages) - MOST_PAGES_NAMED})" if len(pages) > MOST_PAGES_NAMED else ""
    return ", ".join(map(str, pages[:MOST_PAGES_NAMED])) + more
