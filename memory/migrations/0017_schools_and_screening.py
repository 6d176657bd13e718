"""Groups' limits, invitations, devices, screening, holds and alerts, and labels that can be translated."""

from typing import Any

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import memory.models.fields
import memory.models.groups
import memory.models.ledger
import memory.models.outbox


class Relabel(migrations.SeparateDatabaseAndState):
    """Changes fields' labels alone. AlterField would build the models anew for each, which takes seconds."""

    def state_forwards(self, app_label: str, state: Any) -> None:
        altering: Any = self.state_operations
        for each in altering:
            state.models[app_label, each.model_name_lower].fields[each.name] = each.field


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("memory", "0016_web_shares_and_prompts"),
        ("sessions", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="GroupLimits",
            fields=[
                (
                    "group",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="limits",
                        serialize=False,
                        to="auth.group",
                    ),
                ),
                (
                    "daily_token_limit",
                    models.PositiveBigIntegerField(
                        blank=True,
                        help_text="A member's own limit wins. Of several groups, the most generous does.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000),
                        ],
                        verbose_name="tokens a day, for each member",
                    ),
                ),
                (
                    "monthly_cost_limit",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="US dollars a month, for each member",
                    ),
                ),
                (
                    "shared_monthly_cost_limit",
                    models.FloatField(
                        blank=True,
                        help_text="Once this is spent, no member can send a message.",
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="US dollars a month, for all members together",
                    ),
                ),
            ],
            options={
                "db_table": "ai_group_limits",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(blank=True, help_text="Empty is Rawi.", max_length=60, verbose_name="name")),
                ("logo", models.BinaryField(default=b"")),
                ("logo_type", models.CharField(blank=True, editable=False, max_length=20)),
                (
                    "accent",
                    models.CharField(
                        blank=True,
                        help_text="Such as #1a5fb4. Rawi darkens or lightens it as far as is needed for it to be legible.",
                        max_length=7,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^#[0-9a-fA-F]{6}\\Z", "Give a colour such as #1a5fb4."
                            )
                        ],
                        verbose_name="accent colour",
                    ),
                ),
                ("notice", models.TextField(blank=True, max_length=2000, verbose_name="notice on the sign-in page")),
                (
                    "terms",
                    models.TextField(
                        blank=True,
                        help_text="In Markdown. Everyone must accept them before they go on. Empty asks for nothing.",
                        max_length=100000,
                        verbose_name="terms",
                    ),
                ),
                ("terms_version", models.PositiveIntegerField(default=1, editable=False)),
                (
                    "staff_need_second_factor",
                    models.BooleanField(
                        default=False,
                        help_text="Staff who have none can do nothing but set one up.",
                        verbose_name="require a second factor of staff",
                    ),
                ),
                ("changed_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "verbose_name": "name, looks and terms",
                "verbose_name_plural": "name, looks and terms",
                "db_table": "ai_site",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Welcome",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "db_table": "ai_welcomes",
                "default_permissions": (),
            },
        ),
        migrations.AlterModelOptions(
            name="agent",
            options={"verbose_name": "agent", "verbose_name_plural": "agents"},
        ),
        migrations.AlterModelOptions(
            name="apikey",
            options={"default_permissions": (), "verbose_name": "API key", "verbose_name_plural": "API keys"},
        ),
        migrations.AlterModelOptions(
            name="auditentry",
            options={
                "default_permissions": ["view"],
                "verbose_name": "audit entry",
                "verbose_name_plural": "audit log",
            },
        ),
        migrations.AlterModelOptions(
            name="chat",
            options={
                "permissions": [
                    ("read_transcript", "Can read and search transcripts"),
                    ("moderate_chat", "Can hide messages, lock chats and stop replies"),
                ],
                "verbose_name": "chat",
                "verbose_name_plural": "chats",
            },
        ),
        migrations.AlterModelOptions(
            name="knownmodel",
            options={"verbose_name": "model", "verbose_name_plural": "models"},
        ),
        migrations.AlterModelOptions(
            name="modelcall",
            options={"verbose_name": "model call", "verbose_name_plural": "model calls"},
        ),
        migrations.AlterModelOptions(
            name="project",
            options={"verbose_name": "project", "verbose_name_plural": "projects"},
        ),
        migrations.AlterModelOptions(
            name="report",
            options={"verbose_name": "report", "verbose_name_plural": "reports"},
        ),
        migrations.AlterModelOptions(
            name="savedprompt",
            options={"verbose_name": "saved prompt", "verbose_name_plural": "saved prompts"},
        ),
        migrations.AlterModelOptions(
            name="storedprovider",
            options={"default_permissions": (), "verbose_name": "provider", "verbose_name_plural": "providers"},
        ),
        migrations.AlterModelOptions(
            name="user",
            options={
                "permissions": [("suspend_user", "Can suspend users and approve sign-ups")],
                "verbose_name": "user",
                "verbose_name_plural": "users",
            },
        ),
        migrations.AddField(
            model_name="message",
            name="screening",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="group_ids",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="project",
            name="hold_days",
            field=models.PositiveIntegerField(
                blank=True,
                help_text="If it has an open report or a lock, staff alone keep a copy for this long, and its user is told so. Empty lets it be erased.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(3650),
                ],
                verbose_name="days to hold a deleted chat",
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="is_screened",
            field=models.BooleanField(db_default=False, default=False, editable=False),
        ),
        migrations.AddField(
            model_name="project",
            name="stops_unscreened",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Otherwise they pass, and are screened once it is back.",
                verbose_name="stop messages while screening is down",
            ),
        ),
        migrations.AddField(
            model_name="projectmonth",
            name="warned_at_limit",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="report",
            name="fingerprint",
            field=models.CharField(db_default="", default="", max_length=24),
        ),
        migrations.AddField(
            model_name="report",
            name="held_key",
            field=models.CharField(db_default="", default="", max_length=20),
        ),
        migrations.AddField(
            model_name="report",
            name="origin",
            field=models.CharField(
                choices=[
                    ("user", "Reported by its user"),
                    ("flag", "Flagged"),
                    ("block", "Blocked"),
                    ("unscreened", "Could not be screened"),
                    ("lock", "Deleted while locked"),
                ],
                db_default="user",
                default="user",
                max_length=10,
                verbose_name="kind",
            ),
        ),
        migrations.AddField(
            model_name="report",
            name="project",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="memory.project",
                verbose_name="project",
            ),
        ),
        migrations.AddField(
            model_name="report",
            name="user",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="reports",
                to=settings.AUTH_USER_MODEL,
                verbose_name="user",
            ),
        ),
        migrations.AddField(
            model_name="tokensession",
            name="address",
            field=models.CharField(db_default="", default="", max_length=45),
        ),
        migrations.AddField(
            model_name="tokensession",
            name="password_mark",
            field=models.CharField(db_default="", default="", max_length=16),
        ),
        migrations.AddField(
            model_name="tokensession",
            name="program",
            field=models.CharField(db_default="", default="", max_length=100),
        ),
        migrations.AddField(
            model_name="tokensession",
            name="seen_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="terms_accepted_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="terms_version",
            field=models.PositiveIntegerField(editable=False, null=True),
        ),
        migrations.AlterField(
            model_name="report",
            name="message",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name="reports", to="memory.message"
            ),
        ),
        migrations.CreateModel(
            name="Browser",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(default=memory.models.fields.new_key, max_length=20, unique=True)),
                ("program", models.CharField(max_length=100)),
                ("address", models.CharField(max_length=45)),
                ("seen_at", models.DateTimeField()),
                (
                    "session",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="sessions.session",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="browsers",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "db_table": "ai_browsers",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="GroupMonth",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("month", models.DateField()),
                ("cost", models.FloatField(default=0)),
                ("warned_at_limit", models.FloatField(null=True)),
                (
                    "group",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="months",
                        to="auth.group",
                    ),
                ),
            ],
            options={
                "db_table": "ai_group_months",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="HeldChat",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("username", models.CharField(max_length=150, verbose_name="user")),
                ("is_of_staff", models.BooleanField()),
                ("agent_name", models.CharField(max_length=100, verbose_name="agent")),
                ("title", models.CharField(blank=True, max_length=200, verbose_name="title")),
                ("was_locked", models.BooleanField()),
                ("deleted_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="deleted at")),
                ("until", models.DateTimeField(db_index=True, verbose_name="held until")),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.project",
                        verbose_name="project",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="held_chats",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "held chat",
                "verbose_name_plural": "held chats",
                "db_table": "ai_held_chats",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="report",
            name="held",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="reports", to="memory.heldchat"
            ),
        ),
        migrations.CreateModel(
            name="HeldFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("message_key", models.CharField(max_length=20)),
                ("name", models.CharField(max_length=255)),
                ("media_type", models.CharField(max_length=100)),
                ("data", models.BinaryField()),
                (
                    "chat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="files", to="memory.heldchat"
                    ),
                ),
            ],
            options={
                "db_table": "ai_held_files",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="HeldMessage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=20)),
                ("role", models.CharField(max_length=10)),
                ("shown", models.BooleanField()),
                ("hidden", models.BooleanField()),
                ("created_at", models.DateTimeField()),
                ("text", models.TextField()),
                (
                    "chat",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="messages", to="memory.heldchat"
                    ),
                ),
            ],
            options={
                "db_table": "ai_held_messages",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "key",
                    models.CharField(default=memory.models.fields.new_key, editable=False, max_length=20, unique=True),
                ),
                (
                    "expires_at",
                    models.DateTimeField(
                        default=memory.models.groups.in_two_weeks, help_text="In UTC.", verbose_name="expires at"
                    ),
                ),
                (
                    "max_uses",
                    models.PositiveIntegerField(
                        default=30,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                        verbose_name="maximum uses",
                    ),
                ),
                ("uses", models.PositiveIntegerField(default=0, editable=False, verbose_name="uses")),
                (
                    "group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="invitations",
                        to="auth.group",
                        verbose_name="group",
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="made by",
                    ),
                ),
            ],
            options={
                "verbose_name": "invitation",
                "verbose_name_plural": "invitations",
                "db_table": "ai_invitations",
            },
        ),
        migrations.CreateModel(
            name="Recipient",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("webhook", models.CharField(blank=True, max_length=500, verbose_name="or call this address")),
                ("key", models.CharField(default=memory.models.fields.new_key, editable=False, max_length=20)),
                ("occasions", models.JSONField(default=memory.models.outbox.every_alert, verbose_name="when")),
                (
                    "project",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty means all projects, and groups' budgets too.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.project",
                        verbose_name="project",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="mail this member of staff",
                    ),
                ),
            ],
            options={
                "verbose_name": "alert",
                "verbose_name_plural": "alerts",
                "db_table": "ai_recipients",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(default=memory.models.fields.new_key, max_length=20)),
                (
                    "occasion",
                    models.CharField(
                        choices=[
                            ("flag", "Screening has flagged or blocked something"),
                            ("report", "A user has reported a reply"),
                            ("screening-down", "Screening is failing"),
                            ("budget", "A group's or a project's budget is nearly spent"),
                            ("trial", "This is a trial alert"),
                            ("welcome", "Choose your password"),
                        ],
                        max_length=20,
                    ),
                ),
                ("project", models.CharField(blank=True, max_length=64)),
                ("path", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("due_at", models.FloatField(db_index=True, default=0)),
                ("fault", models.CharField(blank=True, max_length=100)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "recipient",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="memory.recipient",
                    ),
                ),
            ],
            options={
                "db_table": "ai_outbox",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        help_text="Staff see it in reports. Users never do.", max_length=100, verbose_name="name"
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "judge",
                    models.CharField(
                        choices=[
                            ("phrases", "Phrases"),
                            ("classifier", "A model, with your own policy"),
                            ("moderation", "OpenAI's moderation route"),
                        ],
                        default="phrases",
                        max_length=10,
                        verbose_name="judged by",
                    ),
                ),
                (
                    "phrases",
                    models.TextField(
                        blank=True,
                        help_text="One to a line. Case, accents, punctuation and word endings are ignored, as in search. A star ends a word that may go on.",
                        max_length=200000,
                        verbose_name="phrases",
                    ),
                ),
                (
                    "model",
                    models.CharField(
                        blank=True,
                        help_text="A provider and its model, with a slash between them.",
                        max_length=265,
                        verbose_name="model",
                    ),
                ),
                (
                    "policy",
                    models.TextField(
                        blank=True,
                        help_text="Say in plain words what the model should look for.",
                        max_length=20000,
                        verbose_name="policy",
                    ),
                ),
                ("categories", models.JSONField(blank=True, default=list, verbose_name="categories")),
                (
                    "action",
                    models.CharField(
                        choices=[
                            ("flag", "Flag: let it pass, and report it to staff"),
                            ("block", "Block: stop it, and report it to staff"),
                        ],
                        default="flag",
                        max_length=5,
                        verbose_name="on a match",
                    ),
                ),
                (
                    "on_messages",
                    models.BooleanField(default=True, verbose_name="screen users' messages and attachments"),
                ),
                (
                    "on_replies",
                    models.BooleanField(
                        default=True,
                        help_text="If the rule blocks, each reply is shown only once it is whole and has passed.",
                        verbose_name="screen replies",
                    ),
                ),
                (
                    "notice",
                    models.TextField(
                        blank=True,
                        help_text="Such as where to find help. It may be empty.",
                        max_length=2000,
                        verbose_name="tell the user",
                    ),
                ),
                ("failing_since", models.DateTimeField(editable=False, null=True)),
                ("fault", models.CharField(blank=True, editable=False, max_length=30)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rules",
                        to="memory.project",
                        verbose_name="project",
                    ),
                ),
            ],
            options={
                "verbose_name": "screening rule",
                "verbose_name_plural": "screening rules",
                "db_table": "ai_rules",
            },
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("earlier", models.JSONField(default=list)),
                ("is_awaited", models.BooleanField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("due_at", models.FloatField(default=0)),
                ("claimed_until", models.FloatField(default=0)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING, related_name="checks", to="memory.message"
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="checks", to="memory.rule"
                    ),
                ),
            ],
            options={
                "db_table": "ai_checks",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="report",
            name="rule",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="memory.rule",
                verbose_name="screening rule",
            ),
        ),
        migrations.AddIndex(
            model_name="report",
            index=models.Index(condition=models.Q(("resolved", False)), fields=["user"], name="reports_open"),
        ),
        migrations.AddField(
            model_name="welcome",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="welcomes", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddConstraint(
            model_name="groupmonth",
            constraint=models.UniqueConstraint(fields=("group", "month"), name="one_total_a_group_and_month"),
        ),
        Relabel(
            state_operations=[
                migrations.AlterField(
                    model_name="agent",
                    name="cache_read_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="cache read price",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="cache_write_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="cache write price",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="context_tokens",
                    field=models.PositiveIntegerField(
                        blank=True,
                        help_text="How much the model can read, if Rawi does not know it. Longer attachments are refused.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="context tokens",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="description",
                    field=models.CharField(
                        blank=True,
                        help_text="Shown in the picker, and in a new chat.",
                        max_length=200,
                        verbose_name="description",
                    ),
                ),
                migrations.AlterField(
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
                        verbose_name="document tokens",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="enabled",
                    field=models.BooleanField(
                        default=True,
                        help_text="A disabled agent keeps its chats, but takes no messages.",
                        verbose_name="enabled",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="input_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="input price",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="max_output_tokens",
                    field=models.PositiveIntegerField(
                        blank=True,
                        help_text="The most that one model call may write.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000000),
                        ],
                        verbose_name="max output tokens",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="max_reply_cost",
                    field=models.FloatField(
                        blank=True,
                        help_text="A reply makes no further call once it has cost this many US dollars.",
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="max reply cost",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="max_reply_tokens",
                    field=models.PositiveIntegerField(
                        blank=True,
                        help_text="A reply makes no further call once it has read and written this many.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="max reply tokens",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="max_steps",
                    field=models.PositiveIntegerField(
                        default=12,
                        help_text="The most model calls in one reply.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(200),
                        ],
                        verbose_name="max steps",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="memory_max_tokens",
                    field=models.PositiveIntegerField(
                        default=32000,
                        help_text="The most tokens of earlier messages that are sent. The tighter limit wins.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100000000),
                        ],
                        verbose_name="memory max tokens",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="memory_summary",
                    field=models.BooleanField(
                        default=True,
                        help_text="Carry a summary of what left the window.",
                        verbose_name="memory summary",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="memory_window",
                    field=models.PositiveIntegerField(
                        default=20,
                        help_text="The most earlier messages that are sent.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                        verbose_name="memory window",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="model",
                    field=models.CharField(
                        blank=True,
                        help_text="Empty uses the provider's default model.",
                        max_length=200,
                        verbose_name="model",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="model_choice",
                    field=models.BooleanField(
                        db_default=False,
                        default=False,
                        help_text="Let users pick another of the models on offer.",
                        verbose_name="model choice",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="name",
                    field=models.CharField(max_length=100, verbose_name="name"),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="output_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="output price",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="project",
                    field=models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="agents",
                        to="memory.project",
                        verbose_name="project",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="provider",
                    field=models.CharField(max_length=64, verbose_name="provider"),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="reasoning_effort",
                    field=models.CharField(
                        blank=True,
                        choices=[
                            ("none", "none"),
                            ("minimal", "minimal"),
                            ("low", "low"),
                            ("medium", "medium"),
                            ("high", "high"),
                            ("xhigh", "xhigh"),
                            ("max", "max"),
                        ],
                        help_text="Empty leaves it to the model.",
                        max_length=10,
                        verbose_name="reasoning effort",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="sees_images",
                    field=models.BooleanField(
                        blank=True,
                        help_text="Unknown goes by what is known of the model.",
                        null=True,
                        verbose_name="sees images",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="slug",
                    field=models.SlugField(
                        help_text="Its name in addresses and in the API.",
                        max_length=64,
                        unique=True,
                        verbose_name="slug",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="suggestions",
                    field=models.TextField(
                        blank=True,
                        db_default="",
                        default="",
                        help_text="Ways to begin, which a new chat offers. One to a line.",
                        verbose_name="suggestions",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="system_prompt",
                    field=models.TextField(
                        blank=True,
                        help_text="Leave out dates and names. Rawi adds the time, locale and tier to each message.",
                        max_length=500000,
                        verbose_name="system prompt",
                    ),
                ),
                migrations.AlterField(
                    model_name="agent",
                    name="user_instructions",
                    field=models.BooleanField(
                        db_default=True,
                        default=True,
                        help_text="Send it the standing instructions that a user has in Settings.",
                        verbose_name="user instructions",
                    ),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="created_at",
                    field=models.DateTimeField(default=django.utils.timezone.now, verbose_name="created at"),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="ending",
                    field=models.CharField(max_length=4, verbose_name="ending"),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="expires_at",
                    field=models.DateTimeField(null=True, verbose_name="expires at"),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="for_end_users",
                    field=models.BooleanField(default=False, verbose_name="for end users"),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="last_used_at",
                    field=models.DateTimeField(null=True, verbose_name="last used at"),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="name",
                    field=models.CharField(max_length=100, verbose_name="name"),
                ),
                migrations.AlterField(
                    model_name="apikey",
                    name="user",
                    field=models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="api_keys",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
                migrations.AlterField(
                    model_name="auditentry",
                    name="action",
                    field=models.CharField(max_length=40, verbose_name="action"),
                ),
                migrations.AlterField(
                    model_name="auditentry",
                    name="actor",
                    field=models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="actor",
                    ),
                ),
                migrations.AlterField(
                    model_name="auditentry",
                    name="at",
                    field=models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name="at"),
                ),
                migrations.AlterField(
                    model_name="auditentry",
                    name="detail",
                    field=models.CharField(blank=True, max_length=500, verbose_name="detail"),
                ),
                migrations.AlterField(
                    model_name="auditentry",
                    name="target",
                    field=models.CharField(blank=True, max_length=100, verbose_name="target"),
                ),
                migrations.AlterField(
                    model_name="chat",
                    name="agent",
                    field=models.ForeignKey(
                        db_column="endpoint_id",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="chats",
                        to="memory.agent",
                        verbose_name="agent",
                    ),
                ),
                migrations.AlterField(
                    model_name="chat",
                    name="locked",
                    field=models.BooleanField(default=False, verbose_name="locked"),
                ),
                migrations.AlterField(
                    model_name="chat",
                    name="title",
                    field=models.CharField(blank=True, max_length=200, verbose_name="title"),
                ),
                migrations.AlterField(
                    model_name="chat",
                    name="updated_at",
                    field=models.DateTimeField(default=django.utils.timezone.now, verbose_name="updated at"),
                ),
                migrations.AlterField(
                    model_name="chat",
                    name="user",
                    field=models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chats",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
                migrations.AlterField(
                    model_name="embedding",
                    name="price",
                    field=models.FloatField(
                        blank=True,
                        help_text="In US dollars a million tokens. Empty uses the price list.",
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="price",
                    ),
                ),
                migrations.AlterField(
                    model_name="features",
                    name="dictation_model",
                    field=models.CharField(
                        blank=True,
                        help_text="A provider and its model, as in openai/whisper-1. Empty is off.",
                        max_length=265,
                        verbose_name="dictation model",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="cache_read_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="cache read price",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="cache_write_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="cache write price",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="context_tokens",
                    field=models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="context tokens",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="groups",
                    field=models.ManyToManyField(
                        blank=True,
                        help_text="Keep it to these, and to staff. None means everyone.",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="input_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="input price",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="model",
                    field=models.CharField(max_length=200, verbose_name="model"),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="name",
                    field=models.CharField(
                        blank=True,
                        help_text="What users see. Empty shows the model's own.",
                        max_length=100,
                        verbose_name="name",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="offered",
                    field=models.BooleanField(
                        default=False, help_text="Users may pick it, with agents that let them.", verbose_name="offered"
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="output_price",
                    field=models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="output price",
                    ),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="provider",
                    field=models.CharField(max_length=64, verbose_name="provider"),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="sees_images",
                    field=models.BooleanField(blank=True, null=True, verbose_name="sees images"),
                ),
                migrations.AlterField(
                    model_name="knownmodel",
                    name="takes_tools",
                    field=models.BooleanField(blank=True, null=True, verbose_name="takes tools"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="agent",
                    field=models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="calls",
                        to="memory.agent",
                        verbose_name="agent",
                    ),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="cache_read_tokens",
                    field=models.PositiveIntegerField(null=True, verbose_name="cache read tokens"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="day",
                    field=models.DateField(default=memory.models.ledger.utc_today, verbose_name="day"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="input_tokens",
                    field=models.PositiveIntegerField(default=0, verbose_name="input tokens"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="outcome",
                    field=models.CharField(default="unfinished", max_length=12, verbose_name="outcome"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="output_tokens",
                    field=models.PositiveIntegerField(default=0, verbose_name="output tokens"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="purpose",
                    field=models.CharField(max_length=10, verbose_name="purpose"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="started_at",
                    field=models.DateTimeField(default=django.utils.timezone.now, verbose_name="started at"),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="user",
                    field=models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="calls",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
                migrations.AlterField(
                    model_name="modelcall",
                    name="verdict",
                    field=models.CharField(blank=True, max_length=20, verbose_name="verdict"),
                ),
                migrations.AlterField(
                    model_name="project",
                    name="groups",
                    field=models.ManyToManyField(
                        blank=True,
                        help_text="Who may use its agents, besides staff. The default project admits everyone.",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                migrations.AlterField(
                    model_name="project",
                    name="monthly_cost_limit",
                    field=models.FloatField(
                        blank=True,
                        help_text="In US dollars, for all users together. Empty means no limit.",
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="monthly cost limit",
                    ),
                ),
                migrations.AlterField(
                    model_name="project",
                    name="name",
                    field=models.CharField(max_length=100, verbose_name="name"),
                ),
                migrations.AlterField(
                    model_name="project",
                    name="retention_days",
                    field=models.PositiveIntegerField(
                        blank=True,
                        help_text="Delete chats this many days after their last message. Empty keeps them.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="retention days",
                    ),
                ),
                migrations.AlterField(
                    model_name="project",
                    name="slug",
                    field=models.SlugField(max_length=64, unique=True, verbose_name="slug"),
                ),
                migrations.AlterField(
                    model_name="report",
                    name="created_at",
                    field=models.DateTimeField(default=django.utils.timezone.now, verbose_name="created at"),
                ),
                migrations.AlterField(
                    model_name="report",
                    name="resolved",
                    field=models.BooleanField(default=False, verbose_name="resolved"),
                ),
                migrations.AlterField(
                    model_name="savedprompt",
                    name="name",
                    field=models.CharField(
                        help_text="People find it by typing / and a part of this.", max_length=60, verbose_name="name"
                    ),
                ),
                migrations.AlterField(
                    model_name="savedprompt",
                    name="text",
                    field=models.TextField(max_length=20000, verbose_name="text"),
                ),
                migrations.AlterField(
                    model_name="storedprovider",
                    name="kind",
                    field=models.CharField(
                        choices=[("anthropic", "Anthropic"), ("openai", "Openai"), ("compatible", "Compatible")],
                        max_length=12,
                        verbose_name="kind",
                    ),
                ),
                migrations.AlterField(
                    model_name="storedprovider",
                    name="name",
                    field=models.CharField(
                        max_length=40,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[a-z0-9][a-z0-9_-]*\\Z", "Use small letters, digits, - and _ only."
                            )
                        ],
                        verbose_name="name",
                    ),
                ),
                migrations.AlterField(
                    model_name="user",
                    name="awaiting_approval",
                    field=models.BooleanField(default=False, verbose_name="awaiting approval"),
                ),
                migrations.AlterField(
                    model_name="user",
                    name="daily_token_limit",
                    field=models.PositiveBigIntegerField(
                        blank=True,
                        help_text="Input, cached or not, plus output. Empty goes by their groups, or else the site.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000000000),
                        ],
                        verbose_name="daily token limit",
                    ),
                ),
                migrations.AlterField(
                    model_name="user",
                    name="monthly_cost_limit",
                    field=models.FloatField(
                        blank=True,
                        help_text="In US dollars. Empty goes by their groups, or else the site.",
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                        verbose_name="monthly cost limit",
                    ),
                ),
                migrations.AlterField(
                    model_name="user",
                    name="owner",
                    field=models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="end_users",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="owner",
                    ),
                ),
                migrations.AlterField(
                    model_name="user",
                    name="tier",
                    field=models.CharField(
                        default="standard",
                        help_text="A label that agents see with each message.",
                        max_length=40,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[\\w .+-]+\\Z", "Use letters, digits, spaces and . + - _ only."
                            )
                        ],
                        verbose_name="tier",
                    ),
                ),
            ]
        ),
    ]
