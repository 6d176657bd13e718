"""Imports a file. One bad chat fails alone, and no model is called."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from posixpath import dirname
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext as _

from chat import limits
from chat.agents import editing as agents
from chat.errors import Refusal, TooLarge
from chat.runtime import events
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
    unpacker, counts = Unpacker(most_bytes), Counts()
    documents = list(unpacker.documents(file, name))
    total, told = sum(document.size for document in documents) or 1, 0.0

    def tick() -> None:
        nonlocal told
        if time.monotonic() - told > 0.25:
            told = time.monotonic()
            progress(min(1, sum(document.done for document in documents) / total))

    faults = [(member, str(refusal)) for member, refusal in unpacker.passed_over]
    recognised = [d.name for d in documents if _import_document(user, agent, d, counts, faults, tick)]
    if not recognised:
        sentence = _(
            "This is no chat export that Rawi reads: those of ChatGPT, Claude, Open WebUI, LibreChat and Rawi."
        )
        raise Refusal(" ".join([sentence, *(reason for _member, reason in faults[:1])]), "not_an_export")
    # LibreChat writes a file for each chat. In ChatGPT's zips, the other files are what the user once uploaded.
    folders = {dirname(name) for name in recognised if not _is_named_as_chats(name)}
    for member, reason in faults:
        if _is_named_as_chats(member) or (member.lower().endswith(".json") and dirname(member) in folders):
            counts.fail(member, reason)
    events.tell_user(user.pk, "changed", chat="")
    return counts


def _import_document(
    user: User,
    agent: Agent,
    document: Document,
    counts: Counts,
    faults: list[tuple[str, str]],
    tick: Callable[[], None],
) -> bool:
    """Whether it is a list of chats. Exports also hold profiles, projects and uploads, which are passed over."""
    recognised, strangers, trial = False, 0, Counts()
    try:
        for item in document.items():
            if (read := formats.reader_for(item, document.read_file)) is None:
                strangers += 1
                continue
            titles = (item.get("title"), item.get("name"), document.name)
            label = next(title for title in titles if isinstance(title, str) and (title or title is document.name))
            try:
                stored = storing.store(user, agent, read())
                counts.imported, counts.skipped = counts.imported + stored, counts.skipped + (not stored)
                recognised = True
            except BadChat as error:
                recognised = True
                trial.fail(label, str(error))
            except (KeyError, TypeError, ValueError, AttributeError, IndexError, RecursionError):
                trial.fail(label, _("Its messages are not laid out as this app's exports are."))
            tick()
    except BadChat as error:
        if not recognised:
            faults.append((document.name, str(error)))
            return False
        trial.fail(document.name, " ".join([str(error), _("Nothing after that point was read.")]))
    if not recognised and (document.archive is None or _is_named_as_chats(document.name)):
        recognised = bool(trial.failed) or (not strangers and _is_named_as_chats(document.name))
    if recognised:
        for _stranger in range(strangers):
            trial.fail(document.name, _("An entry in the list is not a chat."))
        counts.failed += trial.failed
        counts.failures = [*counts.failures, *trial.failures][:LISTED_FAILURES]
    return recognised


def _is_named_as_chats(name: str) -> bool:
    return name.rpartition("/")[2].lower().startswith("conversations")
