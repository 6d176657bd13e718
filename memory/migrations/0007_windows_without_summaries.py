from django.db import migrations

COLUMNS = (
    "summary",
    "summary_start",
    "summary_end",
    "next_summary",
    "next_start",
    "next_end",
    "previous_summary",
    "previous_start",
    "previous_end",
    "claimed_until",
    "revision",
)


class Migration(migrations.Migration):
    dependencies = [("memory", "0006_summaries_as_rows")]
    operations = [migrations.RemoveField(model_name="window", name=name) for name in COLUMNS]
