"""Finds the passages of documents that answer a query, the same way on both databases.

The index picks those that hold the rarest of its words, and their vectors those that are closest in meaning.
These few are then read, and ranked by BM25 and that closeness together.
"""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from memory import closeness, index, ranking, words
from memory.closeness import Closeness
from memory.models import Document, Passage, Source, User
from memory.models.documents import PASSAGE_BITS
from memory.ranking import Query, Term

CANDIDATES = 30
# BM25's usual k1 and b.
SATURATION = 1.2
LENGTH_WEIGHT = 0.75


class Hit(NamedTuple):
    passage: Passage  # with its document
    score: float
    has_words: bool
    closeness: Closeness | None


def search_key(user: User | None, agent_id: int | None) -> str:
    """Return what the words of a document's owner are hashed with."""
    return f"agent {agent_id} " if agent_id or user is None else user.search_key


def search(user: User, documents: Iterable[Document], query: Query, limit: int) -> list[Hit]:
    """Return the best passages of these documents, which are the user's own or an agent's."""
    by_id = {document.pk: document for document in documents}
    if not by_id:
        return []
    terms = _terms(user, by_id, query)
    rough = ranking.word_scores(terms.values())
    closest = query.meaning.closest(Source.PASSAGE, by_id) if query.meaning else {}
    bonuses = closeness.bonuses(closest)
    count = max(CANDIDATES, limit)
    best = {pk for scores in (rough, bonuses) for pk in heapq.nlargest(count, scores, key=scores.__getitem__)}
    candidates = list(Passage.objects.filter(ranking.with_ids(best)).order_by("id"))
    hits = []
    for passage, by_words in zip(candidates, _bm25(candidates, terms), strict=True):
        passage.document = by_id[passage.document_id]
        hits.append(Hit(passage, by_words + bonuses.get(passage.pk, 0), by_words > 0, closest.get(passage.pk)))
    return sorted((hit for hit in hits if hit.score), key=lambda hit: -hit.score)[:limit]


def _terms(user: User, documents: dict[int, Document], query: Query) -> dict[words.Sought, Term]:
    keys = list({search_key(user, document.agent_id) for document in documents.values()})
    total = sum(document.passage_count for document in documents.values())
    terms = {}
    for word in query.words:
        everywhere = index.holders(keys, word, index.PASSAGES)
        here = {pk for pk in everywhere.of_any_form if pk >> PASSAGE_BITS in documents}
        if here:
            terms[word] = Term.among(everywhere.among(here), total)
    return terms


def _bm25(candidates: list[Passage], terms: dict[words.Sought, Term]) -> list[float]:
    counted = [words.counted(passage.text) for passage in candidates]
    lengths = [sum(count for _forms, count in each) for each in counted]
    usual_length = max(1, sum(lengths) / max(1, len(lengths)))
    # Most words match none of the query's, which one look at this set tells.
    wanted = {term for word in terms for term in (word.stem, *word.loose)}
    is_being_typed = any(word.start for word in terms)
    scores = []
    for own, length in zip(counted, lengths, strict=True):
        likely = [(forms, count) for forms, count in own if is_being_typed or not wanted.isdisjoint(forms.terms)]
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / usual_length)
        scores.append(sum(_score_of(word, term, likely, damping) for word, term in terms.items()))
    return scores


def _score_of(word: words.Sought, term: Term, counted: list[tuple[words.Forms, int]], damping: float) -> float:
    matching = [(forms, count) for forms, count in counted if word.is_among(forms.terms)]
    in_any_form = sum(count for _forms, count in matching)
    as_the_stem = sum(count for forms, count in matching if forms.stem == word.stem)
    by_any_form = term.form_weight * in_any_form / (in_any_form + damping)
    return by_any_form + term.stem_weight * as_the_stem / (as_the_stem + damping)
