from typing import Any

from django.db import migrations

from memory import splitting

PASSAGE_BITS = 16
TABLES = {
    "sqlite": [
        "CREATE VIRTUAL TABLE ai_passage_search USING fts5(terms, tokenize = 'ascii', detail = 'none', columnsize = 0)",
        "CREATE TABLE ai_passage_search_deleted (document_id INTEGER PRIMARY KEY)",
    ],
    "postgresql": [
        "CREATE TABLE ai_passage_search (passage_id bigint PRIMARY KEY, terms tsvector NOT NULL)",
        "CREATE INDEX ai_passage_terms ON ai_passage_search USING gin (terms) WITH (gin_pending_list_limit = 256)",
    ],
}


def create_index(apps: Any, schema_editor: Any) -> None:
    for statement in TABLES[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


def copy_texts(apps: Any, schema_editor: Any) -> None:
    """Make a document of each attachment's text. The server indexes them afterwards, so that it can start sooner."""
    alias = schema_editor.connection.alias
    files, documents, passages = (
        apps.get_model("memory", name).objects.using(alias) for name in ("Attachment", "Document", "Passage")
    )
    for file_id in list(files.filter(image_type="").order_by("id").values_list("pk", flat=True)):
        file = files.select_related("message").get(pk=file_id)
        texts = splitting.passages(file.text)
        document = documents.create(
            key=file.key,
            user_id=file.message.user_id,
            message_id=file.message_id,
            name=file.name,
            media_type=file.media_type,
            address=file.digest[:24],
            size=len(file.data),
            created_at=file.message.created_at,
            status="ready",
            is_indexed=False,
            passage_count=len(texts),
            tokens=file.tokens,
        )
        rows = (
            passages.model(pk=(document.pk << PASSAGE_BITS) + number, document=document, text=text)
            for number, text in enumerate(texts, start=1)
        )
        passages.bulk_create(rows, batch_size=200)


def keep_lone_files_whole(apps: Any, schema_editor: Any) -> None:
    """A program that sends one large file to an agent with no memory expects all of it to be read."""
    agents = apps.get_model("memory", "Agent").objects.using(schema_editor.connection.alias)
    agents.filter(memory_mode="none").update(document_tokens=2_000_000)


class Migration(migrations.Migration):
    dependencies = [("memory", "0008_documents")]
    operations = [
        migrations.RunPython(create_index),
        migrations.RunPython(copy_texts),
        migrations.RunPython(keep_lone_files_whole),
    ]
