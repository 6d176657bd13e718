"""The database's own full-text index: FTS5 on SQLite, tsvector with GIN on PostgreSQL. It only matches.

Terms are hashed with a key of their user's. The index then holds no text, a query cannot be syntax,
and other users' words are never read.
"""

import hashlib
from collections.abc import Iterable

from django.db import connection

from memory import words
from memory.models import Message, User
from memory.parts import Part, text_of

_INSERT = {
    "sqlite": "INSERT OR REPLACE INTO ai_search (rowid, terms) VALUES (%s, %s)",
    "postgresql": """INSERT INTO ai_search (message_id, terms) VALUES (%s, array_to_tsvector(string_to_array(%s, ' ')))
        ON CONFLICT (message_id) DO UPDATE SET terms = excluded.terms""",
}
_MATCH = {
    "sqlite": "SELECT group_concat(rowid) FROM ai_search WHERE ai_search MATCH %s",
    "postgresql": "SELECT string_agg(message_id::text, ',') FROM ai_search WHERE terms @@ %s::tsquery",
}


def hashed_terms(user: User, parts: list[Part]) -> list[str]:
    names = " ".join(part.get("filename", "") for part in parts)
    return _hashed(user.search_key, words.terms(f"{text_of(parts)} {names}"))


def add(entries: Iterable[tuple[int, list[str]]]) -> None:
    """Index each message id under its hashed terms."""
    with connection.cursor() as cursor:
        cursor.executemany(_INSERT[connection.vendor], [(pk, " ".join(terms)) for pk, terms in entries if terms])


def add_messages(user: User, messages: Iterable[tuple[int, list[Part]]]) -> None:
    entries = [(pk, hashed_terms(user, parts)) for pk, parts in messages]
    add(entries)
    with connection.cursor() as cursor:
        counts = [(len(terms), pk) for pk, terms in entries]
        cursor.executemany(f"UPDATE {Message._meta.db_table} SET term_count = %s WHERE id = %s", counts)


def matches(user: User, term: str) -> list[int]:
    """The ids of the user's messages that hold this term. Some may have been deleted since."""
    return _matching(_hashed(user.search_key, [term])[0])


def matches_among(search_keys: list[str], terms: list[str]) -> list[int]:
    """For staff: the messages of any of these users that hold all the terms."""
    both, either = (" AND ", " OR ") if connection.vendor == "sqlite" else (" & ", " | ")
    each = [f"({both.join(_hashed(key, terms))})" for key in search_keys if terms]
    return [pk for n in range(0, len(each), 50) for pk in _matching(either.join(each[n : n + 50]))]


def needs_sweep() -> bool:
    if connection.vendor != "sqlite":
        return False
    with connection.cursor() as cursor:
        return cursor.execute("SELECT 1 FROM ai_search_deleted LIMIT 1").fetchone() is not None


def sweep() -> None:
    """Remove from FTS5 the messages that the trigger has listed as deleted."""
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM ai_search WHERE rowid IN (SELECT message_id FROM ai_search_deleted)")
        cursor.execute("DELETE FROM ai_search_deleted")


def _matching(expression: str) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(_MATCH[connection.vendor], [expression])
        (ids,) = cursor.fetchone()
    return list(map(int, ids.split(","))) if ids else []


def _hashed(key: str, terms: Iterable[str]) -> list[str]:
    return [hashlib.blake2b((key + term).encode(), digest_size=6).hexdigest() for term in terms]
