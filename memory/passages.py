"""Finds the passages of documents that answer a query, the same way on both databases.

The index picks those that hold the rarest of its words. These few are then read, and ranked by BM25.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from memory import index, ranking, words
from memory.models import Document, Passage, User
from memory.models.documents import PASSAGE_BITS

CANDIDATES = 30
# BM25's usual k1 and b.
SATURATION = 1.2
LENGTH_WEIGHT = 0.75


class Hit(NamedTuple):
    passage: Passage  # with its document
    score: float


def search_key(user: User | None, agent_id: int | None) -> str:
    """Return what the words of a document's owner are hashed with."""
    return f"agent {agent_id} " if agent_id or user is None else user.search_key


def search(user: User, documents: Iterable[Document], query: str, limit: int) -> list[Hit]:
    """Return the best passages of these documents, which are the user's own or an agent's."""
    by_id = {document.pk: document for document in documents}
    if not by_id:
        return []
    keys = {search_key(user, document.agent_id) for document in by_id.values()}
    total = sum(document.passage_count for document in by_id.values())
    rarities = {}
    rough: dict[int, float] = defaultdict(float)
    for term in words.query_terms(query):
        holders = [pk for pk in index.passages_with(keys, term) if pk >> PASSAGE_BITS in by_id]
        rarity = rarities[term] = ranking.rarity(len(holders), total)
        for pk in holders:
            rough[pk] += rarity
    best = heapq.nlargest(max(CANDIDATES, limit), rough, key=rough.__getitem__)
    candidates = list(Passage.objects.filter(ranking.with_ids(best)).order_by("id"))
    for passage in candidates:
        passage.document = by_id[passage.document_id]
    return sorted(_scored(candidates, rarities), key=lambda hit: -hit.score)[:limit]


def _scored(candidates: list[Passage], rarities: dict[str, float]) -> list[Hit]:
    counts = [Counter(words.stems(passage.text)) for passage in candidates]
    usual_length = max(1, sum(count.total() for count in counts) / max(1, len(counts)))
    hits = []
    for passage, count in zip(candidates, counts, strict=True):
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * count.total() / usual_length)
        score = sum(rarity * count[term] / (count[term] + damping) for term, rarity in rarities.items())
        hits.append(Hit(passage, score))
    return hits
