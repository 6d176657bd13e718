"""Pages and search as the whole database grows, while one user's own 20,000 messages stay the same."""

import os
import random
import subprocess
import sys

from tests.benchmarks.measuring import VOCABULARY, median_ms, prose
from tests.support.client import MODELS, Client, fresh, sim
from tests.support.processes import until

A_USER = 20_000
UNSUMMED = "SELECT count(*) / 1000 FROM ai_model_calls WHERE id > coalesce((SELECT up_to FROM ai_totalled), 0)"


def run(bench):
    server, users, chance = bench.server(), 0, random.Random(0)
    staff = server.start().administrator()
    for messages in bench.options.messages:
        server.kill()
        subprocess.run(
            [sys.executable, "-m", "tests.benchmarks.seed", str(users), str(users := messages // A_USER)],
            env=server.env,
            check=True,
        )
        user = Client(server.start(), "seeded0")
        for provider in MODELS:  # until every SDK is imported, which would slow the first pages
            user.say(provider, fresh(), "hi")
        until(lambda: server.sql(UNSUMMED) == [(0,)], "the ledger's totals", 300)
        os.sync()  # as would writing out what was seeded
        own, desk = user.browser_session(), staff.browser_session()

        def page(session, path):
            return lambda: session.open(path.replace("QUERY", prose(chance, 3))).raise_for_status()

        jobs = {
            "chat page with sidebar": page(own, "/chat/c1000"),
            "sidebar": page(own, "/sidebar"),
            "Ctrl+K search": page(own, "/search?q=QUERY"),
            "memory search": lambda user=user: user.search("assistant", prose(chance, 3), limit=10),
            "a whole short reply": lambda user=user: user.say("anthropic", fresh(), "hi" + sim(words=5)),
            "usage page": page(own, "/usage"),
            "admin chats": page(desk, "/admin/memory/chat/"),
            "admin chat search": page(desk, "/admin/memory/chat/?q=QUERY"),
            "admin chat search, for one common word": page(desk, f"/admin/memory/chat/?q={VOCABULARY[300]}"),
            "admin users": page(desk, "/admin/memory/user/"),
            "admin model calls": page(desk, "/admin/memory/modelcall/"),
        }
        for name, job in jobs.items():
            yield f"{messages:,} messages, {name}: {median_ms(job, 25):,.0f} ms"
        if not bench.postgres:
            yield f"{messages:,} messages, on disk: {(server.data / 'rawi.sqlite3').stat().st_size / 1e6:,.0f} MB"
