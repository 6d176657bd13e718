"""Finds the JSON files of an export: the upload itself, or those in its zips, whatever they are called."""

import posixpath
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import ijson
from django.utils.translation import gettext as _

from chat import limits
from chat.errors import Refusal, TooLarge
from chat.transfer import json_stream
from chat.transfer.tree import BadChat

MAX_ZIP_DEPTH = 3
MAX_MEMBERS = 200_000

_UNREADABLE = (ijson.JSONError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)
_NEVER_CHATS = re.compile(r"(^|/)(files/[0-9a-f]{20}$|\._)")  # Rawi's attachments, and macOS's side files
_MAY_HOLD_CHATS = re.compile(r"\.(zip|txt|bak)$|\.jsonl?\b|^conversations|^[^.]+$")


@dataclass
class JsonFile:
    name: str
    open: Callable[[], IO[bytes]]
    size: int
    archive: zipfile.ZipFile | None = None  # the zip that holds it
    bytes_read: int = 0

    def items(self) -> Iterator[Any]:
        """Yield its items. Raises BadChat where the file stops making sense."""
        try:
            with self.open() as file:
                yield from json_stream.items(file, self._count)
        except UnicodeDecodeError as error:
            raise BadChat(_("The file is not UTF-8 text. Use it as it was exported, or save it as UTF-8.")) from error
        except _UNREADABLE as error:
            if "encrypted" in str(error):
                raise BadChat(_("The zip is locked with a password.")) from error
            raise BadChat(_("The file is damaged or cut short.")) from error

    def read_attachment(self, name: str) -> bytes:
        """Read a file that Rawi's own export keeps beside this one."""
        path = f"{posixpath.dirname(self.name)}/{name}".lstrip("/")
        if self.archive is None or path not in self.archive.NameToInfo:
            raise BadChat(_("Its attachments are missing. Import the whole zip."))
        if self.archive.getinfo(path).file_size > limits.FILE_BYTES:
            raise BadChat(_("An attachment is too large."))
        try:
            return self.archive.read(path)
        except _UNREADABLE as error:
            raise BadChat(_("The file is damaged or cut short.")) from error

    def _count(self, size: int) -> None:
        self.bytes_read += size


class Unpacker:
    def __init__(self, max_bytes: float) -> None:
        self._max_bytes = max_bytes
        self._unpacked_bytes = 0
        # Inner zips that cannot be read. They may only be files that the user once uploaded.
        self.passed_over: list[tuple[str, Refusal]] = []

    def json_files(self, file: IO[bytes], name: str, depth: int = 0) -> Iterator[JsonFile]:
        size = file.seek(0, 2)
        file.seek(0)
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if not is_zip:
            yield JsonFile(name, lambda: file, size)
            return
        if depth == MAX_ZIP_DEPTH:
            raise Refusal(_("Zips may be nested %(limit)s deep at most.") % {"limit": MAX_ZIP_DEPTH}, "too_deep")
        try:
            archive = zipfile.ZipFile(file)
            for member in self._members(archive):
                if member.filename.lower().endswith(".zip"):
                    yield from self._inner_zip(archive, member, depth + 1)
                else:
                    yield JsonFile(member.filename, partial(archive.open, member), member.file_size, archive)
        except _UNREADABLE as error:
            raise Refusal(_("The zip is damaged, cut short or locked. Download it again."), "bad_zip") from error

    def _inner_zip(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, depth: int) -> Iterator[JsonFile]:
        unpacked = tempfile.TemporaryFile()  # noqa: SIM115 (the files inside it keep it open)
        with archive.open(member) as packed:
            shutil.copyfileobj(packed, unpacked)
        try:
            yield from self.json_files(unpacked, member.filename, depth)
        except TooLarge:
            raise
        except Refusal as refusal:
            self.passed_over.append((member.filename, refusal))

    def _members(self, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
        members = sorted(filter(_may_hold_chats, archive.infolist()), key=lambda member: member.filename)
        # zipfile reads no more than a member's stated size, so these cannot be understated.
        self._unpacked_bytes += sum(member.file_size for member in members)
        if self._unpacked_bytes > self._max_bytes or len(members) > MAX_MEMBERS:
            sentence = _("The zip unpacks to more than %(limit)s MB, or has too many files.")
            raise TooLarge(sentence % {"limit": f"{self._max_bytes / limits.MB:,.0f}"}, "unpacks_too_large")
        return members


def _may_hold_chats(member: zipfile.ZipInfo) -> bool:
    path = member.filename.lower()
    if member.is_dir() or _NEVER_CHATS.search(path):
        return False
    return bool(_MAY_HOLD_CHATS.search(posixpath.basename(path)))
