import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import memory.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0007_windows_without_summaries"),
    ]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="document_tokens",
            field=models.PositiveIntegerField(
                db_default=50000,
                default=50000,
                help_text="Documents are sent whole up to this total, or half the model's context. Others are searched.",
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(2000000),
                ],
            ),
        ),
        migrations.AddField(
            model_name="agentversion",
            name="documents",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="message",
            name="excerpts",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="summary",
            name="documents_read",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.CreateModel(
            name="Folder",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(default=memory.models.fields.new_key, max_length=20)),
                ("name", models.CharField(max_length=100)),
                ("instructions", models.TextField(blank=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="folders",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "ai_folders",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Document",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(default=memory.models.fields.new_key, max_length=20, unique=True)),
                ("name", models.CharField(max_length=255)),
                ("media_type", models.CharField(max_length=100)),
                ("address", models.CharField(db_index=True, max_length=24)),
                ("size", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[("reading", "Reading"), ("ready", "Ready"), ("failed", "Failed")],
                        default="reading",
                        max_length=10,
                    ),
                ),
                ("fault", models.CharField(blank=True, max_length=20)),
                ("progress", models.FloatField(default=0)),
                ("claimed_until", models.FloatField(default=0)),
                ("is_indexed", models.BooleanField(default=True)),
                ("pages", models.PositiveIntegerField(null=True)),
                ("passage_count", models.PositiveIntegerField(default=0)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("scan_tokens", models.PositiveIntegerField(default=0)),
                ("encoding", models.CharField(blank=True, max_length=30)),
                ("gaps", models.JSONField(default=dict)),
                (
                    "agent",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="documents",
                        to="memory.agent",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="documents",
                        to="memory.message",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="documents",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "folder",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="documents",
                        to="memory.folder",
                    ),
                ),
            ],
            options={
                "db_table": "ai_documents",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="chat",
            name="folder",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name="chats", to="memory.folder"
            ),
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("page", models.PositiveIntegerField(null=True)),
                ("text", models.TextField()),
                (
                    "document",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="passages", to="memory.document"
                    ),
                ),
            ],
            options={
                "db_table": "ai_passages",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Scan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("page", models.PositiveIntegerField()),
                ("media_type", models.CharField(max_length=20)),
                ("tokens", models.PositiveIntegerField()),
                ("image", models.BinaryField()),
                (
                    "document",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="scans", to="memory.document"
                    ),
                ),
            ],
            options={
                "db_table": "ai_scans",
                "default_permissions": (),
            },
        ),
        migrations.AddConstraint(
            model_name="folder",
            constraint=models.UniqueConstraint(fields=("user", "key"), name="one_folder_a_key"),
        ),
        migrations.AddIndex(
            model_name="document",
            index=models.Index(
                condition=models.Q(("status", "reading")), fields=["claimed_until"], name="documents_to_read"
            ),
        ),
        migrations.AddIndex(
            model_name="document",
            index=models.Index(
                condition=models.Q(("is_indexed", False)), fields=["is_indexed"], name="documents_to_index"
            ),
        ),
    ]
