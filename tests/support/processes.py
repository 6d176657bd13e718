"""Real programs on loopback: the provider simulator, PostgreSQL and Redis."""

import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
import requests

ROOT = Path(__file__).parents[2]

PORTS = range(12_000, 32_000)  # below those that the system gives to outgoing connections
PORTS_FOR_EACH_PROCESS = 200


def _own_ports():
    """Claim a block of ports by holding its first, so that no parallel worker or second run picks the same ones."""
    for first in PORTS[::PORTS_FOR_EACH_PROCESS]:
        with suppress(OSError), socket.create_server(("127.0.0.1", first)):
            yield from itertools.cycle(range(first + 1, first + PORTS_FOR_EACH_PROCESS))


_next_ports = _own_ports()


def free_port():
    for port in itertools.islice(_next_ports, PORTS_FOR_EACH_PROCESS):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def until(test, what, seconds=20):
    """Ask until `test` gives something true, less and less often, since asking loads the server too."""
    deadline = time.monotonic() + seconds
    pause = 0.02
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError, ConnectionError):
            if value := test():
                return value
        time.sleep(pause)
        pause = min(0.25, pause * 1.4)
    raise AssertionError(f"waited {seconds} s for {what}")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(*names, folders=()):
    """The path of a program that tests need. Without it they skip, which CI does not allow."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, folders)])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


class Simulator:
    def __init__(self):
        port = free_port()
        self.url, self.since = f"http://127.0.0.1:{port}", 0
        self.embeddings_since = 0
        self.process = subprocess.Popen([sys.executable, "-m", "simulator", str(port)], cwd=ROOT / "tests")
        until(lambda: listening(port), "the simulator")

    def reset(self):
        self.since += len(self.calls(bodies=False))
        self.embeddings_since += len(self.embeddings())
        self.control("rules")

    def embeddings(self):
        return requests.get(f"{self.url}/control/embeddings", {"since": self.embeddings_since}).json()

    def embedded(self):
        """Every text that has been sent to be embedded, in order."""
        return [text for call in self.embeddings() for text in call["input"]]

    def calls(self, bodies=True, skip=0):
        query = {"since": self.since + skip, "bodies": 1 if bodies else None}
        return requests.get(f"{self.url}/control/calls", query).json()

    def replies(self, skip=0):
        """The calls that are no side calls. `skip` counts calls of all kinds."""
        side_calls = ("summary", "warming", "title", "screening")
        return [call for call in self.calls(skip=skip) if not any(map(call.get, side_calls))]

    def screenings(self):
        return [call for call in self.calls() if call.get("screening")]

    def summaries(self):
        return [call for call in self.calls() if call.get("summary")]

    def titles(self):
        return [call for call in self.calls() if call.get("title")]

    def warmings(self):
        """Keep-alives, and requests that are read ahead."""
        return [call for call in self.calls() if call.get("warming")]

    def control(self, name, /, **body):
        requests.post(f"{self.url}/control/{name}", json=body).raise_for_status()

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.bin = Path(program("initdb", folders=installed)).parent
        self.folder, self.port, self.databases = Path(tempfile.mkdtemp(prefix="rawi-postgres-")), free_port(), 0
        self.owner = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self._run("initdb", "-A", "trust", "-U", "rawi", "-E", "UTF8", "--locale", "C", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off -c autovacuum=off -c jit=off"
        self._run("pg_ctl", "start", "-w", "-o", options, "-l", str(self.folder / "log"))

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "fast")

    def remove(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")
        shutil.rmtree(self.folder)

    def url(self, name="postgres"):
        return f"postgresql://rawi@127.0.0.1:{self.port}/{name}"

    def new_database(self, template="template1"):
        self.databases += 1
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE rawi{self.databases} TEMPLATE {template}")
        return self.url(f"rawi{self.databases}")

    def _run(self, name, *words):
        command = [self.bin / name, "-D", self.folder / "data", *words]
        subprocess.run(command, user=self.owner, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Redis:
    def __init__(self):
        self.path, self.port = program("redis-server", "valkey-server"), free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        command = [self.path, "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        until(lambda: listening(self.port), "Redis")

    def stop(self):
        self.process.kill()
        self.process.wait()
