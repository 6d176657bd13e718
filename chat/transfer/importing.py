"""Imports a file. One bad chat fails alone, and no model is called."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext as _

from chat import events, limits
from chat.errors import Refusal, TooLarge
from chat.services import agents
from chat.transfer import formats, storing
from chat.transfer.archives import Document, Unpacker
from chat.transfer.tree import BadChat
from memory.models import Agent, Mode, User
from memory.parts import clean

UPLOAD_UNPACKED_BYTES = 1024 * limits.MB
COMMAND_UNPACKED_BYTES = 64 * 1024 * limits.MB
LISTED_FAILURES = 100


@dataclass
class Counts:
    imported: int = 0
    skipped: int = 0  # empty, or already here
    failed: int = 0
    failures: list[dict[str, str]] = field(default_factory=list)

    def fail(self, what: object, reason: str) -> None:
        self.failed += 1
        if len(self.failures) < LISTED_FAILURES:
            self.failures.append({"chat": clean(str(what))[:100], "reason": reason})


def import_upload(user: User, slug: str, upload: "UploadedFile[Any]") -> Counts:
    if (upload.size or 0) > limits.IMPORT_BYTES:
        raise TooLarge(limits.IMPORT_ADVICE)

    def tell(share: float) -> None:
        events.tell_user(user.pk, "import", share=share)

    assert upload.file
    return import_file(user, slug, upload.file, upload.name or "", UPLOAD_UNPACKED_BYTES, tell)


def import_file(
    user: User, slug: str, file: IO[bytes], name: str, most_bytes: int, progress: Callable[[float], None]
) -> Counts:
    agent = agents.get(user, slug)
    if agent.memory_mode == Mode.NONE:
        raise Refusal(_("This agent keeps no chats. Choose one that does."), "keeps_no_chats")
    documents = list(Unpacker(most_bytes).documents(file, name))
    counts, total, before, told, recognised = Counts(), sum(d.size for d in documents) or 1, 0, 0.0, False
    for document in documents:

        def tick(document: Document = document, before: int = before) -> None:
            nonlocal told
            if time.monotonic() - told > 0.25:
                told = time.monotonic()
                progress(min(1, (before + document.done) / total))

        recognised |= _import_document(user, agent, document, counts, tick)
        before += document.size
    if not recognised:
        sentence = _(
            "This is no chat export that Rawi reads: those of ChatGPT, Claude, Open WebUI, LibreChat and Rawi."
        )
        raise Refusal(" ".join([sentence, *(failure["reason"] for failure in counts.failures[:1])]), "not_an_export")
    events.tell_user(user.pk, "changed", chat="")
    return counts


def _import_document(user: User, agent: Agent, document: Document, counts: Counts, tick: Callable[[], None]) -> bool:
    """Whether it held chats. Exports also hold profiles and projects, which are passed over."""
    recognised, strangers = False, 0
    try:
        for item in document.items():
            if (read := formats.reader_for(item, document.read_file)) is None:
                strangers += 1
                continue
            recognised, label = True, item.get("title") or item.get("name") or document.name
            try:
                stored = storing.store(user, agent, read())
                counts.imported, counts.skipped = counts.imported + stored, counts.skipped + (not stored)
            except BadChat as error:
                counts.fail(label, str(error))
            except (KeyError, TypeError, ValueError, AttributeError, IndexError):
                counts.fail(label, _("Its messages are not laid out as this app's exports are."))
            tick()
    except BadChat as error:
        counts.fail(document.name, str(error))
    for _stranger in range(strangers if recognised else 0):
        counts.fail(document.name, _("An entry in the list is not a chat."))
    return recognised
