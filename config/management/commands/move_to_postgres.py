from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.core.management.color import no_style
from django.db import connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

from config import environment, startup
from memory import index
from memory.models import Attachment, Chat, Document, HeldFile, Message, Scan, User

SOURCE = "sqlite"
BATCH = 1000


class Command(BaseCommand):
    help = "Copy the SQLite database in the data folder, whole, into the empty PostgreSQL database at DATABASE_URL."
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        source = environment.sqlite(settings.RAWI_DATA_DIR)
        if connection.vendor != "postgresql":
            raise CommandError("Set DATABASE_URL to the PostgreSQL database to move to.")
        if not source["NAME"].exists():
            raise CommandError(f"There is no database at {source['NAME']}. Check RAWI_DATA_DIR.")
        lock = startup.claim_sqlite()
        _connect_and_migrate(source)
        startup.prepare_database(with_agents=False)
        if User.objects.exists() or Chat.objects.exists():
            raise CommandError("That PostgreSQL database already has users. Move into an empty one.")
        with transaction.atomic():
            _copy_all_tables()
            _index_again()
        lock.release()
        counts = f"{User.objects.count()} users, {Chat.objects.count()} chats and {Message.objects.count()} messages"
        self.stdout.write(f"Moved {counts}. {source['NAME']} still holds them too: delete it once all is well.")


def _connect_and_migrate(source: dict[str, Any]) -> None:
    connections.settings[SOURCE] = connections.configure_settings({"default": source})["default"]
    executor = MigrationExecutor(connections[SOURCE])
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        call_command("migrate", database=SOURCE, verbosity=0, skip_checks=True)


def _copy_all_tables() -> None:
    models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    tables = ", ".join(connection.ops.quote_name(model._meta.db_table) for model in models)
    with connection.cursor() as cursor:
        cursor.execute(f"TRUNCATE {tables}")  # migrating has made permissions, under other ids
        for model in models:
            _copy(model, cursor)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy(model: type[Model], cursor: Any) -> None:
    """Copy a table column by column, since saving models would stamp new times on them."""
    fields = model._meta.concrete_fields
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    placeholders = ", ".join("%s" for _field in fields)
    insert = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({placeholders})"
    rows = model._base_manager.using(SOURCE).values_list(*(field.attname for field in fields))
    for batch in _batches(rows, 1 if model in (Attachment, HeldFile, Scan) else BATCH):
        cursor.executemany(insert, [_for_postgresql(fields, row) for row in batch])


def _for_postgresql(fields: Any, row: Any) -> list[Any]:
    return [field.get_db_prep_save(value, connection) for field, value in zip(fields, row, strict=True)]


def _index_again() -> None:
    Document.objects.update(is_indexed=False)  # which the server then does
    for user in User.objects.iterator():
        kept = Message.objects.using(SOURCE).filter(user=user.pk, chat__temporary=False).values_list("pk", "parts")
        for batch in _batches(kept, BATCH):
            index.add((pk, index.hashed_terms(user, parts)[0]) for pk, parts in batch)


def _batches(rows: Any, size: int) -> Iterator[list[Any]]:
    remaining = rows.iterator(size)
    while batch := list(islice(remaining, size)):
        yield batch
