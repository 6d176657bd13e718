"""Has SQLite gather a transaction's terms in 8 MB, not 1. An import then writes and merges far fewer pieces."""

from typing import Any

from django.db import migrations

BUFFER_BYTES = 8_000_000


def enlarge(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "sqlite":
        schema_editor.execute(f"INSERT INTO ai_search (ai_search, rank) VALUES ('hashsize', {BUFFER_BYTES})")


class Migration(migrations.Migration):
    dependencies = [("memory", "0019_many_at_once")]
    operations = [migrations.RunPython(enlarge, migrations.RunPython.noop)]
