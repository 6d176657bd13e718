import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0002_search_index_and_cache"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="left_at",
            field=models.FloatField(null=True),
        ),
        migrations.AddField(
            model_name="user",
            name="session_salt",
            field=models.CharField(db_default="", default="", editable=False, max_length=20),
        ),
        migrations.AlterField(
            model_name="report",
            name="message",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="reports", to="memory.message"
            ),
        ),
    ]
