"""Adds, finds and deletes documents. Callers have checked that only staff change an agent's."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from chat import limits
from chat.agents import lookup
from chat.calls import summaries
from chat.documents import background, extract, faults, storing, uploads
from chat.errors import NotFound
from chat.runtime import topics
from memory import storage
from memory.models import Agent, Document, Folder, Readiness, User, Window
from memory.storage import writing
from memory.values import clean


def own(user: User) -> QuerySet[Document]:
    return Document.objects.filter(user=user).exclude(message__hidden=True)


def searchable_by(user: User) -> QuerySet[Document]:
    return own(user).filter(status=Readiness.READY).exclude(message__chat__temporary=True)


def readable_by(user: User) -> QuerySet[Document]:
    """Return the user's own, and those of the agents that they may use."""
    agents = lookup.visible_to(user) if user.is_staff else lookup.visible_to(user).filter(enabled=True)
    return Document.objects.filter(Q(user=user) | Q(agent__in=agents.order_by())).exclude(message__hidden=True)


def get(user: User, key: str) -> Document:
    for document in readable_by(user).filter(key=clean(key)):
        return document
    raise not_found()


def not_found() -> NotFound:
    return NotFound(_("There is no such document. It may have been deleted."), "document_not_found")


def add(place: Folder | Agent, name: str, data: bytes) -> Document:
    """Store a file, and have it read in the background. The same file twice in one place is stored once."""
    name = uploads.safe_name(name)
    if len(data) > limits.FILE_BYTES:
        raise uploads.too_large(name)
    if extract.kind_of(data) in ("image", "heic"):
        raise faults.refusal("image", name)
    file = storing.new_file(name, data)
    user_id = place.user_id if isinstance(place, Folder) else None
    owner = {"user_id": user_id} if user_id else {"agent": place}
    document = storing.new_document(file, **owner, folder=place if user_id else None)
    with writing(user_id):
        if not type(place).objects.filter(pk=place.pk).exists():
            raise NotFound(_("There is no such folder."), "folder_not_found")
        for stored in place.documents.filter(address=document.address).exclude(status=Readiness.FAILED):
            return stored
        storing.check_room(Document.objects.filter(**owner), [document])
        storing.save_file(file)
        document.save(force_insert=True)
        transaction.on_commit(background.start)
        if user_id:
            topics.announce_change(user_id, "")
    return document


def delete(document: Document) -> None:
    with writing(document.user_id):
        Document.objects.filter(pk=document.pk).delete()
        after_deleting(document.user_id)


def after_deleting(user_id: int | None) -> None:
    """Finish what the triggers begin. Callers hold `writing`."""
    transaction.on_commit(storage.scrub)
    if user_id:
        topics.announce_change(user_id, "")
        transaction.on_commit(lambda: summaries.remake_discarded(Window.objects.filter(user=user_id)))
