"""Reads the items of a JSON file one at a time, so that memory holds one chat and never the whole export."""

import codecs
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import IO, Any

import ijson
from django.utils.translation import gettext as _

from chat import limits
from chat.transfer.tree import BadChat

MAX_CHAT_BYTES = 128 * limits.MB
MAX_CHAT_VALUES = 5_000_000
MAX_NESTING = 5000  # LibreChat nests two levels for each message
CHUNK_BYTES = 64 * 1024
MAX_CHUNK_BYTES = 2 * limits.MB
MAX_HELD_BYTES = 16 * CHUNK_BYTES

# An escaped backslash, a pair of surrogates, or (group 1) a lone surrogate.
_ESCAPE = re.compile(rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F]\w\w))")
_BYTES_OF_ESCAPES = b"\\u0123456789abcdefABCDEF"

_Event = tuple[str, Any]  # ijson's name for it, and its value


def items(file: IO[bytes], on_bytes_read: Callable[[int], None]) -> Iterator[Any]:
    """Yield the items of a top-level array, or of an object's `conversations`, or else the object itself."""
    reader = _MendingReader(codecs.EncodedFile(file, "utf-8", "utf-8-sig"), on_bytes_read)
    try:
        for item in _top_level_items(ijson.basic_parse(reader, multiple_values=True)):
            yield item
            reader.bytes_of_this_item = 0
    except ijson.JSONError as error:
        if reader.has_read_a_nul:
            raise BadChat(_("The file holds a NUL byte, as binary and UTF-16 files do. Save it as UTF-8.")) from error
        raise
    except UnicodeDecodeError:
        raise
    except (ValueError, ArithmeticError, SystemError) as error:  # the last is how ijson passes on some of the first
        raise BadChat(_("The file holds a number that is too long to read.")) from error


class _MendingReader:
    """Mends escapes of lone surrogates, which real exports have and which would end the parse."""

    def __init__(self, file: Any, on_bytes_read: Callable[[int], None]) -> None:
        self._file = file
        self._on_bytes_read = on_bytes_read
        self._held = b""  # what may be the start of an escape that goes on in the next chunk
        self.bytes_of_this_item = 0
        self.has_read_a_nul = False

    def read(self, size: int) -> bytes:
        if size == 0:  # ijson asks this to learn whether it gets bytes or text
            return b""
        while fresh := self._next_chunk():
            data = self._held + fresh
            safe_end = _safe_end(data)
            self._held = data[safe_end:]
            if safe_end:
                return _mended(data[:safe_end])
        rest = self._held
        self._held = b""
        return _mended(rest)

    def _next_chunk(self) -> bytes:
        # The parser reads an unfinished string again with every chunk, so a long one must come in few.
        size = min(MAX_CHUNK_BYTES, CHUNK_BYTES + self.bytes_of_this_item // 4)
        chunk: bytes = self._file.read(size)
        self._on_bytes_read(len(chunk))
        self.has_read_a_nul |= b"\0" in chunk
        self.bytes_of_this_item += len(chunk)
        if self.bytes_of_this_item > MAX_CHAT_BYTES:
            raise _too_large()
        return chunk


def _safe_end(data: bytes) -> int:
    """Find where a run of escapes begins that reaches the end of `data`, and so may not be whole yet."""
    run_start = len(data.rstrip(_BYTES_OF_ESCAPES))
    backslash = data.find(b"\\", run_start)
    if backslash < 0 or len(data) - backslash > MAX_HELD_BYTES:
        return len(data)
    return backslash


def _mended(data: bytes) -> bytes:
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data)


def _top_level_items(events: Iterator[_Event]) -> Iterator[Any]:
    for name, _value in events:
        if name == "start_array":
            yield from _array_items(events)
        elif name == "start_map":
            yield from _object_items(events)


def _object_items(events: Iterator[_Event]) -> Iterator[Any]:
    item = {}
    only_wraps_a_list = False
    for name, key in events:
        if name == "end_map":
            break
        first = next(events)
        if key == "conversations" and first[0] == "start_array":
            only_wraps_a_list = True
            yield from _array_items(events)
        else:
            item[key] = _whole_value(first, events)
    if not only_wraps_a_list:
        yield item


def _array_items(events: Iterator[_Event]) -> Iterator[Any]:
    for first in events:
        if first[0] == "end_array":
            return
        yield _whole_value(first, events)


def _whole_value(first: _Event, events: Iterator[_Event]) -> Any:
    builder = ijson.ObjectBuilder()
    depth = 0
    name, value = first
    for _count in range(MAX_CHAT_VALUES):
        # Not by ijson's use_float, which gives up at an integer past 64 bits.
        builder.event(name, float(value) if isinstance(value, Decimal) else value)
        if name in ("start_map", "start_array"):
            depth += 1
        elif name in ("end_map", "end_array"):
            depth -= 1
        if depth == 0:
            return builder.value
        if depth > MAX_NESTING:
            raise BadChat(_("The JSON is nested more than %(limit)s levels deep.") % {"limit": MAX_NESTING})
        name, value = next(events)
    raise _too_large()


def _too_large() -> BadChat:
    return BadChat(_("One chat is larger than %(limit)s MB.") % {"limit": MAX_CHAT_BYTES // limits.MB})
