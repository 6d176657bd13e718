"""The queue of texts that wait to be embedded, and how far it has come.

While search by meaning is on, triggers queue each new text. Those from before are queued by a backlog.
"""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import connection
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from memory import backlogs, ranking, splitting
from memory.models import Backlog, Document, Embedding, Message, Note, Passage, Readiness, Source, User, Vector
from memory.parts import text_of
from memory.storage import writing

QUEUED_AT_ONCE = 2000
HOLD_SECONDS = 300

_TABLES: dict[Source, QuerySet[Any]] = {
    Source.NOTE: Note.objects.all(),
    Source.PASSAGE: Passage.objects.all(),
    Source.MESSAGE: Message.objects.all(),
}
_OLD_TEXTS = {
    Source.MESSAGE: "source.user_id, source.created_at FROM ai_messages source WHERE source.term_count > 0",
    Source.NOTE: "source.user_id, source.created_at FROM ai_notes source WHERE true",
    Source.PASSAGE: """document.id, document.created_at
        FROM ai_passages source JOIN ai_documents document ON document.id = source.document_id WHERE true""",
}
_QUEUE = """
    INSERT INTO ai_vectors (kind, source_id, owner_id, created_at)
    SELECT %s, source.id, {old_texts} AND source.id >= %s AND source.id < %s
    ON CONFLICT (kind, source_id) DO UPDATE SET generation = NULL, signs = NULL, data = NULL
        WHERE ai_vectors.generation != (SELECT max(generation) FROM ai_embedding)
"""


@dataclass(frozen=True)
class Text:
    """A queued text. The user and the project are those who pay for it."""

    row: Vector
    pieces: list[str]
    user_id: int | None
    project_id: int | None
    is_hidden: bool


def queue_everything() -> None:
    for kind in Source:
        backlogs.begin(_backlog(kind))


def queue_more() -> bool:
    """Queue some of the texts from before, and say whether there were any."""
    return any(
        backlogs.step(_backlog(kind), table, QUEUED_AT_ONCE, partial(_queuing, kind)) for kind, table in _TABLES.items()
    )


def has_work() -> bool:
    return _due().exists() or is_still_queuing()


def is_still_queuing() -> bool:
    return Backlog.objects.filter(name__in=[_backlog(kind) for kind in Source]).exists()


def newest_waiting(count: int) -> list[Text]:
    rows = list(_due().order_by("-created_at", "-id")[:count])
    texts = {}
    for kind, read in ((Source.MESSAGE, _messages), (Source.NOTE, _notes), (Source.PASSAGE, _passages)):
        if by_source := {row.source_id: row for row in rows if row.kind == kind}:
            for pk, text, user_id, project_id, is_hidden in read(ranking.with_ids(by_source)):
                pieces = [piece for _start, piece in splitting.pieces(text)]
                texts[by_source[pk]] = Text(by_source[pk], pieces, user_id, project_id, bool(is_hidden))
    if gone := [row.pk for row in rows if row not in texts]:  # queued by a backlog while they were being deleted
        with writing():
            Vector.objects.filter(pk__in=gone).delete()
    return [texts[row] for row in rows if row in texts]


def hold(text: Text) -> None:
    """Leave a text in the queue, to be looked at again later."""
    _hold(Q(pk=text.row.pk))


def hold_with_its_like(text: Text) -> None:
    """Hold it, and the others of its kind that have the same owner and project."""
    rows = Q(kind=text.row.kind, owner_id=text.row.owner_id)
    if text.row.kind == Source.MESSAGE:
        rows &= Q(Exists(Message.objects.filter(pk=OuterRef("source_id"), chat__agent__project=text.project_id or 0)))
    elif text.row.kind == Source.NOTE:
        rows &= Q(Exists(Note.objects.filter(pk=OuterRef("source_id"), project=text.project_id or 0)))
    _hold(rows | Q(pk=text.row.pk))


def _hold(rows: Q) -> None:
    with writing():
        _due().filter(rows).update(held_until=time.time() + HOLD_SECONDS)


def store(generation: int, packed: dict[int, tuple[bytes, bytes]]) -> None:
    """Store the signs and data of each row, by its id, unless the model or the text has changed meanwhile."""
    with writing():
        # This locks the site's row, so batches are committed in the order of their numbers.
        if not Embedding.objects.filter(generation=generation).update(batches=F("batches") + 1):
            return
        batch = Embedding.get().batches
        # One that is being deleted is skipped, since waiting for it could end in a deadlock.
        free = Vector.objects.select_for_update(skip_locked=True).filter(pk__in=packed)
        for pk in free.values_list("pk", flat=True):
            signs, data = packed[pk]
            Vector.objects.filter(pk=pk).update(generation=generation, batch=batch, signs=signs, data=data)


def tidy_after_many() -> None:
    """Have PostgreSQL clear out the rows that waited. Until it does so by itself, searches take twice as long."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM (ANALYZE, SKIP_LOCKED) ai_vectors")


def pending_messages(user: User) -> int:
    """Count the user's messages that wait to be embedded."""
    site = Embedding.get()
    if not site.model:
        return 0
    own = Vector.objects.filter(kind=Source.MESSAGE, owner_id=user.pk)
    messages = Message.objects.filter(hidden=False)
    if is_still_queuing():
        is_done = Exists(own.filter(source_id=OuterRef("pk"), generation=site.generation))
        return messages.filter(~is_done, user=user, term_count__gt=0).count()
    return own.filter(Exists(messages.filter(pk=OuterRef("source_id"))), generation=None).count()


def shares_embedded(documents: Iterable[Document]) -> dict[int, float]:
    """Say how far each has come, of those that are being embedded now. One that is held up is not."""
    read = {each.pk: each for each in documents if each.status == Readiness.READY and each.passage_count}
    if not read or not (site := Embedding.get()).model or site.fault:
        return {}
    own = Vector.objects.filter(kind=Source.PASSAGE, owner_id__in=read)
    done = dict(own.filter(generation=site.generation).values_list("owner_id").annotate(Count("generation")))
    held = set(own.filter(generation=None, held_until__gt=0).values_list("owner_id", flat=True).distinct())
    shares = {pk: done.get(pk, 0) / document.passage_count for pk, document in read.items() if pk not in held}
    return {pk: share for pk, share in shares.items() if share < 1}


def counts(site: Embedding) -> dict[str, int]:
    """Count the site's texts: all that are known, those that are done, and of these the ones with no vector."""
    is_done = Q(generation=site.generation)
    return Vector.objects.aggregate(
        known=Count("kind"), done=Count("kind", filter=is_done), empty=Count("kind", filter=is_done & Q(signs=b""))
    )


def _due() -> QuerySet[Vector]:
    return Vector.objects.filter(generation=None, held_until__lt=time.time())


def _backlog(kind: Source) -> str:
    return f"{kind.name.lower()} vectors"


def _queuing(kind: Source, lowest: int, below: int) -> Callable[[], None]:
    def write() -> None:
        with connection.cursor() as cursor:
            cursor.execute(_QUEUE.format(old_texts=_OLD_TEXTS[kind]), [kind.value, lowest, below])

    return write


_Read = Iterable[tuple[int, str, int | None, int | None, bool | None]]  # an id, and the fields of Text


def _messages(wanted: Q) -> _Read:
    found = Message.objects.filter(wanted).values_list("pk", "parts", "user", "chat__agent__project", "hidden")
    return [(pk, text_of(parts), user, project, hidden) for pk, parts, user, project, hidden in found]


def _notes(wanted: Q) -> _Read:
    return Note.objects.filter(wanted).values_list("pk", "text", "user", "project", "source__hidden")


def _passages(wanted: Q) -> _Read:
    found = Passage.objects.filter(wanted).annotate(
        project=Coalesce("document__agent__project", "document__message__chat__agent__project"),
        is_temporary=F("document__message__chat__temporary"),
        is_hidden=F("document__message__hidden"),
    )
    rows = found.values_list("pk", "text", "document__user", "project", "is_hidden", "is_temporary")
    # Nothing of a temporary chat is sent to be embedded.
    return [
        (pk, "" if is_temporary else text, user, project, hidden)
        for pk, text, user, project, hidden, is_temporary in rows
    ]
