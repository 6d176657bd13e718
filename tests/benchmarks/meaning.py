"""Search by meaning over one user's 20,000 messages, as other users' are added. The vectors are the simulator's."""

import random
import subprocess
import sys
import time
from functools import partial
from itertools import pairwise

from tests.benchmarks.measuring import median_ms, prose
from tests.support.client import Client
from tests.support.processes import ROOT, until

# Dimensions, the words of a reply, and how many users there are at each measurement. 240 words are four pieces.
CASES = ((384, 60, (1, 5)), (1536, 240, (1,)))


def run(bench):
    for dimensions, reply_words, users in CASES:
        server = bench.server(RAWI_EMBEDDING_MODEL=f"selfhosted/model-{dimensions}").start()
        for first, last in pairwise((0, *users)):
            seed = [sys.executable, "-m", "tests.benchmarks.seed", str(first), str(last), str(reply_words)]
            subprocess.run(seed, env=server.env, cwd=ROOT, check=True)
            until(partial(is_all_embedded, server), "all to be embedded", 3000)
            for name, figure in searches(Client(server, "seeded0")).items():
                yield f"{dimensions} dimensions, {reply_words} words, {last * 20_000:,} messages, {name}: {figure:.0f} ms"
        server.kill()


def is_all_embedded(server):
    is_done = not server.sql("SELECT 1 FROM ai_vectors WHERE generation IS NULL LIMIT 1")
    time.sleep(2)  # in which the server tidies up
    return is_done


def searches(user):
    chance, pages = random.Random(0), user.browser_session()
    user.search("assistant", "")  # which signs in
    began = time.perf_counter()
    user.search("assistant", prose(chance, 3), limit=10)
    first = 1000 * (time.perf_counter() - began)
    jobs = {
        "memory search": lambda: user.search("assistant", prose(chance, 3), limit=10),
        "Ctrl+K": lambda: pages.open(f"/search?q={prose(chance, 3)}").raise_for_status(),
        "Ctrl+K's second request": lambda: pages.open(f"/search?meaning=1&q={prose(chance, 3)}").raise_for_status(),
    }
    return {"the first memory search": first} | {name: median_ms(job, 25) for name, job in jobs.items()}
