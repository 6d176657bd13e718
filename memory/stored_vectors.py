"""Reads vectors for a search.

Searches come in bursts, from typing or from an agent's several queries. So an owner's signs are kept for a minute, and
only those that were stored since are read again. A result never rests on them alone: its data is read each time.
"""

import threading
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from django.db import connection

from memory.models import Source
from memory.ranking import sql_list

KEPT_SECONDS = 60
KEPT_BYTES = 32 * 2**20

_JOINED = {"sqlite": "CAST(group_concat(signs, '') AS BLOB)", "postgresql": "string_agg(signs, '')"}

_Key = tuple[Source, frozenset[int]]


class _Kept(NamedTuple):
    signs: bytes
    last_batch: int
    first_read_at: float


class StoredVectors:
    def __init__(self, generation: int) -> None:
        self._generation = generation
        self._kept: dict[_Key, _Kept] = {}
        self._lock = threading.Lock()

    def signs(self, kind: Source, owners: Collection[int]) -> bytes:
        key = (kind, frozenset(owners))
        kept = self._kept.get(key) or _Kept(b"", 0, time.monotonic())
        own = f"kind = {kind:d} AND owner_id IN ({sql_list(owners)}) AND generation = {self._generation:d}"
        newer = f"FROM ai_vectors WHERE {own} AND batch > {kept.last_batch:d}"
        ((added, last_batch),) = _rows(f"SELECT {_JOINED[connection.vendor]}, max(batch) {newer}")
        if added:
            kept = _Kept(kept.signs + added, last_batch, kept.first_read_at)
            with self._lock:
                self._kept[key] = kept
            self.forget_the_old()
        return kept.signs

    def data(self, kind: Source, ids: Collection[int]) -> list[tuple[int, bytes]]:
        wanted = f"kind = {kind:d} AND source_id IN ({sql_list(ids)})"
        # The generation is checked here, or the database might go by the owners' index, and read all of it.
        rows = _rows(f"SELECT source_id, generation, data FROM ai_vectors WHERE {wanted}")
        return [(pk, data) for pk, generation, data in rows if generation == self._generation and data]

    def forget(self, kind: Source, owners: Collection[int]) -> None:
        with self._lock:
            self._kept.pop((kind, frozenset(owners)), None)

    def forget_the_old(self) -> None:
        with self._lock:
            size = 0
            for key, kept in reversed(list(self._kept.items())):
                size += len(kept.signs)
                if size > KEPT_BYTES or time.monotonic() - kept.first_read_at > KEPT_SECONDS:
                    del self._kept[key]


def _rows(query: str) -> list[Any]:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            return list(cursor.execute(query).fetchall())
        import psycopg

        # Django's own cursor would have these megabytes sent as hexadecimal text.
        with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as binary:
            return binary.execute(query.encode(), binary=True, prepare=False).fetchall()
