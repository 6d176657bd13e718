import gc
import socket
import sys
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from django.db import connection

from chat import housekeeping, site
from chat.accounts import setup
from chat.embedding import choice
from config import allocator, startup
from config.environment import refuse


class Command(BaseCommand):
    help = "Set up the data folder and database, and run Rawi."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        startup.check_settings()
        allocator.tune()
        _allow_all_open_files()
        listener = _bind(host, port)
        sqlite_lock = startup.claim_sqlite() if connection.vendor == "sqlite" else None  # held while the server runs
        startup.prepare_database()
        startup.check_embedding_model()
        choice.put_in_force()  # only here, since a command may run without the server's environment
        if sqlite_lock:
            housekeeping.interrupt_all()
        this_machine = "[::1]" if ":" in host else "127.0.0.1"
        site.local_address = f"http://{this_machine}:{listener.getsockname()[1]}"
        lines = _greeting(host)
        connection.close()

        # Late, because importing Daphne installs Twisted's reactor, which no other command should get.
        from config.asgi import application
        from config.server import Server

        gc.freeze()  # what is loaded by now stays, so collections need not walk it
        gc.set_threshold(20_000, 20, 20)  # a crowd's objects live for seconds, and would be walked again and again
        sys.setswitchinterval(0.001)  # SQLite lets go of the GIL at every row, and waits this long behind a busy thread
        Server(application, listener, ready=lambda: print(*lines, sep="\n", flush=True)).run()


def _allow_all_open_files() -> None:
    """Each socket is one, and the usual soft limit is 1,024."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit, and macOS refuses an endless one
        import resource

        _soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        refuse(f"cannot listen on {host}, port {port} ({reason}). Choose another with --port or --host.")
    listener.setblocking(False)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small frames wait 40 ms for an ACK
    return listener


def _greeting(host: str) -> list[str]:
    loopback = host in ("127.0.0.1", "localhost", "::1")
    address = site.address()
    lines = [f"Rawi is running at {address}, with its data in {settings.RAWI_DATA_DIR}"]
    if not loopback and not settings.RAWI_URL:
        lines.append("To reach it from another machine, set RAWI_URL to the address that people will type.")
    if token := setup.token():
        lines.append(f"Open this link to create the first administrator: {address}/setup/{token}")
    return lines
