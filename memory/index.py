"""The database's own full-text index: FTS5 on SQLite, tsvector with GIN on PostgreSQL. It only matches.

Terms are hashed with a key of their user's. The index then holds no text, a query cannot be syntax,
and other users' words are never read. Words that begin alike get hashes that do, so that half a word finds them.
A message's terms are there once more without that key, so that staff can search all users at once.
"""

import base64
import hashlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from django.db import connection

from memory import words
from memory.models import Message, User
from memory.models.documents import PASSAGE_BITS
from memory.parts import Part, text_of
from memory.words import Sought

USERS_PER_QUERY = 50
MOST_KNOWN_WORDS = 50_000
ROWS_PER_INSERT = 4000  # one statement, during which SQLite leaves Python to other threads

_AND = {"sqlite": " AND ", "postgresql": " & "}
_OR = {"sqlite": " OR ", "postgresql": " | "}
_ANY_ENDING = {"sqlite": "*", "postgresql": ":*"}
_INSERT = {
    "sqlite": "INSERT OR REPLACE INTO {table} (rowid, terms) VALUES {rows}",
    "postgresql": """INSERT INTO {table} ({id}, terms) VALUES {rows}
        ON CONFLICT ({id}) DO UPDATE SET terms = excluded.terms""",
}
_ROW = {"sqlite": "(%s, %s)", "postgresql": "(%s, array_to_tsvector(string_to_array(%s, ' ')))"}
_MATCH = {
    "sqlite": "SELECT group_concat(rowid) FROM {table} WHERE {table} MATCH %s",
    "postgresql": "SELECT string_agg({id}::text, ',') FROM {table} WHERE terms @@ %s::tsquery",
}
_NEWEST = {
    "sqlite": "SELECT rowid FROM ai_search WHERE ai_search MATCH %s ORDER BY rowid DESC LIMIT %s",
    "postgresql": "SELECT message_id FROM ai_search WHERE terms @@ %s::tsquery ORDER BY message_id DESC LIMIT %s",
}
MESSAGES = {"table": "ai_search", "id": "message_id"}
PASSAGES = {"table": "ai_passage_search", "id": "passage_id"}


class Holders(NamedTuple):
    """The ids of the texts that hold a word. Some may have been deleted since."""

    of_the_stem: set[int]
    of_any_form: set[int]

    def among(self, ids: set[int]) -> "Holders":
        return Holders(self.of_the_stem & ids, self.of_any_form & ids)


class _Vocabulary(dict[str, str]):
    """Each word that one user has written, with its hashed terms between spaces."""

    def __init__(self, key: str, languages: tuple[str, ...]) -> None:
        self._key = key
        self._languages = languages
        self.stems: dict[str, str] = {}  # of the same words

    def __missing__(self, word: str) -> str:
        stem, terms = words.forms_of(word, self._languages)
        for_staff = [_for_staff(term) for term in terms if not term.endswith(words.AS_WRITTEN)]
        self.stems[word] = word if stem == word else stem  # one object fewer to fetch from memory
        self[word] = joined = " ".join(hashed(self._key, terms) + for_staff)
        return joined


_vocabulary = lru_cache(maxsize=4)(_Vocabulary)  # an import looks up a hundred million words


def hashed_terms(user: User, parts: list[Part]) -> tuple[list[str], int]:
    """Return the terms of a message's text and of its files' names as the index holds them, and its count of stems."""
    file_names = " ".join(part.get("filename", "") for part in parts)
    distinct, languages = words.distinct(f"{text_of(parts)} {file_names}")
    known = _vocabulary(user.search_key, languages)
    if len(known) > MOST_KNOWN_WORDS:
        _vocabulary.cache_clear()
    terms = list(filter(None, map(known.__getitem__, distinct)))
    stems = set(map(known.stems.__getitem__, distinct))
    stems.discard("")
    return terms, len(stems)


def add(entries: Iterable[tuple[int, list[str]]], table: dict[str, str] = MESSAGES) -> None:
    """Index each id under its hashed terms."""
    rows = [(pk, " ".join(terms)) for pk, terms in entries if terms]
    with connection.cursor() as cursor:
        for start in range(0, len(rows), ROWS_PER_INSERT):
            some = rows[start : start + ROWS_PER_INSERT]
            places = ", ".join([_ROW[connection.vendor]] * len(some))
            cursor.execute(_INSERT[connection.vendor].format(**table, rows=places), list(chain.from_iterable(some)))


def add_messages(user: User, messages: Iterable[tuple[int, list[Part]]]) -> None:
    """Index each message id under its parts, and store how many stems it has."""
    entries = [(pk, *hashed_terms(user, parts)) for pk, parts in messages]
    add((pk, terms) for pk, terms, _count in entries)
    counts = [(count, pk) for pk, _terms, count in entries]
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {Message._meta.db_table} SET term_count = %s WHERE id = %s", counts)


def holders(keys: list[str], word: Sought, table: dict[str, str] = MESSAGES) -> Holders:
    """Look a word up in the texts of the owners whose keys these are."""
    of_the_stem = _matching([term for key in keys for term in _stem_terms(key, word)], table)
    of_other_forms = _matching([term for key in keys for term in _other_terms(key, word)], table)
    return Holders(of_the_stem, of_the_stem | of_other_forms)


def newest_for_staff(wanted: list[Sought], count: int) -> list[int]:
    """Return the ids of the newest messages, of any user, that hold all the words."""
    if not wanted:
        return []
    forms = (_OR[connection.vendor].join(map(_for_staff, [word.stem, *word.loose])) for word in wanted)
    with connection.cursor() as cursor:
        cursor.execute(_NEWEST[connection.vendor], [_AND[connection.vendor].join(f"({each})" for each in forms), count])
        return [pk for (pk,) in cursor.fetchall()]


def matches_among(search_keys: list[str], wanted: list[Sought]) -> set[int]:
    """Do the same user by user, for the messages that a migration has left to be indexed again."""
    all_of = _AND[connection.vendor].join
    any_of = _OR[connection.vendor].join

    def holds(key: str, word: Sought) -> str:
        return f"({any_of(_stem_terms(key, word) + _other_terms(key, word))})"

    by_user = [f"({all_of(holds(key, word) for word in wanted)})" for key in search_keys if wanted]
    found = set()
    for start in range(0, len(by_user), USERS_PER_QUERY):
        found |= _matching(by_user[start : start + USERS_PER_QUERY], MESSAGES)
    return found


def needs_sweep() -> bool:
    if connection.vendor != "sqlite":
        return False
    with connection.cursor() as cursor:
        listed = "SELECT 1 FROM ai_search_deleted UNION ALL SELECT 1 FROM ai_passage_search_deleted LIMIT 1"
        return cursor.execute(listed).fetchone() is not None


def sweep() -> None:
    """Remove from FTS5 the messages and documents that triggers have listed as deleted."""
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM ai_search WHERE rowid IN (SELECT message_id FROM ai_search_deleted)")
        cursor.execute("DELETE FROM ai_search_deleted")
        for (document,) in cursor.execute("SELECT document_id FROM ai_passage_search_deleted").fetchall():
            its_passages = [document << PASSAGE_BITS, (document + 1) << PASSAGE_BITS]
            cursor.execute("DELETE FROM ai_passage_search WHERE rowid >= %s AND rowid < %s", its_passages)
        cursor.execute("DELETE FROM ai_passage_search_deleted")


def hashed(key: str, terms: Iterable[str]) -> list[str]:
    return [_hashed(key, term) for term in terms]


def _matching(alternatives: list[str], table: dict[str, str]) -> set[int]:
    if not alternatives:
        return set()
    with connection.cursor() as cursor:
        cursor.execute(_MATCH[connection.vendor].format_map(table), [_OR[connection.vendor].join(alternatives)])
        (ids,) = cursor.fetchone()
    return set(map(int, ids.split(","))) if ids else set()


def _stem_terms(key: str, word: Sought) -> list[str]:
    # The second is how release a00acb9 hashed it, and finds what has not been indexed again yet.
    return [_hashed(key, word.stem), _digest(key + word.stem)]


def _other_terms(key: str, word: Sought) -> list[str]:
    starts = [_hashed_start(key, word.start) + _ANY_ENDING[connection.vendor]] if word.start else []
    return hashed(key, word.loose) + starts


@lru_cache(maxsize=20_000)
def _hashed(key: str, term: str) -> str:
    return f"{_hashed_start(key, term[: words.LONGEST_START])}z{_digest(key + term)[-4:]}"


@lru_cache(maxsize=10_000)
def _for_staff(term: str) -> str:
    """It begins with a letter that begins no other hash."""
    return "s" + base64.b32encode(bytes.fromhex(_digest(term)))[:7].decode().lower()


def _hashed_start(key: str, start: str) -> str:
    """Hash the first letters together, and add a little for each further one."""
    further = (start[:end] for end in range(words.SHORTEST_START + 1, len(start) + 1))
    return _digest(key + start[: words.SHORTEST_START])[:8] + "".join(_digest(key + each)[:2] for each in further)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()
