"""Gives each report its user and project, by which it is found once its message is gone."""

from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery


def fill_in(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    message = apps.get_model("memory", "Message").objects.using(database).filter(pk=OuterRef("message"))
    apps.get_model("memory", "Report").objects.using(database).update(
        user=Subquery(message.values("user")), project=Subquery(message.values("chat__agent__project"))
    )


class Migration(migrations.Migration):
    dependencies = [("memory", "0017_schools_and_screening")]
    operations = [migrations.RunPython(fill_in, migrations.RunPython.noop)]
