"""Stores an import's chats in batches. While the database indexes one, the next is being read."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from django.db import connection
from django.utils import translation

from chat import limits
from chat.transfer import storing
from chat.transfer.storing import Arrival
from memory.models import User

BATCH_BYTES = 7 * limits.MB  # other writers wait while one is stored, for under a second
REST_SECONDS = 0.05  # after each, since a writer in another process asks SQLite for its turn only that often

_Waiting = tuple[Arrival, Callable[[Arrival], None]]


class Batches:
    def __init__(self, user: User) -> None:
        self._user = user
        self._waiting: list[_Waiting] = []
        self._waiting_bytes = 0
        self._writer = ThreadPoolExecutor(1, "import")
        self._being_stored: tuple[Future[None], list[_Waiting]] | None = None

    def add(self, arrival: Arrival, when_stored: Callable[[Arrival], None]) -> None:
        """`when_stored` is called in this thread, by `finish` at the latest."""
        self._waiting.append((arrival, when_stored))
        self._waiting_bytes += arrival.weight
        if self._waiting_bytes > BATCH_BYTES:
            self._hand_over(self._next_batch())

    def finish(self) -> None:
        """Store all that has been added."""
        if batch := self._next_batch():
            storing.store_all(self._user, [arrival for arrival, _when_stored in batch])
            _tell_of(batch)

    def close(self) -> None:
        self._writer.shutdown()

    def _next_batch(self) -> list[_Waiting]:
        """Wait for the one before. If that has failed, its error is raised here."""
        if self._being_stored:
            (stored, before), self._being_stored = self._being_stored, None
            stored.result()
            _tell_of(before)
        batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return batch

    def _hand_over(self, batch: list[_Waiting]) -> None:
        is_indexing = threading.Event()
        stored = self._writer.submit(self._store, batch, is_indexing, translation.get_language())
        self._being_stored = (stored, batch)
        is_indexing.wait()  # until then, the two threads would only take Python from each other

    def _store(self, batch: list[_Waiting], is_indexing: threading.Event, language: str | None) -> None:
        try:
            with translation.override(language):
                storing.store_all(self._user, [arrival for arrival, _when_stored in batch], is_indexing.set)
        finally:
            is_indexing.set()
            connection.close()  # on PostgreSQL, it goes back to its pool
        if connection.vendor == "sqlite":
            time.sleep(REST_SECONDS)


def _tell_of(batch: list[_Waiting]) -> None:
    for arrival, when_stored in batch:
        when_stored(arrival)
