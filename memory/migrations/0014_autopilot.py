import django.db.models.deletion
from django.db import migrations, models

import memory.models.ledger


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0013_providers_and_models"),
    ]

    operations = [
        migrations.CreateModel(
            name="WarmChat",
            fields=[
                ("lifetime", models.CharField(max_length=5)),
                ("used_at", models.FloatField()),
                ("expires_at", models.FloatField(db_index=True)),
                ("keep_alives", models.PositiveSmallIntegerField(default=0)),
                ("is_claimed", models.BooleanField(default=False)),
                (
                    "call",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="memory.modelcall",
                    ),
                ),
                ("open_at", models.FloatField(default=0)),
                ("typing_at", models.FloatField(default=0)),
            ],
            options={
                "db_table": "ai_warm_chats",
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="WarmPrefix",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("lifetime", models.CharField(max_length=5)),
                ("used_at", models.FloatField()),
                ("expires_at", models.FloatField(db_index=True)),
                ("keep_alives", models.PositiveSmallIntegerField(default=0)),
                ("is_claimed", models.BooleanField(default=False)),
                ("fingerprint", models.CharField(max_length=24)),
                ("model", models.CharField(blank=True, max_length=265)),
                ("effort", models.CharField(blank=True, max_length=10)),
                ("tokens", models.PositiveIntegerField()),
            ],
            options={
                "db_table": "ai_warm_prefixes",
                "abstract": False,
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="modelcall",
            name="earlier_turns",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="held_cost",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="is_apart",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="lifetime",
            field=models.CharField(max_length=5, null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="question_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="relied_on",
            field=models.CharField(max_length=10, null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="rescued",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="resumed_after",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="shard",
            field=models.PositiveSmallIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="summary_series",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="warm_for",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="warming_cost",
            field=models.FloatField(null=True),
        ),
        migrations.AlterField(
            model_name="agent",
            name="cache_ttl",
            field=models.CharField(
                choices=[
                    ("auto", "Auto: Rawi chooses for each request, and keeps the cache warm where that pays"),
                    ("short", "Short: Anthropic 5 minutes, OpenAI 30"),
                    ("long", "Long: Anthropic 1 hour, OpenAI 12"),
                ],
                default="short",
                help_text="Long costs more to write. Auto learns from how long this agent's users pause.",
                max_length=5,
                verbose_name="cache lifetime",
            ),
        ),
        # The default is Python's alone, and SQLite would copy the whole ledger for it.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    model_name="modelcall",
                    name="day",
                    field=models.DateField(default=memory.models.ledger.utc_today),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(
                condition=models.Q(("outcome", "unfinished")), fields=["project"], name="calls_unfinished"
            ),
        ),
        migrations.AddIndex(
            model_name="modelcall",
            index=models.Index(
                condition=models.Q(("earlier_turns__isnull", False)),
                fields=["agent", "started_at"],
                name="calls_to_learn_from",
            ),
        ),
        migrations.AddField(
            model_name="warmprefix",
            name="agent",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="memory.agent"
            ),
        ),
        migrations.AddConstraint(
            model_name="warmprefix",
            constraint=models.UniqueConstraint(fields=("agent", "fingerprint"), name="one_row_a_prefix"),
        ),
    ]
