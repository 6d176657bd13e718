from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand

from chat import housekeeping
from chat.conversations import deleting


class Command(BaseCommand):
    help = "Delete chats that are past their project's retention, as the server does every ten minutes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="count them, and delete nothing")

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        overdue = list(housekeeping.overdue())
        for project, old in overdue:
            outcome = f"would delete {old.count()}" if dry_run else f"deleted {deleting.delete_chats(old)}"
            self.stdout.write(f"{project.slug}: {outcome} chats older than {project.retention_days} days")
        if not overdue:
            self.stdout.write("No project has a retention period.")
