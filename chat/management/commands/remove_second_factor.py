from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat.accounts import second_factor
from memory.models import User


class Command(BaseCommand):
    help = "Remove the second factor of someone who has lost their phone and their recovery codes."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        user = User.objects.filter(username=username).first()
        if user is None:
            raise CommandError(f"There is no user named {username}.")
        self.stdout.write("Removed." if second_factor.remove(None, user) else "They have none.")
