from typing import Any

from django.db import migrations
from django.db.models import F


def forget_replaced_addresses(apps: Any, schema_editor: Any) -> None:
    """Remove allauth's copies for each user whose address staff have replaced: its primary one is then another."""
    addresses = apps.get_model("account", "EmailAddress").objects.using(schema_editor.connection.alias)
    others = addresses.exclude(email__iexact=F("user__email"))
    others.filter(user__in=list(others.filter(primary=True).values_list("user", flat=True))).delete()


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0003_reports_sessions_and_branches"),
        ("account", "0009_emailaddress_unique_primary_email"),
    ]
    operations = [migrations.RunPython(forget_replaced_addresses, migrations.RunPython.noop)]
