"""`python -m tests.screenshots` takes the pictures in docs/, from a real server with the simulator behind it."""

import random
import tempfile
import time
from pathlib import Path

from tests.benchmarks.pauses import public_pause
from tests.support.browser import Visitors, browsers, say
from tests.support.client import fresh, sim
from tests.support.processes import ROOT, Simulator
from tests.support.samples import chatgpt_chat
from tests.support.server import Server

ANSWERS = {
    "I borrowed $12,000 at 6% a year, over three years.": "Noted: $12,000 at 6% a year, repaid over 36 months.",
    "What do I pay each month?": r"""You pay **$365.06** a month. With a monthly rate \(r = 0.005\) and \(n = 36\) payments:

\[M = P\,\frac{r}{1-(1+r)^{-n}}\]

```python
def payment(principal, yearly_rate, months):
    r = yearly_rate / 12
    return principal * r / (1 - (1 + r) ** -months)
```

| Term | Each month | Interest in all |
|---|--:|--:|
| 3 years | $365.06 | $1,142 |
| 5 years | $231.99 | $3,920 |""",
}
EARLIER = {
    "A day in Amman": 1,
    "وصفة المنسف": 1,
    "Why bread needs salt": 3,
    "Reading a query plan": 5,
    "Cover letter": 12,
}


def a_month_of_use(server, user):
    chance = random.Random(3)
    for _day in range(30):
        server.pass_time(86_400 - 3600)
        for _ in range(chance.randrange(2, 7)):
            agent, chat = chance.choice(["anthropic", "openai"]), fresh()
            for turn in range(chance.randrange(2, 9)):
                user.say(agent, chat, "words " * chance.randrange(300) + sim(prefill=0.02 if turn else 0.05))
                server.pass_time(public_pause(chance))


def main(folder):
    simulator = Simulator()
    server = Server(folder, simulator, RAWI_TEST_CLOCK=simulator.url).start()
    try:
        staff = server.administrator()
        server.sql("UPDATE ai_users SET username = 'admin'")
        staff.username = "admin"
        staff.upload(
            "anthropic", [chatgpt_chat(title, ["a"], time.time() - 86_400 * age) for title, age in EARLIER.items()]
        )
        simulator.control("answers", **ANSWERS)
        with browsers() as launch:
            page = Visitors(launch("chromium")).open(staff, viewport={"width": 1280, "height": 900})
            for question in ANSWERS:
                say(page, question)
            page.screenshot(path=ROOT / "docs/chat.png")
            a_month_of_use(server, staff)
            page = Visitors(launch("chromium")).open(
                staff, "/admin/dashboard/", viewport={"width": 1280, "height": 1100}
            )
            page.screenshot(path=ROOT / "docs/dashboard.png")
    finally:
        server.kill()
        simulator.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
