"""Imports a file. One bad chat fails alone, and no model is called."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from posixpath import basename, dirname
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from django.utils.translation import gettext as _

from chat import limits, wording
from chat.agents.lookup import get_agent, usable_by
from chat.conversations import admission
from chat.errors import Refusal, TooLarge
from chat.runtime import topics
from chat.transfer import filing, formats, memories, storing
from chat.transfer.archives import JsonFile, Unpacker
from chat.transfer.batches import Batches
from chat.transfer.tree import WRONG_SHAPE, BadChat, Conversation, LeftOut
from memory.models import Agent, User
from memory.scope import rules_of
from memory.values import Json, clean

UPLOAD_UNPACKED_BYTES = 1024 * limits.MB
COMMAND_UNPACKED_BYTES = 64 * 1024 * limits.MB
LISTED_FAILURES = 100
MEMORY_FILES = 10  # each is held until the chats are in
PROGRESS_SECONDS = 0.25

_OWN_FILES = (memories.FILE_NAME, filing.FILE_NAME)
_OWN_MARKS = {memories.MARK, filing.MARK}

Progress = Callable[[float], None]  # given the share that is done


@dataclass
class Counts:
    imported: int = 0
    skipped: int = 0  # empty, or already here
    failed: int = 0
    notes: int = 0
    failures: list[dict[str, str]] = field(default_factory=list)
    causes: Counter[LeftOut] = field(default_factory=Counter)  # of what was left out of the other chats

    @property
    def left_out(self) -> list[Json]:
        return [{"reason": cause.reason, "count": self.causes[cause]} for cause in LeftOut if self.causes[cause]]

    def as_json(self) -> Json:
        names = ("imported", "skipped", "failed", "notes", "failures", "left_out")
        return {name: getattr(self, name) for name in names}

    def fail(self, what: object, reason: str) -> None:
        self.failed += 1
        if len(self.failures) < LISTED_FAILURES:
            self.failures.append({"chat": clean(str(what))[:100], "reason": reason})

    def count_stored(self, label: str, left_out: Counter[LeftOut], arrival: storing.Arrival) -> None:
        if arrival.fault:
            self.fail(label, str(arrival.fault))
            return
        self.causes += left_out
        self.imported += arrival.is_new
        self.skipped += not arrival.is_new

    def add(self, other: "Counts") -> None:
        self.imported += other.imported
        self.skipped += other.skipped
        self.failed += other.failed
        self.causes += other.causes
        self.failures = (self.failures + other.failures)[:LISTED_FAILURES]


def import_upload(user: User, slug: str, upload: "UploadedFile[Any]", own_agents: bool = False) -> Counts:
    if (upload.size or 0) > limits.IMPORT_BYTES:
        raise TooLarge(limits.IMPORT_ADVICE)

    def tell_the_page(share: float) -> None:
        topics.user(user.pk).publish_on_commit({"kind": "import", "share": share})

    assert upload.file
    return import_file(user, slug, upload.file, upload.name or "", UPLOAD_UNPACKED_BYTES, tell_the_page, own_agents)


def import_file(
    user: User, slug: str, file: IO[bytes], name: str, max_bytes: int, progress: Progress, own_agents: bool = False
) -> Counts:
    """With `own_agents`, each of Rawi's own chats returns to the agent that it had, if the user can use that here."""
    agent = get_agent(user, slug)
    if not rules_of(agent).keeps_chats:
        raise Refusal(wording.KEEPS_NO_CHATS, "keeps_no_chats")
    unpacker = Unpacker(max_bytes)
    job = _Import(user, agent, list(unpacker.json_files(file, name)), progress, own_agents)
    job.unreadable += [(member, str(refusal)) for member, refusal in unpacker.passed_over]
    counts = job.run()
    topics.announce_change(user.pk, "")
    return counts


class _Import:
    """Imports the chats of each file, and counts them.

    Exports also hold profiles, projects and uploads, so a file's failures count only once it is known to list chats.
    """

    def __init__(self, user: User, agent: Agent, files: list[JsonFile], progress: Progress, own_agents: bool) -> None:
        self.user = user
        self.agent = agent
        self.agents = {each.slug: each for each in usable_by(user) if rules_of(each).keeps_chats}
        self.to_own_agents = own_agents
        self.files = files
        self.memory_files: list[tuple[JsonFile, Json]] = []  # of memory and of folders
        self.counts = Counts()
        self.unreadable: list[tuple[str, str]] = []  # the name of each file that gave no chat, and why
        self._progress = progress
        self._progress_told_at = 0.0
        self._batches = Batches(user)

    def run(self) -> Counts:
        with closing(self._batches):
            chat_lists = [file.name for file in self.files if self._import_chats(file)]
        if not chat_lists and not self.memory_files:
            raise self._not_an_export()
        for file, content in self.memory_files:
            self._restore(file, content)
        # LibreChat writes a file for each chat. In ChatGPT's zips, the other files are what the user once uploaded.
        folders_of_single_chats = {dirname(name) for name in chat_lists if not _is_named_as_chats(name)}
        for name, reason in self.unreadable:
            is_beside_chats = name.lower().endswith(".json") and dirname(name) in folders_of_single_chats
            if is_beside_chats or _is_named_as_chats(name) or basename(name) in _OWN_FILES:
                self.counts.fail(name, reason)
        return self.counts

    def _import_chats(self, file: JsonFile) -> bool:
        """Import the chats of one file, and return whether it is a list of chats."""
        counts = Counts()
        has_chats = False
        other_items = 0
        try:
            for item in file.items():
                if isinstance(item, dict) and item.keys() & _OWN_MARKS and len(self.memory_files) < MEMORY_FILES:
                    self.memory_files.append((file, item))
                    continue
                read = formats.reader_for(item, file.read_attachment)
                if read is None:
                    other_items += 1
                    continue
                has_chats |= self._import_chat(read, _label(item, file), counts)
                self._tell_progress()
        except BadChat as error:
            if not has_chats:
                self.unreadable.append((file.name, str(error)))
                return False
            counts.fail(file.name, " ".join([str(error), _("Nothing after that point was read.")]))
        self._batches.finish()

        was_meant_as_chats = file.archive is None or _is_named_as_chats(file.name)
        has_only_broken_chats = counts.failed > 0 and was_meant_as_chats
        is_an_empty_list = other_items == 0 and _is_named_as_chats(file.name)
        if not (has_chats or has_only_broken_chats or is_an_empty_list):
            return False
        for _item in range(other_items):
            counts.fail(file.name, _("An entry in the list is not a chat."))
        self.counts.add(counts)
        return True

    def _import_chat(self, read: formats.ReadChat, label: str, counts: Counts) -> bool:
        """Import one item, and return whether it had the shape of a chat."""
        try:
            conversation = read()
            agent = self.agents.get(conversation.agent, self.agent) if self.to_own_agents else self.agent
            arrival = storing.prepare(self.user, agent, conversation)
        except BadChat as error:
            counts.fail(label, str(error))
            return True
        except WRONG_SHAPE:
            counts.fail(label, storing.wrong_shape())
            return False
        if arrival is None:
            counts.causes += _left_out_of(conversation)
            counts.skipped += 1
            return True
        self._batches.add(arrival, partial(counts.count_stored, label, _left_out_of(conversation)))
        return True

    def _restore(self, file: JsonFile, content: Json) -> None:
        restorer = memories.Restorer(self.user, self.agent, self.agents, self.to_own_agents, self.counts.fail)
        try:
            if filing.MARK in content:
                filing.restore(self.user, file, content, self.counts.fail)
            else:
                restorer.restore(content)
        except BadChat as error:
            self.counts.fail(file.name, str(error))
        except WRONG_SHAPE:
            self.counts.fail(file.name, _("It is not laid out as this app's exports are."))
        self.counts.notes += restorer.added

    def _tell_progress(self) -> None:
        if time.monotonic() - self._progress_told_at > PROGRESS_SECONDS:
            self._progress_told_at = time.monotonic()
            admission.check_still_active(self.user)
            done = sum(file.bytes_read for file in self.files)
            total = sum(file.size for file in self.files) or 1
            self._progress(min(1, done / total))

    def _not_an_export(self) -> Refusal:
        sentence = _(
            "This is no chat export that Rawi reads: those of ChatGPT, Claude, Open WebUI, LibreChat and Rawi."
        )
        if self.unreadable:
            _name, reason = self.unreadable[0]
            sentence = f"{sentence} {reason}"
        return Refusal(sentence, "not_an_export")


def _left_out_of(conversation: Conversation) -> Counter[LeftOut]:
    of_nodes = (node.left_out + [LeftOut.FILE] * len(node.missing_files) for node in conversation.nodes)
    return Counter(chain.from_iterable(of_nodes))


def _label(item: Json, file: JsonFile) -> str:
    """Name a chat for the list of failures."""
    for title in (item.get("title"), item.get("name")):
        if isinstance(title, str) and title:
            return title
    return file.name


def _is_named_as_chats(name: str) -> bool:
    return basename(name).lower().startswith("conversations")
