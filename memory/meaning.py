"""The arithmetic of search by meaning. It imports numpy, so it is itself imported only once that search is on.

A text's `data` is a byte for each dimension of each of its pieces. Its `signs` are, for each piece, the source's id and
a bit for each of the first dimensions. A search scans the owner's signs, and reads the data of only the nearest.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from memory import yardstick
from memory.closeness import Closeness
from memory.models import Source
from memory.stored_vectors import StoredVectors

Array = np.ndarray[Any, Any]

SIGN_DIMENSIONS = 384
ALIKE = 1200  # pieces, whose signs differ least from the query's, and are then weighed
NEAREST = 250  # texts, whose data is read


class Space:
    """The vectors of one model."""

    def __init__(self, generation: int, stored_yardstick: bytes) -> None:
        self.generation = generation
        self.yardstick = np.frombuffer(stored_yardstick, "<f4").reshape(len(yardstick.SENTENCES), -1)
        self.dimensions = self.yardstick.shape[1]
        # Some models put all texts on one side of most axes, where plain signs would say nothing.
        self._centre = self.yardstick.mean(axis=0)
        self.stored = StoredVectors(generation)

    def signs(self, vectors: Array) -> Array:
        """Return a row of 64-bit words for each vector."""
        bits = (vectors > self._centre)[:, :SIGN_DIMENSIONS]
        whole_words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 64)))
        return np.packbits(whole_words, axis=1).view("<u8")

    def agreement(self, signs: Array, vector: Array) -> Array:
        """Score rows of signs, with each axis weighed by how far the vector lies along it."""
        leanings = (vector - self._centre)[:SIGN_DIMENSIONS]
        bits = np.unpackbits(np.ascontiguousarray(signs).view("u1"), axis=1, count=len(leanings))
        return np.asarray(np.einsum("pd,d->p", bits.astype("f4"), leanings))

    def packed(self, source_id: int, pieces: Array) -> tuple[bytes, bytes]:
        """Return a text's `signs` and `data`."""
        ids = np.full((len(pieces), 1), source_id, "<u8")
        largest = np.abs(pieces).max(axis=1, keepdims=True)
        return np.hstack([ids, self.signs(pieces)]).tobytes(), np.rint(127 * pieces / largest).astype("i1").tobytes()


@dataclass(frozen=True)
class QueryVector:
    """A `memory.closeness.Meaning`. Its vector is waited for only when nothing else is left to do."""

    space: Space
    wait: Callable[[], Array | None]  # which gives None if it does not come in time

    def closest(
        self, kind: Source, owners: Collection[int], among: Collection[int] | None = None
    ) -> dict[int, Closeness]:
        signs = self.space.stored.signs(kind, owners)
        if not signs or (vector := self.wait()) is None:
            return {}
        nearest = self._nearest(signs, vector, among)
        rows = self.space.stored.data(kind, nearest)
        if len(rows) < len(nearest):  # some have been deleted since their signs were read
            self.space.stored.forget(kind, owners)
            rows = self.space.stored.data(kind, self._nearest(self.space.stored.signs(kind, owners), vector, among))
        scores = self._scores(b"".join(data for _pk, data in rows), vector)
        found = {}
        start = 0
        for pk, data in rows:
            own = scores[start : start + len(data) // self.space.dimensions]
            found[pk] = Closeness(max(own), piece=own.index(max(own)))
            start += len(own)
        return found

    def _nearest(self, signs: bytes, vector: Array, among: Collection[int] | None) -> list[int]:
        (wanted,) = self.space.signs(vector[np.newaxis])
        pieces = np.frombuffer(signs, "<u8").reshape(-1, 1 + len(wanted))  # each is an id, and then its signs
        if among is not None:
            pieces = pieces[np.isin(pieces[:, 0], np.fromiter(among, "<u8"))]
        differences = np.zeros(len(pieces), "u2")
        for column, word in enumerate(wanted, start=1):
            differences += np.bitwise_count(pieces[:, column] ^ word)
        alike = pieces[np.argsort(differences, kind="stable")[:ALIKE]]
        best_first = alike[np.argsort(-self.space.agreement(alike[:, 1:], vector)), 0]
        return list(dict.fromkeys(best_first.tolist()))[:NEAREST]

    def _scores(self, data: bytes, vector: Array) -> list[float]:
        pieces = np.frombuffer(data, "i1").reshape(-1, self.space.dimensions).astype("f4")
        # Not by @, whose threads would spin on every core after each search.
        cosines = np.einsum("pd,d->p", pieces, vector) / np.sqrt(np.einsum("pd,pd->p", pieces, pieces))
        unrelated = np.einsum("pd,d->p", self.space.yardstick, vector)
        return list(((cosines - unrelated.mean()) / max(unrelated.std(), 0.001)).tolist())


def unit_vectors(vectors: list[bytes]) -> Array:
    """Read vectors of 32-bit floats. Raises ValueError if they are not all of one length, or one has no direction."""
    rows = np.stack([np.frombuffer(vector, "<f4") for vector in vectors])
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ValueError("a vector has no direction")
    return np.asarray(rows / lengths, "<f4")
