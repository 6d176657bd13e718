"""A 500 MB export through the command, while a reply streams."""

import itertools
import json
import random
import subprocess
import time

import psutil

from tests.benchmarks.measuring import prose
from tests.support.client import chunks_of, fresh, sim
from tests.support.samples import chatgpt_chat

BYTES = 500_000_000


def write_export(path):
    chance = random.Random(0)
    texts = [prose(chance, (25, 300)[n % 2]) for n in range(2000)]
    with path.open("w") as file:
        for n in itertools.count():
            first = 2 * chance.randrange(990)
            file.write(("," if n else "[") + json.dumps(chatgpt_chat(f"chat {n}", texts[first : first + 20])))
            if file.tell() >= BYTES:
                return file.write("]")


def run(bench):
    server = bench.server().start()
    user = server.administrator()
    user.say("selfhosted", fresh(), "warm up")
    write_export(path := bench.folder / "export.json")
    command = [*server.command, "import_chats", path, "--user", user.username, "--agent", "assistant"]
    process = psutil.Popen(command, cwd=server.folder, env=server.env, stdout=subprocess.PIPE, text=True)
    began, peak, longest_pause = time.monotonic(), 0, 0
    while process.poll() is None:
        arrivals = [time.monotonic()]
        for _ in chunks_of(user.post("selfhosted", fresh(), "go" + sim(words=100, rate=50))):
            arrivals.append(time.monotonic())
            peak = max(peak, process.memory_info().rss if process.poll() is None else 0)
        longest_pause = max(longest_pause, *(b - a for a, b in itertools.pairwise(arrivals)))
    yield f"{process.stdout.read().strip()} in {time.monotonic() - began:.0f} s; the command peaked at {peak / 2**20:.0f} MiB"
    yield f"the longest pause in a reply meanwhile: {longest_pause:.2f} s"
