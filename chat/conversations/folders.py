"""A user's folders."""

from django.utils.translation import gettext as _

from chat import limits
from chat.documents import library
from chat.errors import NotFound, Refusal
from chat.notes import keeping
from chat.phrases import at_once
from chat.runtime import topics
from memory.models import Folder, Place, User
from memory.models.folders import FOLDER_NAME_LENGTH
from memory.storage import writing
from memory.values import clean


def get(user: User, key: str) -> Folder:
    for folder in user.folders.filter(key=clean(key)):
        return folder
    raise NotFound(_("There is no such folder."), "folder_not_found")


def create(user: User, name: str, instructions: str = "", key: str = "") -> Folder:
    folder = Folder(user=user, name=_checked_name(name), instructions=keeping.checked_instructions(instructions))
    folder.key = key or folder.key
    at_once.check(user, Place.FOLDER, [folder.instructions])
    with writing(user.pk):
        if user.folders.count() >= limits.FOLDERS:
            sentence = _("At most %(limit)s folders can be kept.")
            raise Refusal(sentence % {"limit": limits.FOLDERS}, "too_many_folders")
        folder.save(force_insert=True)
        topics.announce_change(user.pk, "")
    return folder


def change(folder: Folder, name: str | None = None, instructions: str | None = None) -> None:
    fields = {}
    if name is not None:
        fields["name"] = folder.name = _checked_name(name)
    if instructions is not None:
        fields["instructions"] = folder.instructions = keeping.checked_instructions(instructions)
        at_once.check(folder.user, Place.FOLDER, [folder.instructions])
    with writing(folder.user_id):
        Folder.objects.filter(pk=folder.pk).update(**fields)
        topics.announce_change(folder.user_id, "")


def delete(folder: Folder) -> None:
    """Delete it with its documents. Its chats stay."""
    with writing(folder.user_id):
        Folder.objects.filter(pk=folder.pk).delete()
        library.after_deleting(folder.user_id)


def _checked_name(name: str) -> str:
    name = " ".join(clean(name).split())
    if not 0 < len(name) <= FOLDER_NAME_LENGTH:
        sentence = _("A folder needs a name, of %(limit)s characters at most.")
        raise Refusal(sentence % {"limit": FOLDER_NAME_LENGTH}, "invalid_name")
    return name
