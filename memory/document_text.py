"""How documents are written for a model, with the labels by which it cites them.

[d12:3] names page 3 of document 12, or its passage 3 if its format has no pages.
"""

import base64
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from django.db.models import QuerySet

from memory import prepared
from memory.blocks import Block
from memory.models import Document, Passage
from memory.values import to_json

LABEL = r"d\d{1,12}:\d{1,5}"
MOST_LISTED = 50
MOST_PAGES_NAMED = 30

HOW_TO_CITE = "After a claim that rests on this, give the label of its place, in square brackets as it stands here."
NOT_SHOWN = "Too long to show whole. The passages that best match each message come with it, and may miss something."


def label(passage: Passage) -> str:
    return f"d{passage.document_id}:{passage.place}"


def whole(document: Document, with_scans: bool) -> list[Block]:
    """Write all of a document, and then its scanned pages."""
    places = groupby(_passages_of(document.pk), label)
    body = "\n".join(f"[{name}]\n{_text_of(group)}" for name, group in places)
    scans = list(document.scans.order_by("page")) if with_scans and document.scan_tokens else []
    remarks = [*_gaps(document, shown={scan.page for scan in scans}), HOW_TO_CITE]
    blocks = [Block("text", f"{_opening(document, remarks)}\n{body}\n</file>")]
    for scan in scans:
        blocks.append(Block("text", f"[d{document.pk}:{scan.page}] A scanned page of {_name(document)}:"))
        blocks.append(Block("image", base64.b64encode(scan.image).decode(), scan.media_type, image_tokens=scan.tokens))
    return [replace(block, is_whole_file=True) for block in blocks]


def listed(documents: list[Document]) -> list[Block]:
    """Name the documents that are searched, or the newest of them."""
    lines = [f"{_opening(each, [NOT_SHOWN, *_gaps(each, shown=set())])}</file>" for each in documents[-MOST_LISTED:]]
    if len(documents) > MOST_LISTED:
        lines.append(f"({len(documents) - MOST_LISTED} more files are searched too.)")
    return [Block("text", "\n".join(lines))] if lines else []


def excerpts(passages: list[Passage]) -> str:
    if not passages:
        return ""
    found = [f"[{label(each)}] {_name(each.document)}\n{_text_of([each])}" for each in passages]
    return "\n".join([f'<passages note="Found in the files for this message. {HOW_TO_CITE}">', *found, "</passages>"])


def _opening(document: Document, remarks: list[str]) -> str:
    extent = f'{"pages" if document.pages else "passages"}="{document.places}"'
    return f'<file name={_name(document)} id="d{document.pk}" {extent} note="{" ".join(remarks)}">'


def _name(document: Document) -> str:
    return to_json(document.name).replace("<", "\\u003c")


@prepared.rows
def _passages_of(document_id: int) -> QuerySet[Passage]:
    return Passage.objects.filter(document=document_id).order_by("id")


def _text_of(passages: Iterable[Passage]) -> str:
    # With no closing tag, so that a file cannot pass for the user's message.
    return re.sub(r"</(?=file|passages)", r"<\\/", "".join(each.text for each in passages).strip("\n"))


def _gaps(document: Document, shown: set[int]) -> list[str]:
    gaps = document.gaps
    remarks = []
    if unread := [str(page) for page in gaps.get("scans", ()) if page not in shown]:
        more = f" and {len(unread) - MOST_PAGES_NAMED} more" if len(unread) > MOST_PAGES_NAMED else ""
        remarks.append(f"These scanned pages could not be read: {', '.join(unread[:MOST_PAGES_NAMED])}{more}.")
    if gaps.get("pictures"):
        remarks.append(f"Pictures or charts that were not read: {gaps['pictures']}.")
    if document.encoding and not document.encoding.startswith("utf"):
        remarks.append(f"Its encoding was guessed to be {document.encoding}. If letters look wrong, say so.")
    if gaps.get("formulas"):
        remarks.append("Some cells hold formulas whose values were never saved, and look empty.")
    return remarks
