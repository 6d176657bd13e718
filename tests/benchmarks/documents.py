"""Reading ten PDFs of 1,000 pages beside a running reply, and then searching all of their pages."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from tests.benchmarks.measuring import median_ms, prose
from tests.support import samples
from tests.support.client import chunks_of, file_part, fresh, sim

PAGES, LINES, WORDS = 1000, 45, 11
BOOKS = 10


def book(chance):
    return samples.drawn_pdf(
        [samples.lines(*(prose(chance, WORDS) for _line in range(LINES))) for _page in range(PAGES)]
    )


def beside_a_reply(user, work):
    """Return the seconds that the work took, and the longest pause in a reply that ran meanwhile."""
    chat = fresh()
    stream = chunks_of(user.post("anthropic", chat, "go" + sim(words=30_000, rate=50)))
    with ThreadPoolExecutor() as pool:
        times = pool.submit(lambda: [time.monotonic() for chunk in stream if chunk["type"] == "text-delta"])
        began = time.monotonic()
        work()
        seconds = time.monotonic() - began
        user.do("POST", f"/chats/{chat}/stop")
        return seconds, max(later - earlier for earlier, later in pairwise(times.result()))


def run(bench):
    user, chance = bench.server().start().administrator(), random.Random(0)
    user.say("anthropic", fresh(), "hi")
    folder = user.do("POST", "/folders", name="Books")["id"]
    books = [book(chance) for _ in range(BOOKS)]
    jobs = {
        "in a folder": lambda: user.add_document("0.pdf", books[0], folder=folder),
        "attached, with its reply": lambda: user.say("anthropic", "c", "Read", files=[file_part("0.pdf", books[0])]),
    }
    for name, job in jobs.items():
        seconds, pause = beside_a_reply(user, job)
        yield f"{PAGES:,} pages {name}: {seconds:.1f} s, and another reply paused for at most {pause:.2f} s"
    for number, data in enumerate(books[1:], start=1):
        user.add_document(f"{number}.pdf", data, folder=folder)
    for words in (3, 12):
        search = median_ms(
            lambda n=words: user.do("GET", f"/documents/search?folder={folder}&limit=5&q={prose(chance, n)}"), 25
        )
        yield f"a search of {BOOKS * PAGES:,} pages for {words} words: {search:.0f} ms"
    reply = median_ms(lambda: user.say("anthropic", fresh(), prose(chance, 12) + sim(words=5), folder=folder), 25)
    yield f"a whole short reply in that folder: {reply:.0f} ms"
