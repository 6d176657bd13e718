"""Folders and their documents, as an export's folders.json and back. Nothing in the file is trusted."""

import re
from collections.abc import Callable

from django.utils.translation import gettext as _

from chat.conversations import folders
from chat.documents import library
from chat.errors import Refusal
from chat.transfer.archives import JsonFile
from chat.transfer.tree import WRONG_SHAPE, BadChat
from memory.models import Chat, Folder, Message, User
from memory.storage import writing
from memory.values import Json, clean

FILE_NAME = "folders.json"
MARK = "rawi_folders"
VERSION = 1

Fail = Callable[[object, str], None]


def as_json(user: User) -> Json:
    return {MARK: VERSION, "folders": [_folder_as_json(folder) for folder in user.folders.order_by("id")]}


def _folder_as_json(folder: Folder) -> Json:
    # A chat may get another id when it is imported, but its messages keep their keys.
    openings = Message.objects.filter(chat__folder=folder, chat__temporary=False, depth=0, shown=True)
    return {
        "id": folder.key,
        "name": folder.name,
        "instructions": folder.instructions,
        "documents": [{"name": each.name, "url": f"files/{each.key}"} for each in folder.documents.order_by("id")],
        "chats": [{"chat": chat, "message": key} for chat, key in openings.values_list("chat__session_id", "key")],
    }


def restore(user: User, file: JsonFile, given: Json, fail: Fail) -> None:
    """Bring folders back, once their chats are here. One that is here already only gains what it lacks."""
    if given[MARK] != VERSION:
        raise BadChat(_("It was exported by a newer Rawi. Upgrade this one to import it."))
    for entry in given["folders"]:
        try:
            _restore_folder(user, file, entry, fail)
        except Refusal as refusal:
            fail(entry["name"], str(refusal))
        except WRONG_SHAPE:
            fail(FILE_NAME, _("It is not laid out as this app's exports are."))


def _restore_folder(user: User, file: JsonFile, entry: Json, fail: Fail) -> None:
    if not re.fullmatch(r"[0-9a-f]{20}", entry["id"]):
        raise ValueError
    folder = user.folders.filter(key=entry["id"]).first()
    folder = folder or folders.create(user, entry["name"], entry["instructions"], key=entry["id"])
    for member in entry["chats"]:
        its_chat = Message.objects.filter(user=user, key=clean(member["message"])).values("chat")
        with writing(user.pk):
            Chat.objects.filter(pk__in=its_chat, folder=None).update(folder=folder)
    for document in entry["documents"]:
        try:
            library.add(folder, document["name"], file.read_attachment(document["url"]))
        except (BadChat, Refusal) as error:
            fail(document["name"], str(error))
