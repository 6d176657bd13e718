"""`uv run python -m tests.benchmarks [NAME ...]`, on an idle machine. docs/performance.md says what each measures."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from tests.benchmarks import (
    bill,
    compatible,
    crowds,
    documents,
    engine,
    importing,
    ledger,
    meaning,
    noting,
    pauses,
    people,
    recall,
    scale,
    soak,
    start,
    streams,
    year,
)
from tests.support.processes import Postgres, Redis, Simulator
from tests.support.server import FROM_SCRATCH, Server

BENCHMARKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        start,
        streams,
        crowds,
        compatible,
        bill,
        pauses,
        year,
        documents,
        scale,
        ledger,
        people,
        meaning,
        recall,
        importing,
        soak,
        engine,
        noting,
    )
}


class Bench:
    """What a benchmark is given: the options, the simulator, and servers that are stopped after it."""

    def __init__(self, options, folder):
        self.options, self.folder, self.servers, self.simulator = options, folder, [], Simulator()
        self.postgres, self.redis = (Postgres(), Redis()) if options.postgresql else (None, None)

    def server(self, hosted=True, **settings):
        if self.postgres:
            settings |= {"DATABASE_URL": self.postgres.new_database(), "REDIS_URL": self.redis.url}
        self.servers.append(
            Server(self.folder / str(len(self.servers)), self.simulator if hosted else None, FROM_SCRATCH, **settings)
        )
        return self.servers[-1]

    def close(self):
        for server in self.servers:
            server.kill()
        self.simulator.stop()
        if self.postgres:
            self.postgres.remove()
            self.redis.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--postgresql", action="store_true", help="on PostgreSQL and Redis")
    parser.add_argument("--messages", type=int, nargs="+", default=[100_000, 1_000_000], help="for scale")
    parser.add_argument("--calls", type=int, nargs="+", default=[500_000, 5_000_000], help="for ledger")
    parser.add_argument("--parts", nargs="+", help="for crowds: the names of some of its functions")
    parser.add_argument("--locomo", type=Path, help="for recall: LoCoMo's JSON")
    parser.add_argument("--embedding", default="", help="for recall: a value of RAWI_EMBEDDING_MODEL")
    parser.add_argument(
        "--mt-bench", type=Path, help="for bill: the folder with MT-Bench's questions and GPT-4's answers"
    )
    parser.add_argument("--provider", default="anthropic", choices=["anthropic", "openai"], help="for pauses")
    parser.add_argument("--seed", type=int, default=1, help="for pauses")
    parser.add_argument("--model", default="1.7B", help="for engine and noting: a value of RAWI_LOCAL_MODEL")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in options.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="rawi-bench-") as folder:
            bench = Bench(options, Path(folder))
            try:
                for line in BENCHMARKS[name].run(bench):
                    print(f"{name}: {line}", flush=True)
            finally:
                bench.close()


if __name__ == "__main__":
    main()
