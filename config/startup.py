"""Gets an installation ready, or stops with one line that says what to change."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock, Timeout

from chat import providers
from chat.agents import ready_made
from chat.providers import embedders
from chat.providers import registry as provider_registry
from chat.tools import mcp, registry
from config.environment import refuse
from memory import triggers

MIGRATION_LOCK = 0x72617769  # "rawi" in ASCII


def check_settings() -> None:
    try:
        providers.configured()
        mcp.servers()
    except ValueError as error:
        refuse(str(error))
    if settings.RAWI_TOOL_MODULES:
        try:
            registry.load_modules()
        except Exception as error:
            refuse(f"a module in RAWI_TOOL_MODULES cannot be loaded ({type(error).__name__}: {error}).")


def check_embedding_model() -> None:
    """It may name a stored provider, so this comes after `prepare_database`."""
    if settings.RAWI_EMBEDDING_MODEL:
        try:
            embedders.check(settings.RAWI_EMBEDDING_MODEL)
        except ValueError as error:
            refuse(f"RAWI_EMBEDDING_MODEL {error}")


def claim_sqlite() -> FileLock:
    """Become the only server on this SQLite database. The kernel releases the lock however the process ends."""
    lock = FileLock(settings.RAWI_DATA_DIR / "server.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        refuse(
            f"another server is using the SQLite database in {settings.RAWI_DATA_DIR}. "
            "Stop it, or set DATABASE_URL and REDIS_URL to run several."
        )
    return lock


def prepare_database(with_agents: bool = True) -> None:
    """Migrate if need be, one process at a time."""
    try:
        with _one_at_a_time():
            executor = MigrationExecutor(connection)
            unknown = set(executor.loader.applied_migrations) - set(executor.loader.disk_migrations)
            if any(app == "memory" for app, _name in unknown):
                refuse("this database was written by a newer Rawi. Upgrade, or restore a backup.")
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, skip_checks=True)
            else:
                triggers.create()
            if with_agents:
                provider_registry.refresh()
                ready_made.ensure()
    except DatabaseError as error:
        setting = "RAWI_DATA_DIR" if connection.vendor == "sqlite" else "DATABASE_URL"
        one_line = " ".join(str(error).split())[:200]
        refuse(f"the database cannot be used ({one_line}). Check {setting}.")


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.RAWI_DATA_DIR / "migrate.lock"):
            (settings.RAWI_DATA_DIR / "rawi.sqlite3").touch(mode=0o600)
            yield
        return
    import psycopg

    # A direct connection fails at once and says why, where the pool would only time out.
    with connection.wrap_database_errors, psycopg.connect(**connection.get_connection_params()) as direct:
        direct.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        yield
