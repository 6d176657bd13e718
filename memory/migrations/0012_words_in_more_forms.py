"""Has the server index everything again in the background. Until then, it is found as it was before."""

from typing import Any

from django.db import migrations


def plan(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    for name, model in (("words", "Message"), ("titles", "Chat")):
        newest = apps.get_model("memory", model).objects.using(database).order_by("-id").values_list("id", flat=True)
        for last_id in newest[:1]:
            backlogs = apps.get_model("memory", "Backlog").objects.using(database)
            backlogs.update_or_create(name=name, defaults={"below": last_id + 1})
    apps.get_model("memory", "Document").objects.using(database).update(is_indexed=False)


class Migration(migrations.Migration):
    dependencies = [("memory", "0011_search_by_meaning")]
    operations = [migrations.RunPython(plan, migrations.RunPython.noop)]
