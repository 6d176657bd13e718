"""Time from the command to /healthz, and idle memory with one hosted provider."""

import time
from statistics import median

from tests.benchmarks.measuring import mebibytes


def run(bench):
    server, seconds = (
        bench.server(hosted=False, ANTHROPIC_API_KEY="simulated", ANTHROPIC_BASE_URL=bench.simulator.url),
        [],
    )
    for _ in range(6):
        server.kill()
        began = time.monotonic()
        server.start()
        seconds.append(time.monotonic() - began)
    server.administrator().say("anthropic", "c", "hello")
    time.sleep(3)
    yield f"first start {seconds[0]:.1f} s, later ones {median(seconds[1:]):.1f} s; idle after a reply {mebibytes(server.process.pid):.0f} MiB"
