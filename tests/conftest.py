"""With RAWI_TEST_DATABASE=postgresql, every server here runs on PostgreSQL and Redis."""

import os

import pytest

from tests.support.client import MODELS
from tests.support.processes import Postgres, Redis, Simulator
from tests.support.server import Server

ON_POSTGRES = os.environ.get("RAWI_TEST_DATABASE") == "postgresql"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report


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


def storage(request):
    if not ON_POSTGRES:
        return {}
    return {
        "DATABASE_URL": request.getfixturevalue("postgres").new_database(),
        "REDIS_URL": request.getfixturevalue("redis").url,
    }


@pytest.fixture(scope="session")
def server(request, running_simulator, tmp_path_factory):
    settings = {"RAWI_TOOL_MODULES": "tests.support.tools", "RAWI_CORS_ORIGINS": "https://app.example"}
    shared = Server(tmp_path_factory.mktemp("rawi"), running_simulator, **settings, **storage(request)).start()
    yield shared
    shared.kill()
    fail_on_new_errors(shared)


@pytest.fixture(autouse=True)
def quiet_server(request):
    """An error in the shared server's log fails the test that it came during."""
    shared = request.getfixturevalue("server") if "server" in request.fixturenames else None
    yield
    if shared:
        fail_on_new_errors(shared)


def fail_on_new_errors(server):
    if errors := server.new_errors():
        pytest.fail("the server logged:\n" + "\n".join(errors[:3]), pytrace=False)


@pytest.fixture
def own_server(request, simulator, tmp_path):
    """Makes a server that is not started yet, for a test that needs other settings or will break it."""
    made = []

    def make(hosted=True, folder="rawi", **settings):
        made.append(Server(tmp_path / folder, simulator if hosted else None, **storage(request) | settings))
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
