"""With RAWI_TEST_DATABASE=postgresql, every server here runs on PostgreSQL and Redis."""

import gc
import os
import shutil
from contextlib import closing
from functools import partial

import pytest

from memory.models import Features, Site
from tests.support import ON_POSTGRES
from tests.support.client import MODELS, NOTE_TOOLS
from tests.support.processes import Postgres, Redis, Simulator
from tests.support.server import Server
from tests.support.website import Website

MAX_WORKERS = 12


def pytest_xdist_auto_num_workers():
    """Use more workers than cores, since tests spend much of their time waiting for a reply."""
    return min(MAX_WORKERS, (os.cpu_count() or 1) + 1)


def pytest_collection_finish():
    gc.freeze()  # so that no later collection scans all that has been imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def no_stored_providers(monkeypatch):
    """A test's rows are rolled back, and this process's copy of them must go too."""
    for name, nothing in (("stored", {}), ("registry.known", {}), ("registry._stamp", None)):
        monkeypatch.setattr(f"chat.providers.{name}", nothing)
    monkeypatch.setattr("chat.providers.features.stored", Features())
    monkeypatch.setattr("chat.site.stored", Site())


@pytest.fixture(scope="session")
def running_simulator():
    simulator = Simulator()
    yield simulator
    simulator.stop()


@pytest.fixture
def simulator(running_simulator):
    """The calls of this test alone. A request that a provider would refuse fails the test, unless it says so."""
    running_simulator.reset()
    running_simulator.refusals_expected = False
    yield running_simulator
    refused = [call["error"] for call in running_simulator.calls(bodies=False) if call["status"] == 400]
    assert running_simulator.refusals_expected or refused == []


@pytest.fixture(scope="session")
def postgres():
    running = Postgres()
    yield running
    running.remove()


@pytest.fixture(scope="session")
def redis():
    running = Redis()
    yield running
    running.stop()


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    """An empty database to copy, since migrating one takes seconds."""
    server = Server(tmp_path_factory.mktemp("template"))
    assert server.manage("migrate").returncode == 0
    with closing(server.connect()) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return server.data / "rawi.sqlite3"


@pytest.fixture(scope="session")
def new_postgres_database(postgres, tmp_path_factory):
    """Makes an empty database that is already migrated, and returns its address."""
    url = postgres.new_database()
    assert Server(tmp_path_factory.mktemp("template"), DATABASE_URL=url).manage("migrate").returncode == 0
    return partial(postgres.new_database, template=url.rpartition("/")[2])


def migrated_server(request, folder, simulator, **settings):
    """Make a server on this run's kind of database, unless the settings name one. An empty name means SQLite."""
    if ON_POSTGRES and "DATABASE_URL" not in settings:
        settings["DATABASE_URL"] = request.getfixturevalue("new_postgres_database")()
        settings["REDIS_URL"] = request.getfixturevalue("redis").url
    server = Server(folder, simulator, **settings)
    if not settings.get("DATABASE_URL") and not server.data.exists():
        server.data.mkdir()
        shutil.copy(request.getfixturevalue("migrated_sqlite"), server.data)
    return server


@pytest.fixture(scope="session")
def server(request, running_simulator, tmp_path_factory):
    settings = {"RAWI_TOOL_MODULES": "tests.support.tools", "RAWI_CORS_ORIGINS": "https://app.example"}
    shared = migrated_server(request, tmp_path_factory.mktemp("rawi"), running_simulator, **settings).start()
    yield shared
    shared.kill()
    fail_on_new_errors(shared)


@pytest.fixture(scope="session")
def timed_server(request, running_simulator, tmp_path_factory):
    """A shared server whose clock tests can move. Nothing in it may be left running."""
    folder = tmp_path_factory.mktemp("timed")
    settings = {"RAWI_TEST_CLOCK": running_simulator.url}
    shared = migrated_server(request, folder, running_simulator, **settings).start()
    yield shared
    shared.kill()


@pytest.fixture(scope="session")
def running_website():
    with Website() as running:
        yield running


@pytest.fixture
def website(running_website):
    running_website.reset()
    return running_website


@pytest.fixture(scope="session")
def full_server(request, running_simulator, running_website, tmp_path_factory):
    """A shared server with titles, public shares, and a search service, whose site it may also read."""
    settings = {"RAWI_TITLES": "on", "RAWI_PUBLIC_SHARES": "1", "RAWI_SEARXNG_URL": running_website.url}
    settings["RAWI_PRIVATE_HOSTS"] = running_website.host
    shared = migrated_server(request, tmp_path_factory.mktemp("full"), running_simulator, **settings).start()
    yield shared
    shared.kill()


@pytest.fixture(scope="session")
def full_staff(full_server):
    return full_server.administrator()


@pytest.fixture(scope="session")
def timed_staff(timed_server):
    return timed_server.administrator()


@pytest.fixture(autouse=True)
def quiet_server(request):
    """An error in the shared server's log fails the test that it came during."""
    shared = request.getfixturevalue("server") if "server" in request.fixturenames else None
    yield
    if shared:
        # Replies that it left running would load the server for the rest of the run.
        shared.sql("UPDATE ai_messages SET status = 'stopped' WHERE status = 'streaming'")
        # Summaries that it left to be made would count among the next test's calls.
        shared.sql("UPDATE ai_windows SET may_lack_summary = false WHERE may_lack_summary")
        for table in ("ai_warm_chats", "ai_warm_prefixes", "ai_checks"):  # and so would keep-alives and screening
            shared.sql(f"DELETE FROM {table}")
        # The ready-made agents must not learn from one test how people pause in the next.
        shared.sql("UPDATE ai_model_calls SET earlier_turns = NULL WHERE earlier_turns IS NOT NULL")
        fail_on_new_errors(shared)


def fail_on_new_errors(server):
    if errors := server.new_errors():
        pytest.fail("the server logged:\n" + "\n".join(errors[:3]), pytrace=False)


@pytest.fixture
def own_server(request, simulator, tmp_path):
    """Makes a server that is not started yet, for a test that needs other settings or will break it."""
    made = []

    def make(hosted=True, folder="rawi", **settings):
        made.append(migrated_server(request, tmp_path / folder, simulator if hosted else None, **settings))
        return made[-1]

    yield make
    for each in made:
        each.kill()


@pytest.fixture(scope="session")
def staff(server):
    return server.administrator()


@pytest.fixture
def user(staff, simulator):
    return staff.new_user()


@pytest.fixture(params=MODELS)
def provider(request):
    return request.param


@pytest.fixture
def agent(staff):
    return staff.new_agent()


@pytest.fixture
def linked(staff):
    return staff.new_agent(memory_mode="linked", tools=NOTE_TOOLS)
