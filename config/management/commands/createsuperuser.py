from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from config import startup


class Command(createsuperuser.Command):
    """Django's own, which here also works before the first `serve`."""

    requires_migrations_checks = False
    requires_system_checks: list[str] = []

    def handle(self, *args: Any, **options: Any) -> None:
        startup.prepare_database(with_agents=False)
        super().handle(*args, **options)
