from typing import Any

import django.core.validators
from django.db import migrations, models

import memory.models.fields


def optional(name: str, target: str) -> migrations.AlterField:
    field: Any = models.ForeignKey(target, models.PROTECT, null=True, related_name="calls", db_index=False)
    return migrations.AlterField(model_name="modelcall", name=name, field=field)


def allow_nulls_on_postgresql(apps: Any, schema_editor: Any) -> None:
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute("ALTER TABLE ai_model_calls ALTER agent_id DROP NOT NULL, ALTER project_id DROP NOT NULL")


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0010_files_without_text"),
    ]

    operations = [
        migrations.CreateModel(
            name="Backlog",
            fields=[
                ("name", models.CharField(max_length=20, primary_key=True, serialize=False)),
                ("below", models.BigIntegerField()),
            ],
            options={
                "db_table": "ai_backlogs",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "chosen",
                    models.CharField(
                        blank=True,
                        help_text="Either local, or a provider and its model, as in openai/text-embedding-3-small. Empty is off.",
                        max_length=200,
                        verbose_name="embedding model",
                    ),
                ),
                (
                    "price",
                    models.FloatField(
                        blank=True,
                        help_text="In US dollars a million tokens. Empty uses the price list.",
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                    ),
                ),
                ("model", models.CharField(blank=True, editable=False, max_length=200)),
                ("made_with", models.CharField(blank=True, editable=False, max_length=200)),
                ("generation", models.PositiveIntegerField(default=0, editable=False)),
                ("batches", models.PositiveBigIntegerField(default=0, editable=False)),
                ("yardstick", models.BinaryField(default=b"")),
                ("fault", models.CharField(blank=True, editable=False, max_length=400)),
                ("claimed_until", models.FloatField(default=0, editable=False)),
            ],
            options={
                "verbose_name": "search by meaning",
                "verbose_name_plural": "search by meaning",
                "db_table": "ai_embedding",
                "default_permissions": ("view", "change"),
            },
        ),
        # SQLite copies the ledger for each altered column, so only the last is altered, and its copy has all three.
        migrations.SeparateDatabaseAndState(
            state_operations=[optional("agent", "memory.agent"), optional("project", "memory.project")],
            database_operations=[migrations.RunPython(allow_nulls_on_postgresql, migrations.RunPython.noop)],
        ),
        optional("version", "memory.agentversion"),
        migrations.CreateModel(
            name="Vector",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.PositiveSmallIntegerField(choices=[(1, "Message"), (2, "Note"), (3, "Passage")])),
                ("source_id", models.BigIntegerField()),
                ("owner_id", models.BigIntegerField()),
                ("created_at", models.DateTimeField()),
                ("generation", models.PositiveIntegerField(null=True)),
                ("batch", models.PositiveBigIntegerField(null=True)),
                ("held_until", models.FloatField(db_default=0)),
                ("signs", models.BinaryField(null=True)),
                ("data", models.BinaryField(null=True)),
            ],
            options={
                "db_table": "ai_vectors",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["kind", "owner_id", "generation", "batch", "signs"], name="vectors_by_owner"),
                    models.Index(
                        condition=models.Q(("generation", None)), fields=["created_at"], name="vectors_waiting"
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("kind", "source_id"), name="one_vector_a_source")],
            },
        ),
    ]
