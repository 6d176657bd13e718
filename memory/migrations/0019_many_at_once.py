"""Also has the server index messages again in the background, for staff's search. It works meanwhile."""

from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def plan(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    newest = apps.get_model("memory", "Message").objects.using(database).order_by("-id").values_list("id", flat=True)
    for last_id in newest[:1]:
        backlogs = apps.get_model("memory", "Backlog").objects.using(database)
        backlogs.update_or_create(name="words", defaults={"below": last_id + 1})


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0018_reports_of_users"),
    ]

    operations = [
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("is_by_user", models.BooleanField()),
                ("group_ids", models.TextField(null=True)),
                ("agent", models.BigIntegerField(null=True)),
                ("version", models.BigIntegerField(null=True)),
                ("purpose", models.CharField(blank=True, max_length=10)),
                ("verdict", models.CharField(blank=True, max_length=20)),
                ("calls", models.BigIntegerField()),
                ("input", models.BigIntegerField()),
                ("embedded", models.BigIntegerField()),
                ("read", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("paid", models.FloatField(null=True)),
                ("saved", models.FloatField(null=True)),
                ("counted_input", models.BigIntegerField()),
                ("counted_read", models.BigIntegerField()),
                ("uncounted", models.BigIntegerField()),
                ("unpriced", models.BigIntegerField()),
                ("estimated", models.BigIntegerField()),
                ("keep_alives", models.BigIntegerField()),
                ("warming_paid", models.FloatField()),
                ("warming_saved", models.FloatField()),
                ("lost", models.FloatField()),
                ("hit_time", models.BigIntegerField(null=True)),
                ("hits", models.BigIntegerField()),
                ("miss_time", models.BigIntegerField(null=True)),
                ("misses", models.BigIntegerField()),
            ],
            options={
                "db_table": "ai_day_totals",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Totalled",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("up_to", models.BigIntegerField(default=0)),
                ("but_for", models.JSONField(default=list)),
                ("steps", models.BigIntegerField(default=0)),
            ],
            options={
                "db_table": "ai_totalled",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="check",
            name="results_from",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="report",
            name="place",
            field=models.CharField(
                choices=[
                    ("unsent", "A message that was refused, since a budget was spent"),
                    ("instructions", "Their instructions"),
                    ("note", "One of their notes"),
                    ("folder", "A folder's instructions or documents"),
                ],
                db_default="",
                default="",
                max_length=12,
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="former_marks",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="invited_to",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddIndex(
            model_name="summary",
            index=models.Index(
                condition=models.Q(("claimed_until__gt", 0)), fields=["claimed_until"], name="ai_summaries_claimed"
            ),
        ),
        migrations.AddField(
            model_name="daytotal",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddIndex(
            model_name="daytotal",
            index=models.Index(fields=["is_by_user", "day"], name="totals_by_day"),
        ),
        migrations.RunPython(plan, migrations.RunPython.noop),
    ]
