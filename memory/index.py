"""The database's own full-text index: FTS5 on SQLite, tsvector with GIN on PostgreSQL. It only matches.

Terms are hashed with a key of their user's. The index then holds no text, a query cannot be syntax,
and other users' words are never read.
"""

import hashlib
from collections.abc import Iterable

from django.db import connection

from memory import words
from memory.models import Message, User
from memory.models.documents import PASSAGE_BITS
from memory.parts import Part, text_of

USERS_PER_QUERY = 50

_AND = {"sqlite": " AND ", "postgresql": " & "}
_OR = {"sqlite": " OR ", "postgresql": " | "}
_INSERT = {
    "sqlite": "INSERT OR REPLACE INTO {table} (rowid, terms) VALUES (%s, %s)",
    "postgresql": """INSERT INTO {table} ({id}, terms) VALUES (%s, array_to_tsvector(string_to_array(%s, ' ')))
        ON CONFLICT ({id}) DO UPDATE SET terms = excluded.terms""",
}
_MATCH = {
    "sqlite": "SELECT group_concat(rowid) FROM {table} WHERE {table} MATCH %s",
    "postgresql": "SELECT string_agg({id}::text, ',') FROM {table} WHERE terms @@ %s::tsquery",
}
MESSAGES = {"table": "ai_search", "id": "message_id"}
PASSAGES = {"table": "ai_passage_search", "id": "passage_id"}


def hashed_terms(user: User, parts: list[Part]) -> list[str]:
    """Return the terms of a message's text and of its files' names, as the index holds them."""
    file_names = " ".join(part.get("filename", "") for part in parts)
    return hashed(user.search_key, words.terms(f"{text_of(parts)} {file_names}"))


def add(entries: Iterable[tuple[int, list[str]]], table: dict[str, str] = MESSAGES) -> None:
    """Index each id under its hashed terms."""
    rows = [(pk, " ".join(terms)) for pk, terms in entries if terms]
    with connection.cursor() as cursor:
        cursor.executemany(_INSERT[connection.vendor].format_map(table), rows)


def add_messages(user: User, messages: Iterable[tuple[int, list[Part]]]) -> None:
    """Index each message id under its parts, and store how many terms it has."""
    entries = [(pk, hashed_terms(user, parts)) for pk, parts in messages]
    add(entries)
    counts = [(len(terms), pk) for pk, terms in entries]
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {Message._meta.db_table} SET term_count = %s WHERE id = %s", counts)


def matches(user: User, term: str) -> list[int]:
    """Return the ids of the user's messages that hold this term. Some may have been deleted since."""
    return _matching(hashed(user.search_key, [term])[0])


def passages_with(keys: Iterable[str], term: str) -> list[int]:
    """Return the ids of the passages that hold this term, of the owners whose keys these are."""
    return _matching(_OR[connection.vendor].join(hashed(key, [term])[0] for key in keys), PASSAGES)


def matches_among(search_keys: list[str], terms: list[str]) -> list[int]:
    """Return the ids of any of these users' messages that hold all the terms. It is for staff."""
    if not terms:
        return []
    all_of = _AND[connection.vendor].join
    any_of = _OR[connection.vendor].join
    by_user = [f"({all_of(hashed(key, terms))})" for key in search_keys]
    found = []
    for start in range(0, len(by_user), USERS_PER_QUERY):
        found += _matching(any_of(by_user[start : start + USERS_PER_QUERY]))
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


def _matching(expression: str, table: dict[str, str] = MESSAGES) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(_MATCH[connection.vendor].format_map(table), [expression])
        (ids,) = cursor.fetchone()
    return list(map(int, ids.split(","))) if ids else []


def hashed(key: str, terms: Iterable[str]) -> list[str]:
    return [hashlib.blake2b((key + term).encode(), digest_size=6).hexdigest() for term in terms]
