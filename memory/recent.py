"""Keeps the long histories that were read lately, so that a conversation's next turn works out only what is new.

Their rows are read each time all the same, and what is kept is used only if none of its rows has changed.
"""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from cachetools import TTLCache

from memory import parts
from memory.blocks import StoredMessage

KEPT_SECONDS = 600
MOST_BYTES = 16 * 2**20
BYTES_FOR_A_MESSAGE = 2000  # of Python's objects, beside its text
FEWEST_MESSAGES = 10  # a shorter history is worked out as quickly as it is looked up

Row = Any  # as memory.history reads it, with its JSON as text


@dataclass
class _History:
    rows: list[Row] = field(default_factory=list)
    # None for one that refers to a file or a search, which may change while its row does not.
    messages: list[StoredMessage | None] = field(default_factory=list)
    size: int = 0  # in bytes, roughly

    def add(self, row: Row, message: StoredMessage) -> None:
        self.rows.append(row)
        self.messages.append(message if parts.are_only_words(message.parts) else None)
        self.size += BYTES_FOR_A_MESSAGE + 3 * len(row.parts_json)


_histories: TTLCache[Hashable, _History] = TTLCache(MOST_BYTES, KEPT_SECONDS, getsizeof=attrgetter("size"))
_lock = threading.Lock()


def messages(conversation: Hashable, rows: list[Row], work_out: Callable[[Row], StoredMessage]) -> list[StoredMessage]:
    """Return `work_out` of each row. They come oldest first."""
    with _lock:
        kept = _histories.pop(conversation, None)  # so that no other thread has it meanwhile
    if kept is None or kept.rows != rows[: len(kept.rows)]:
        kept = _History()
    found = [message or work_out(row) for row, message in zip(kept.rows, kept.messages, strict=True)]
    for row in rows[len(found) :]:
        found.append(work_out(row))
        kept.add(row, found[-1])
    if len(rows) >= FEWEST_MESSAGES:
        with _lock, suppress(ValueError):  # it is larger than the whole cache
            _histories[conversation] = kept
    return found


def drop_the_old() -> None:
    with _lock:
        _histories.expire()
