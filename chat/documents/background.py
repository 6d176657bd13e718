"""Reads the documents of folders and agents, one at a time in each process, so that replies keep a core."""

import threading
import time
from contextlib import suppress
from functools import partial

from django.db.models import QuerySet

from chat.documents import extracting, storing
from chat.documents.readers.found import Unreadable
from chat.documents.storing import Contents
from chat.phrases import at_once
from chat.runtime import claims, tasks, threads, topics
from memory import index, storage
from memory.models import Attachment, Document, Place, Readiness
from memory.storage import writing

READ_SECONDS = 600
CLAIM_SECONDS = 10  # renewed while its process lives
_READ_FIELDS = ("status", "fault", "media_type", "pages", "passage_count", "tokens", "scan_tokens", "encoding", "gaps")

_busy = threading.Lock()


class _Unwanted(Exception):
    """The document was deleted while it was read, or the server is stopping."""


def start() -> None:
    """Go on with whatever waits, as after an upload or a restart. A command leaves that to the server."""
    if tasks.loop is None or tasks.draining or not (_unclaimed().exists() or _unindexed().exists()):
        return
    if _busy.acquire(blocking=False):
        tasks.soon(tasks.spawn, _work())


def _unclaimed() -> QuerySet[Document]:
    return Document.objects.filter(status=Readiness.READING, claimed_until__lt=time.time())


def _unindexed() -> QuerySet[Document]:
    return Document.objects.filter(is_indexed=False)


async def _work() -> None:
    try:
        with suppress(*threads.DATABASE_OUTAGE):  # housekeeping starts it again
            while not tasks.draining and (await _read_next() or await threads.in_thread(_index_next)):
                pass
    finally:
        _busy.release()


async def _read_next() -> bool:
    document = await threads.query(_claim)
    if document is None:
        return False
    with claims.kept(partial(_renew, document), CLAIM_SECONDS), suppress(_Unwanted):
        await threads.in_thread(_read, document)
    return True


def _claim() -> Document | None:
    """Take the smallest, so that one person's long books do not keep another's page waiting."""
    with writing():
        for document in _unclaimed().select_related("user").order_by("size", "id")[:5]:
            if _unclaimed().filter(pk=document.pk).update(claimed_until=time.time() + CLAIM_SECONDS):
                return document
    return None


def _renew(document: Document) -> None:
    _being_read(document).update(claimed_until=time.time() + CLAIM_SECONDS)


def _being_read(document: Document) -> QuerySet[Document]:
    return Document.objects.filter(pk=document.pk, status=Readiness.READING)


def _read(document: Document) -> None:
    data = Attachment.objects.filter(key=document.key).values_list("data", flat=True).first() or b""
    storage.after_moving(len(data))
    try:
        found = extracting.read(bytes(data), document.name, READ_SECONDS, partial(_tell_progress, document))
        if "picture" in found:
            raise Unreadable("image")
        _screen(document, "\n".join(found.get("pages") or [found.get("text", "")]))
        contents = storing.contents_of(document, found)
    except Unreadable as fault:
        if tasks.draining:  # which may be what ended its process
            return
        document.status = Readiness.FAILED
        document.fault = str(fault)
        contents = Contents()
    with writing(document.user_id):
        if _being_read(document).update(**{name: getattr(document, name) for name in _READ_FIELDS}):
            storing.save_contents(document, contents)
            Attachment.objects.filter(key=document.key).update(media_type=document.media_type)
            if document.user_id:
                topics.announce_change(document.user_id, "")


def _screen(document: Document, text: str) -> None:
    """An agent's documents are staff's own."""
    matched = at_once.report(document.user, Place.FOLDER, [document.name, text]) if document.user else []
    if any(rule.blocks for rule in matched):
        raise Unreadable("blocked")


def _tell_progress(document: Document, share: float) -> None:
    with writing():
        is_wanted = _being_read(document).update(progress=share)
    if not is_wanted or tasks.draining:
        raise _Unwanted


def _index_next() -> bool:
    """Index a document whose passages a migration or a move has brought."""
    document = _unindexed().select_related("user").order_by("-id").first()
    if document is None:
        return False
    split = list(document.passages.all())
    terms = storing.hashed_terms(document, split)
    with writing(document.user_id):
        if _unindexed().filter(pk=document.pk).update(is_indexed=True):
            index.add(zip((passage.pk for passage in split), terms, strict=True), index.PASSAGES)
    return True
