"""Triggers that delete what is derived along with its source, also in plain SQL, and queue new texts to be embedded.

Django's on_delete does not reach plain SQL, and the sqlite3 shell leaves foreign keys off. SQLite migrations
rebuild tables and lose their triggers, so these are dropped before migrating and created afterwards.
"""

from typing import Any, NamedTuple

from django.db import connections, transaction

from memory.models import Source
from memory.models.documents import PASSAGE_BITS

# Messages go by their chat, never along `parent`: a long chat would overflow the recursion.
_AFTER_CHAT = """
    DELETE FROM ai_windows WHERE chat_id = OLD.id;
    DELETE FROM ai_messages WHERE chat_id = OLD.id;
    DELETE FROM ai_readings WHERE chat_id = OLD.id;
    DELETE FROM ai_warm_chats WHERE call_id IN (SELECT id FROM ai_model_calls WHERE chat_id = OLD.id);
    UPDATE ai_model_calls SET chat_id = NULL, tip_fingerprint = '', question_id = NULL WHERE chat_id = OLD.id;
"""
# With a summary go those that were made from it, as in memory.discarding.
_DISCARD_SUMMARIES = """
    DELETE FROM ai_summaries WHERE id IN (
        SELECT later.id FROM ai_summaries reader JOIN ai_summaries later
            ON later.window_id = reader.window_id AND later.series = reader.series AND later.id >= reader.id
        WHERE {which});
"""
_READ_THE_MESSAGE = "reader.id IN (SELECT summary_id FROM ai_summary_sources WHERE message_id = OLD.id)"
_MAY_REPEAT_THE_NOTE = """
    reader.window_id IN (SELECT id FROM ai_windows WHERE user_id = OLD.user_id) AND (
        {find}(reader.notes_found, OLD.key) > 0
        OR {find}(reader.notes_in_view, OLD.key) > 0
            AND (reader.claimed_until > 0 OR {find}(lower(reader.text), lower(rtrim(OLD.text, '.'))) > 0))
"""
_FIND = {"postgresql": "strpos", "sqlite": "instr"}
_AFTER_MESSAGE = """
    DELETE FROM ai_documents WHERE message_id = OLD.id;
    DELETE FROM ai_files WHERE message_id = OLD.id;
    DELETE FROM ai_reports WHERE message_id = OLD.id AND resolved;
    UPDATE ai_reports SET message_id = NULL, reason = '', fingerprint = '' WHERE message_id = OLD.id;
    DELETE FROM ai_checks WHERE message_id = OLD.id;
    DELETE FROM ai_ratings WHERE message_id = OLD.id;
    DELETE FROM ai_shares WHERE end_id = OLD.id;
    UPDATE ai_shares SET title = '' WHERE OLD.depth <= 1 AND chat_id = OLD.chat_id;
    DELETE FROM ai_notes WHERE source_id = OLD.id;
"""
_UNINDEX_MESSAGE = {
    "postgresql": "DELETE FROM ai_search WHERE message_id = OLD.id;",
    # Newer sqlite3 shells refuse a trigger that touches FTS5, so memory.index sweeps these up.
    "sqlite": "INSERT OR IGNORE INTO ai_search_deleted VALUES (OLD.id);",
}
_AFTER_FOLDER = """
    DELETE FROM ai_documents WHERE folder_id = OLD.id;
    UPDATE ai_chats SET folder_id = NULL WHERE folder_id = OLD.id;
"""
_READ_THE_DOCUMENT = """
    reader.window_id IN (
        SELECT id FROM ai_windows WHERE user_id = OLD.user_id
        UNION ALL SELECT id FROM ai_windows WHERE OLD.agent_id IS NOT NULL)
    AND {find}(reader.documents_read, OLD.key) > 0
"""
_AFTER_DOCUMENT = """
    DELETE FROM ai_passages WHERE document_id = OLD.id;
    DELETE FROM ai_scans WHERE document_id = OLD.id;
    DELETE FROM ai_files WHERE key = OLD.key;
"""
_UNINDEX_DOCUMENT = {
    "postgresql": f"""DELETE FROM ai_passage_search
        WHERE passage_id >= OLD.id << {PASSAGE_BITS} AND passage_id < (OLD.id + 1) << {PASSAGE_BITS};""",
    "sqlite": "INSERT OR IGNORE INTO ai_passage_search_deleted VALUES (OLD.id);",
}
_AFTER_WINDOW = "DELETE FROM ai_summaries WHERE window_id = OLD.id;"
_AFTER_SUMMARY = """
    DELETE FROM ai_summary_sources WHERE summary_id = OLD.id;
    UPDATE ai_windows SET may_lack_summary = true WHERE id = OLD.window_id AND NOT may_lack_summary;
"""
_DROP_VECTOR = "DELETE FROM ai_vectors WHERE kind = {kind:d} AND source_id = OLD.id;"
_QUEUE_VECTOR = """
    INSERT INTO ai_vectors (kind, source_id, owner_id, created_at)
    SELECT {kind:d}, NEW.id, {owner}, {created_at} FROM ai_embedding WHERE model != '' ON CONFLICT DO NOTHING;
"""
_DATE_OF_THE_DOCUMENT = "(SELECT created_at FROM ai_documents WHERE id = NEW.document_id)"


class _Trigger(NamedTuple):
    name: str
    table: str
    event: str
    body: str
    when: str = "true"


def drop(*, using: str = "default", plan: Any = True, **_: Any) -> None:
    """Drop SQLite's triggers, unless `migrate` has an empty plan."""
    connection = connections[using]
    if not plan or connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        for trigger in _all(connection.vendor):
            cursor.execute(f"DROP TRIGGER IF EXISTS {trigger.name}")


def create(*, using: str = "default", **_: Any) -> None:
    """Create the triggers, or bring them up to date. Every start does this."""
    connection = connections[using]
    if "ai_checks" not in connection.introspection.table_names():  # migrated only part of the way
        return
    create_one = _create_on_sqlite if connection.vendor == "sqlite" else _create_on_postgresql
    with transaction.atomic(using), connection.cursor() as cursor:
        drop(using=using)
        for trigger in _all(connection.vendor):
            create_one(cursor, trigger)


def _all(vendor: str) -> list[_Trigger]:
    deleting = [_Trigger(f"{table}_deleted", table, "DELETE", body) for table, body in _after_deleting(vendor).items()]
    return deleting + _queuing()


def _after_deleting(vendor: str) -> dict[str, str]:
    after_message = _DISCARD_SUMMARIES.format(which=_READ_THE_MESSAGE) + _AFTER_MESSAGE + _UNINDEX_MESSAGE[vendor]
    after_note = _DISCARD_SUMMARIES.format(which=_MAY_REPEAT_THE_NOTE.format(find=_FIND[vendor]))
    after_document = _DISCARD_SUMMARIES.format(which=_READ_THE_DOCUMENT.format(find=_FIND[vendor]))
    return {
        "ai_chats": _AFTER_CHAT,
        "ai_messages": after_message + _DROP_VECTOR.format(kind=Source.MESSAGE),
        "ai_notes": after_note + _DROP_VECTOR.format(kind=Source.NOTE),
        "ai_folders": _AFTER_FOLDER,
        "ai_documents": after_document + _AFTER_DOCUMENT + _UNINDEX_DOCUMENT[vendor],
        "ai_passages": _DROP_VECTOR.format(kind=Source.PASSAGE),
        "ai_windows": _AFTER_WINDOW,
        "ai_summaries": _AFTER_SUMMARY,
    }


def _queuing() -> list[_Trigger]:
    """A message is queued when it gets its count of stems, which is once its turn has ended."""
    message = _QUEUE_VECTOR.format(kind=Source.MESSAGE, owner="NEW.user_id", created_at="NEW.created_at")
    note = _QUEUE_VECTOR.format(kind=Source.NOTE, owner="NEW.user_id", created_at="NEW.created_at")
    passage = _QUEUE_VECTOR.format(kind=Source.PASSAGE, owner="NEW.document_id", created_at=_DATE_OF_THE_DOCUMENT)
    message_again = _DROP_VECTOR.format(kind=Source.MESSAGE) + message
    note_again = _DROP_VECTOR.format(kind=Source.NOTE) + note
    return [
        _Trigger("ai_messages_added", "ai_messages", "INSERT", message, when="NEW.term_count > 0"),
        _Trigger(
            "ai_messages_indexed",
            "ai_messages",
            "UPDATE OF term_count",
            message_again,
            when="NEW.term_count != OLD.term_count",
        ),
        _Trigger("ai_notes_added", "ai_notes", "INSERT", note),
        _Trigger("ai_notes_edited", "ai_notes", "UPDATE OF text", note_again, when="NEW.text != OLD.text"),
        _Trigger("ai_passages_added", "ai_passages", "INSERT", passage),
    ]


def _create_on_sqlite(cursor: Any, trigger: _Trigger) -> None:
    name, table, event, body, when = trigger
    cursor.execute(f"CREATE TRIGGER {name} AFTER {event} ON {table} FOR EACH ROW WHEN ({when}) BEGIN {body} END")


def _create_on_postgresql(cursor: Any, trigger: _Trigger) -> None:
    name, table, event, body, when = trigger
    function = f"$$ BEGIN {body} RETURN NULL; END $$ LANGUAGE plpgsql"
    cursor.execute(f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger AS {function}")
    # Creating a trigger locks its table, which other processes may be using.
    cursor.execute("SELECT 1 FROM pg_trigger WHERE tgname = %s AND tgrelid = %s::regclass", [name, table])
    if not cursor.fetchone():
        action = f"FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION {name}()"
        cursor.execute(f"CREATE TRIGGER {name} AFTER {event} ON {table} {action}")
