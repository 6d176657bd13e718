from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from chat import limits, site
from chat.errors import Refusal
from chat.outbox import sending
from chat.people import importing
from chat.people.importing import Result
from chat.people.planning import Options
from chat.providers import registry
from memory.models import Delivery, Occasion


class Command(BaseCommand):
    help = "Add and update people from CSV or a spreadsheet. The server may be running."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="say what would happen, and store nothing")
        parser.add_argument("--create-groups", action="store_true", help="or else a row with an unknown group fails")
        parser.add_argument(
            "--replace-groups", action="store_true", help="take people out of groups that it leaves out"
        )
        parser.add_argument("--no-mail", action="store_true", help="print every link, and mail none")

    def handle(self, *args: Any, file: Path, dry_run: bool, no_mail: bool, **given: Any) -> None:
        registry.refresh()  # for the site's name
        options = Options(given["create_groups"], given["replace_groups"])
        try:
            with file.open("rb") as opened:
                data = opened.read(limits.LIST_BYTES + 1)
            if dry_run:
                result = importing.preview(None, data, file.name, options)
            else:
                result = importing.carry_out(None, data, file.name, options, by_mail=not no_mail)
        except OSError as error:
            raise CommandError(f"{file} cannot be read ({error.strerror}).") from None
        except Refusal as refusal:
            raise CommandError(str(refusal)) from None
        self._report(result, dry_run)
        if result.mailed:
            sending.send_due()
            if failing := Delivery.objects.filter(occasion=Occasion.WELCOME, attempts__gt=0).count():
                self.stderr.write(f"mails that could not be sent, which the server will try again: {failing}")

    def _report(self, result: Result, is_dry_run: bool) -> None:
        plan = result.plan
        for failure in plan.failures:
            sheet = f"{failure.row.sheet!r}, " if failure.row.sheet else ""
            self.stderr.write(f"{sheet}row {failure.row.number}: {_printable(failure.cause)}")
        if plan.ignored:
            self.stderr.write(f"ignored: {', '.join(map(repr, plan.ignored))}")
        if plan.new_groups:
            self.stdout.write(f"new groups: {', '.join(map(repr, plan.new_groups))}")
        for slip in result.slips:
            self.stdout.write(f"{slip.user.username}\t{site.address()}{slip.path}")
        counts = f"created {len(plan.created)}, updated {len(plan.updated)}, failed {len(plan.failures)}"
        self.stdout.write(f"dry run, so nothing is stored: {counts}" if is_dry_run else counts)


def _printable(text: str) -> str:
    """A cause quotes the file, which must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
