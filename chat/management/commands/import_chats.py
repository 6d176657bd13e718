import gc
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat.errors import Refusal
from chat.transfer import importing
from memory.models import User


class Command(BaseCommand):
    help = "Import a chat export of any size for a user. The server may be running."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a zip or JSON export")
        parser.add_argument("--user", required=True, help="whose chats they become")
        parser.add_argument("--agent", required=True, help="the slug of an agent that keeps chats")
        parser.add_argument("--own-agents", action="store_true", help="return Rawi's chats to the agents that they had")

    def handle(self, *args: Any, file: Path, user: str, agent: str, own_agents: bool, **options: Any) -> None:
        owner = User.objects.filter(username=user).first()
        if owner is None:
            raise CommandError(f"There is no user named {user}.")
        gc.freeze()  # or most of Django would be walked again for every few chats
        gc.set_threshold(100_000)
        try:
            with file.open("rb") as opened:
                counts = importing.import_file(
                    owner, agent, opened, file.name, importing.COMMAND_UNPACKED_BYTES, self._show_progress, own_agents
                )
        except OSError as error:
            raise CommandError(f"{file} cannot be read ({error.strerror}).") from None
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
        for failure in counts.failures:
            self.stderr.write(f"{failure['chat']!r}: {failure['reason']}")
        for left_out in counts.left_out:
            self.stderr.write(f"left out {left_out['count']}: {left_out['reason']}")
        if counts.notes:
            self.stdout.write(f"notes added: {counts.notes}")
        self.stdout.write(f"imported {counts.imported}, skipped {counts.skipped}, failed {counts.failed}")

    def _show_progress(self, share: float) -> None:
        if self.stderr.isatty():
            self.stderr.write(f"{share:.0%}", style_func=str, ending="\r")
