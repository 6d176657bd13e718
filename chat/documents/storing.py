"""Turns what a reader found into rows. The slow work comes first, since a transaction keeps other writers waiting."""

import base64
import hashlib
from dataclasses import dataclass, field

from django.db.models import Count, QuerySet, Sum
from django.utils.translation import gettext as _

from chat import limits
from chat.documents.readers.found import Found
from chat.errors import TooLarge
from memory import index, inserts, passages, splitting, storage, tokens, words
from memory.models import Attachment, Document, Message, Passage, Readiness, Scan, User
from memory.models.documents import ADDRESS_CHARACTERS, PASSAGE_BITS
from memory.values import clean


@dataclass
class Contents:
    """A document's unsaved rows."""

    passages: list[Passage] = field(default_factory=list)
    terms: list[list[str]] = field(default_factory=list)  # of each passage, hashed
    scans: list[Scan] = field(default_factory=list)


@dataclass
class ReadFile:
    """An attachment that is ready to be stored. An image has no document."""

    file: Attachment
    document: Document | None = None
    contents: Contents = field(default_factory=Contents)


def new_file(name: str, data: bytes) -> Attachment:
    digest = hashlib.sha256(data).hexdigest()
    return Attachment(name=name, media_type="application/octet-stream", digest=digest, data=data, tokens=0)


def new_document(file: Attachment, **place: object) -> Document:
    address = file.digest[:ADDRESS_CHARACTERS]
    return Document(
        key=file.key, name=file.name, media_type=file.media_type, address=address, size=len(file.data), **place
    )


def as_attachment(user: User, name: str, data: bytes, found: Found) -> ReadFile:
    file = new_file(name, data)
    file.media_type = found["media_type"]
    if picture := found.get("picture"):
        file.image = base64.b64decode(picture["data"])
        file.image_type = picture["media_type"]
        file.tokens = picture["tokens"]
        return ReadFile(file)
    document = new_document(file, user=user)
    return ReadFile(file, document, contents_of(document, found))


def contents_of(document: Document, found: Found) -> Contents:
    """Split and index what was found, and fill in the document's own fields."""
    pages = enumerate(found["pages"], start=1) if "pages" in found else [(None, found["text"])]
    split = [Passage(page=page, text=text) for page, whole in pages for text in splitting.passages(clean(whole))]
    scans = [
        Scan(page=int(page), media_type=scan["media_type"], tokens=scan["tokens"], image=base64.b64decode(scan["data"]))
        for page, scan in found.get("scans", {}).items()
    ]
    document.status = Readiness.READY
    document.media_type = found["media_type"]
    document.pages = len(found["pages"]) if "pages" in found else None
    document.passage_count = len(split)
    document.tokens = sum(tokens.estimate(passage.text) for passage in split)
    document.scan_tokens = sum(scan.tokens for scan in scans)
    document.encoding = found.get("encoding", "")
    document.gaps = {kind: gap for kind, gap in found.get("gaps", {}).items() if gap}
    return Contents(split, hashed_terms(document, split), scans)


def hashed_terms(document: Document, split: list[Passage]) -> list[list[str]]:
    terms = [words.terms(passage.text) for passage in split]
    every = list(set().union(*terms))
    key = passages.search_key(document.user, document.agent_id)
    hashes = dict(zip(every, index.hashed(key, every), strict=True))
    return [[hashes[term] for term in own] for own in terms]


def save_attachments(message: Message, files: list[ReadFile]) -> None:
    """Callers hold `writing`. Raises TooLarge."""
    if not files:
        return
    check_room(Document.objects.filter(user=message.user_id), [each.document for each in files if each.document])
    for each in files:
        each.file.message = message
        save_file(each.file)
        if each.document:
            each.document.message = message
            each.document.save(force_insert=True)
            save_contents(each.document, each.contents)


def save_file(file: Attachment) -> None:
    inserts.insert(file)  # which sends PostgreSQL the bytes as they are, and not as several copies in hexadecimal
    storage.after_moving(len(file.data))


def save_contents(document: Document, contents: Contents) -> None:
    for number, passage in enumerate(contents.passages, start=1):
        passage.pk = (document.pk << PASSAGE_BITS) + number
        passage.document_id = document.pk
    for scan in contents.scans:
        scan.document_id = document.pk
    Passage.objects.bulk_create(contents.passages, batch_size=200)
    Scan.objects.bulk_create(contents.scans, batch_size=1)
    index.add(zip((passage.pk for passage in contents.passages), contents.terms, strict=True), index.PASSAGES)


def check_room(stored: QuerySet[Document], new: list[Document]) -> None:
    if not new:
        return
    used = stored.aggregate(count=Count("pk"), size=Sum("size", default=0))
    size = used["size"] + sum(document.size for document in new)
    if used["count"] + len(new) > limits.DOCUMENTS or size > limits.DOCUMENTS_BYTES:
        sentence = _("At most %(count)s documents can be kept, of %(size)s MB together. Delete some to make room.")
        most = {"count": f"{limits.DOCUMENTS:,}", "size": f"{limits.DOCUMENTS_BYTES // limits.MB:,}"}
        raise TooLarge(sentence % most, "storage_full")
