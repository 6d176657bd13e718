import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memory", "0009_attachments_as_documents")]
    operations = [
        migrations.RemoveField(model_name="attachment", name="text"),
        migrations.AlterField(
            model_name="attachment",
            name="message",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="attachments",
                to="memory.message",
            ),
        ),
    ]
