import django.core.validators
from django.db import migrations, models

import memory.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("memory", "0012_words_in_more_forms"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredProvider",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        max_length=40,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[a-z0-9][a-z0-9_-]*\\Z", "Use small letters, digits, - and _ only."
                            )
                        ],
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("anthropic", "Anthropic"), ("openai", "Openai"), ("compatible", "Compatible")],
                        max_length=12,
                    ),
                ),
                ("url", models.CharField(max_length=500, verbose_name="address")),
                ("sealed_key", models.TextField(blank=True, editable=False)),
                ("model", models.CharField(blank=True, max_length=200, verbose_name="default model")),
                ("changed_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "verbose_name": "provider",
                "db_table": "ai_providers",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="model_choice",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Let users pick another of the models on offer."
            ),
        ),
        migrations.AddField(
            model_name="chat",
            name="effort",
            field=models.CharField(blank=True, db_default="", default="", max_length=10),
        ),
        migrations.AddField(
            model_name="chat",
            name="model",
            field=models.CharField(blank=True, db_default="", default="", max_length=265),
        ),
        migrations.AddField(
            model_name="modelcall",
            name="chosen_model",
            field=models.CharField(max_length=265, null=True),
        ),
        migrations.AlterField(
            model_name="agent",
            name="sees_images",
            field=models.BooleanField(blank=True, help_text="Unknown goes by what is known of the model.", null=True),
        ),
        migrations.CreateModel(
            name="KnownModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.CharField(max_length=64)),
                ("model", models.CharField(max_length=200)),
                (
                    "name",
                    models.CharField(
                        blank=True, help_text="What users see. Empty shows the model's own.", max_length=100
                    ),
                ),
                (
                    "offered",
                    models.BooleanField(default=False, help_text="Users may pick it, with agents that let them."),
                ),
                ("is_for_groups", models.BooleanField(default=False, editable=False)),
                (
                    "context_tokens",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                    ),
                ),
                ("sees_images", models.BooleanField(blank=True, null=True)),
                ("takes_tools", models.BooleanField(blank=True, null=True)),
                ("efforts", models.JSONField(blank=True, null=True)),
                (
                    "input_price",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                    ),
                ),
                (
                    "output_price",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                    ),
                ),
                (
                    "cache_read_price",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                    ),
                ),
                (
                    "cache_write_price",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            memory.models.fields.validate_finite,
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000000000.0),
                        ],
                    ),
                ),
                ("listed", models.JSONField(default=dict, editable=False)),
                ("learnt", models.JSONField(default=dict, editable=False)),
                ("changed_at", models.DateTimeField(auto_now=True)),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True, help_text="Keep it to these, and to staff. None means everyone.", to="auth.group"
                    ),
                ),
            ],
            options={
                "verbose_name": "model",
                "db_table": "ai_models",
                "constraints": [models.UniqueConstraint(fields=("provider", "model"), name="one_row_a_model")],
            },
        ),
    ]
