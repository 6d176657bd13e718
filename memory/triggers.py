"""What is derived dies with its source, also when that is deleted in plain SQL.

Django's on_delete does not reach plain SQL, and the sqlite3 shell leaves foreign keys off. SQLite migrations
rebuild tables and lose their triggers, so these are dropped before migrating and created afterwards.
"""

from typing import Any

from django.db import connections, transaction

# From the chat, never along `parent`: a long chat would overflow the recursion.
_CHAT = """
    DELETE FROM ai_messages WHERE chat_id = OLD.id;
    DELETE FROM ai_windows WHERE chat_id = OLD.id;
    UPDATE ai_windows
        SET summary = '', summary_start = 0, next_summary = '', previous_summary = '', previous_start = 0,
            claimed_until = 0, revision = revision + 1
        WHERE NOT OLD.temporary AND user_id = OLD.user_id AND agent_id IN (
            SELECT id FROM ai_endpoints
            WHERE project_id = (SELECT project_id FROM ai_endpoints WHERE id = OLD.endpoint_id));
    UPDATE ai_model_calls SET chat_id = NULL, tip_fingerprint = '' WHERE chat_id = OLD.id;
"""
_MESSAGE = """
    DELETE FROM ai_files WHERE message_id = OLD.id;
    DELETE FROM ai_reports WHERE message_id = OLD.id;
"""
_UNINDEX = {
    "postgresql": "DELETE FROM ai_search WHERE message_id = OLD.id;",
    # Newer sqlite3 shells refuse a trigger that touches FTS5, so memory.index sweeps these up.
    "sqlite": "INSERT OR IGNORE INTO ai_search_deleted VALUES (OLD.id);",
}


def drop(*, using: str = "default", plan: Any = True, **_: Any) -> None:
    if plan and connections[using].vendor == "sqlite":
        with connections[using].cursor() as cursor:
            for table in ("ai_chats", "ai_messages"):
                cursor.execute(f"DROP TRIGGER IF EXISTS {table}_deleted")


def create(*, using: str = "default", **_: Any) -> None:
    connection = connections[using]
    if "ai_search" not in connection.introspection.table_names():
        return
    with transaction.atomic(using), connection.cursor() as cursor:
        drop(using=using)
        for table, body in (("ai_chats", _CHAT), ("ai_messages", _MESSAGE + _UNINDEX[connection.vendor])):
            name = f"{table}_deleted"
            head = f"CREATE TRIGGER {name} AFTER DELETE ON {table} FOR EACH ROW"
            if connection.vendor == "sqlite":
                cursor.execute(f"{head} BEGIN {body} END")
                continue
            function = f"$$ BEGIN {body} RETURN OLD; END $$ LANGUAGE plpgsql"
            cursor.execute(f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger AS {function}")
            # Creating a trigger locks its table, which other processes may be using.
            cursor.execute("SELECT 1 FROM pg_trigger WHERE tgname = %s AND tgrelid = %s::regclass", [name, table])
            if not cursor.fetchone():
                cursor.execute(f"{head} EXECUTE FUNCTION {name}()")
