"""Finds the chats in a file, one at a time: JSON, or zips of it, whatever they are called."""

import codecs
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import IO, Any

import ijson
from django.utils.translation import gettext as _

from chat import limits
from chat.errors import Refusal, TooLarge
from chat.transfer.tree import BadChat

MAX_ZIP_DEPTH = 3
MAX_MEMBERS = 200_000
MAX_CHAT_BYTES = 128 * limits.MB
MAX_CHAT_VALUES = 5_000_000
MAX_NESTING = 5000  # LibreChat nests two levels for each message
CHUNK_BYTES = 64 * 1024

_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")
_UNREADABLE = (ijson.JSONError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


@dataclass
class Document:
    """One JSON file of an export."""

    name: str
    open: Callable[[], IO[bytes]]
    size: int
    archive: zipfile.ZipFile | None = None
    done: int = 0  # the bytes read so far

    def items(self) -> Iterator[Any]:
        """Raises BadChat where the file stops making sense."""
        try:
            with self.open() as file:
                reader = _Reader(codecs.EncodedFile(file, "utf-8", "utf-8-sig"), self)
                for item in _items(ijson.basic_parse(reader, multiple_values=True)):
                    yield item
                    reader.item_began = self.done
        except UnicodeDecodeError as error:
            raise BadChat(_("The file is not UTF-8 text. Use it as it was exported, or save it as UTF-8.")) from error
        except _UNREADABLE as error:
            locked = "encrypted" in str(error)
            raise BadChat(
                _("The zip is locked with a password.") if locked else _("The file is damaged or cut short.")
            ) from error

    def read_file(self, name: str) -> bytes:
        """An attachment that Rawi's own export keeps beside this file."""
        path = f"{self.name.rpartition('/')[0]}/{name}".lstrip("/")
        if self.archive is None or path not in self.archive.NameToInfo:
            raise BadChat(_("Its attachments are missing. Import the whole zip."))
        if self.archive.getinfo(path).file_size > limits.FILE_BYTES:
            raise BadChat(_("An attachment is too large."))
        try:
            return self.archive.read(path)
        except _UNREADABLE as error:
            raise BadChat(_("The file is damaged or cut short.")) from error


class Unpacker:
    def __init__(self, most_bytes: float) -> None:
        self.most_bytes, self.unpacked = most_bytes, 0
        # Inner zips that cannot be read. They may only be files that the user once uploaded.
        self.passed_over: list[tuple[str, Refusal]] = []

    def documents(self, file: IO[bytes], name: str, depth: int = 0) -> Iterator[Document]:
        size = file.seek(0, 2)
        file.seek(0)
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if not is_zip:
            yield Document(name, lambda: file, size)
            return
        if depth == MAX_ZIP_DEPTH:
            raise Refusal(_("Zips may be nested %(limit)s deep at most.") % {"limit": MAX_ZIP_DEPTH}, "too_deep")
        try:
            archive = zipfile.ZipFile(file)
            for member in self._members(archive):
                if member.filename.lower().endswith(".zip"):
                    inner = tempfile.TemporaryFile()  # noqa: SIM115 (the documents inside it keep it open)
                    with archive.open(member) as packed:
                        shutil.copyfileobj(packed, inner)
                    try:
                        yield from self.documents(inner, member.filename, depth + 1)
                    except TooLarge:
                        raise
                    except Refusal as refusal:
                        self.passed_over.append((member.filename, refusal))
                else:
                    yield Document(member.filename, lambda m=member: archive.open(m), member.file_size, archive)  # type: ignore[misc]
        except _UNREADABLE as error:
            raise Refusal(_("The zip is damaged, cut short or locked. Download it again."), "bad_zip") from error

    def _members(self, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
        def is_wanted(member: zipfile.ZipInfo) -> bool:
            path = member.filename.lower()
            if re.search(r"(^|/)(files/[0-9a-f]{20}$|\._)", path):  # Rawi's attachments, and macOS's side files
                return False
            return bool(re.search(r"\.(zip|txt|bak)$|\.jsonl?\b|^conversations|^[^.]+$", path.rpartition("/")[2]))

        members = sorted((m for m in archive.infolist() if not m.is_dir() and is_wanted(m)), key=lambda m: m.filename)
        # zipfile reads no more than a member's stated size, so these cannot be understated.
        self.unpacked += sum(member.file_size for member in members)
        if self.unpacked > self.most_bytes or len(members) > MAX_MEMBERS:
            sentence = _("The zip unpacks to more than %(limit)s MB, or has too many files.")
            raise TooLarge(sentence % {"limit": f"{self.most_bytes / limits.MB:,.0f}"}, "unpacks_too_large")
        return members


class _Reader:
    """Mends escapes of lone surrogates, which real exports have and which would end the parse."""

    def __init__(self, file: Any, document: Document) -> None:
        self.file, self.document, self.item_began, self.held = file, document, 0, b""

    def read(self, size: int) -> bytes:
        while size:
            fresh = self.file.read(CHUNK_BYTES)
            self.document.done += len(fresh)
            if self.document.done - self.item_began > MAX_CHAT_BYTES:
                raise BadChat(_("One chat is larger than %(limit)s MB.") % {"limit": MAX_CHAT_BYTES // limits.MB})
            data = self.held + fresh
            # An escape that may go on in the next chunk waits for it.
            unsure = data.find(b"\\", len(data.rstrip(b"\\u0123456789abcdefABCDEF"))) if fresh else -1
            if len(data) - unsure > 16 * CHUNK_BYTES:
                unsure = -1
            data, self.held = (data, b"") if unsure < 0 else (data[:unsure], data[unsure:])
            if data or not fresh:
                return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data)
        return b""


def _items(events: Iterator[tuple[str, Any]]) -> Iterator[Any]:
    """The items of a top-level array, or of an object's `conversations`, or else the object itself."""
    for event, _value in events:
        if event == "start_array":
            yield from _array_items(events)
        elif event == "start_map":
            item, is_wrapper = {}, False
            for event, key in events:
                if event == "end_map":
                    break
                first = next(events)
                if key == "conversations" and first[0] == "start_array":
                    is_wrapper = True
                    yield from _array_items(events)
                else:
                    item[key] = _value_from(first, events)
            if not is_wrapper:
                yield item


def _array_items(events: Iterator[tuple[str, Any]]) -> Iterator[Any]:
    for first in events:
        if first[0] == "end_array":
            return
        yield _value_from(first, events)


def _value_from(first: tuple[str, Any], events: Iterator[tuple[str, Any]]) -> Any:
    builder, depth, (event, value) = ijson.ObjectBuilder(), 0, first
    for _count in range(MAX_CHAT_VALUES):
        # With use_float, ijson would give up at an integer past 64 bits.
        builder.event(event, float(value) if isinstance(value, Decimal) else value)
        if value is None:
            depth += event.startswith("start") - event.startswith("end")
        if depth == 0:
            return builder.value
        if depth > MAX_NESTING:
            raise BadChat(_("The JSON is nested more than %(limit)s levels deep.") % {"limit": MAX_NESTING})
        event, value = next(events)
    raise BadChat(_("One chat is larger than %(limit)s MB.") % {"limit": MAX_CHAT_BYTES // limits.MB})
