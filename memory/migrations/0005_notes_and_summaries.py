import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import memory.models.notes


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0004_replaced_addresses"),
    ]

    operations = [
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(default=memory.models.notes.new_note_key, max_length=8)),
                ("lineage", models.CharField(default=memory.models.notes.new_note_key, max_length=8)),
                ("by_user", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("text", models.TextField()),
                ("quote", models.TextField(blank=True)),
            ],
            options={
                "db_table": "ai_notes",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("claimed_until", models.FloatField(default=0)),
                ("outcome", models.CharField(blank=True, max_length=20)),
            ],
            options={
                "db_table": "ai_readings",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("series", models.PositiveIntegerField(default=0)),
                ("start", models.BigIntegerField(default=0)),
                ("saved_at_cut", models.BigIntegerField(null=True)),
                ("claimed_until", models.FloatField(default=0)),
                ("notes_in_view", models.TextField(blank=True)),
                ("notes_found", models.TextField(blank=True)),
                ("text", models.TextField(blank=True)),
            ],
            options={
                "db_table": "ai_summaries",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="SummarySource",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ],
            options={
                "db_table": "ai_summary_sources",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="user_instructions",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="Send it the standing instructions that a user has in Settings.",
            ),
        ),
        migrations.AddField(
            model_name="chat",
            name="incognito",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="chat",
            name="sent_branch_end",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="disowned",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="message",
            name="told_notes",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="instructions",
            field=models.TextField(blank=True, db_default="", default="", editable=False),
        ),
        migrations.AddField(
            model_name="user",
            name="keeps_notes",
            field=models.BooleanField(db_default=True, default=True, editable=False),
        ),
        migrations.AddField(
            model_name="window",
            name="failed_at",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="window",
            name="may_lack_summary",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="window",
            name="notes",
            field=models.JSONField(default=list, null=True),
        ),
        migrations.AddField(
            model_name="window",
            name="summarised_to",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AlterField(
            model_name="agent",
            name="memory_mode",
            field=models.CharField(
                choices=[
                    ("none", "Nothing: it sees one message at a time, and no chat is kept"),
                    ("session", "This chat"),
                    ("linked", "This chat, the user's notes, and search of their other chats"),
                    ("user", "All of the user's chats with this project's agents of this kind, and their notes"),
                ],
                default="none",
                max_length=10,
                verbose_name="remembers",
            ),
        ),
        migrations.AddIndex(
            model_name="window",
            index=models.Index(
                condition=models.Q(("may_lack_summary", True)), fields=["user"], name="windows_to_check"
            ),
        ),
        migrations.AddField(
            model_name="note",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="notes", to="memory.project"
            ),
        ),
        migrations.AddField(
            model_name="note",
            name="source",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name="notes", to="memory.message"
            ),
        ),
        migrations.AddField(
            model_name="note",
            name="user",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="notes",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="reading",
            name="chat",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="reading", to="memory.chat"
            ),
        ),
        migrations.AddField(
            model_name="summary",
            name="window",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="summaries", to="memory.window"
            ),
        ),
        migrations.AddField(
            model_name="summarysource",
            name="message",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="+", to="memory.message"
            ),
        ),
        migrations.AddField(
            model_name="summarysource",
            name="summary",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="sources", to="memory.summary"
            ),
        ),
        migrations.AddIndex(
            model_name="note",
            index=models.Index(fields=["user", "lineage"], name="notes_by_lineage"),
        ),
        migrations.AddConstraint(
            model_name="note",
            constraint=models.UniqueConstraint(fields=("user", "key"), name="one_note_a_key"),
        ),
        migrations.AddIndex(
            model_name="reading",
            index=models.Index(condition=models.Q(("outcome", "")), fields=["claimed_until"], name="readings_waiting"),
        ),
    ]
