from typing import Any

from django.core.management import call_command
from django.db import migrations

TABLES = {
    "sqlite": [
        "CREATE VIRTUAL TABLE ai_search USING fts5(terms, tokenize = 'ascii', detail = 'none', columnsize = 0)",
        "CREATE TABLE ai_search_deleted (message_id INTEGER PRIMARY KEY)",
    ],
    "postgresql": [
        "CREATE TABLE ai_search (message_id bigint PRIMARY KEY, terms tsvector NOT NULL)",
        # A small pending list, since every search reads all of it.
        "CREATE INDEX ai_search_terms ON ai_search USING gin (terms) WITH (gin_pending_list_limit = 256)",
    ],
}


def create(apps: Any, schema_editor: Any) -> None:
    for statement in TABLES[schema_editor.connection.vendor]:
        schema_editor.execute(statement)
    call_command("createcachetable", "ai_cache", database=schema_editor.connection.alias, verbosity=0)


def drop(apps: Any, schema_editor: Any) -> None:
    for table in ("ai_search", "ai_search_deleted", "ai_cache"):
        schema_editor.execute(f"DROP TABLE IF EXISTS {table}")


class Migration(migrations.Migration):
    dependencies = [("memory", "0001_initial")]
    operations = [migrations.RunPython(create, drop)]
