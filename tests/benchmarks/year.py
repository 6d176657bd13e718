"""A year of one person's chats with the ready-made agent: its last month against its first."""

import random
import time
from collections import defaultdict
from statistics import mean, median

from tests.benchmarks.measuring import prose
from tests.support.client import chunks_of, fresh, sim

CHATS, TURNS, NOTES, MONTHS = 300, 5, 500, 12
ANSWER_WORDS = 200
DELETED_SHARE = 0.05  # of the chats, and again of the notes
A_DAY = 86_400
FIRST_TOKEN = "first token, ms"


def one_turn(user, chat, chance, keeps_a_note):
    """Return the seconds to the first text, and the reply's usage."""
    question, order = prose(chance, 20), {"words": ANSWER_WORDS}
    if keeps_a_note:
        order["tools"] = [[{"name": "remember", "input": {"text": prose(chance, 10), "quote": question[:30]}}]]
    began, first = time.perf_counter(), None
    for chunk in chunks_of(user.post("rawi", chat, question + sim(**order))):
        first = first or (chunk["type"] == "text-delta" and time.perf_counter() - began)
    return first, chunk["messageMetadata"]["usage"]


class Person:
    def __init__(self, user, simulator, pause):
        self.user, self.simulator, self.pause = user, simulator, pause
        self.chance, self.chats, self.turns = random.Random(0), [], 0
        self.figures = defaultdict(list)

    def chat(self):
        self.chats.append(fresh())
        self.simulator.control("clock", seconds=self.pause)
        self.simulator.reset()
        for _turn in range(TURNS):
            self.turns += 1
            keeps_a_note = self.turns % (CHATS * TURNS // NOTES) == 0
            first, usage = one_turn(self.user, self.chats[-1], self.chance, keeps_a_note)
            self.figures["cost of a turn, cents"].append(100 * usage["costUsd"])
            if not keeps_a_note:  # or the time would be of two calls
                self.figures[FIRST_TOKEN].append(1000 * first)
        input_bill = sum(call["bill"] for call in self.simulator.calls(bodies=False))
        self.figures["input bill of a turn, in plain tokens"].append(input_bill / TURNS)
        if self.chance.random() < DELETED_SHARE:
            self.user.do("DELETE", f"/chats/{self.chats.pop(self.chance.randrange(len(self.chats)))}")
        if self.chance.random() < DELETED_SHARE * NOTES / CHATS:
            self.user.do("DELETE", f"/memory/notes/{self.chance.choice(self.user.notes())['id']}")


def run(bench):
    staff, a_month = bench.server().start().administrator(), CHATS // MONTHS
    for name, pause in (("a day between chats", A_DAY), ("no pauses", 0)):
        old, new = (Person(staff.new_user(), bench.simulator, pause) for _ in range(2))
        for _ in range(CHATS - a_month):
            old.chat()
        old.figures.clear()
        # One's last month and another's first, by turns, so that a busy machine slows both alike.
        for _ in range(a_month):
            old.chat()
            new.chat()
        yield f"{name}: {len(old.chats)} chats and {len(old.user.notes())} notes are left"
        for label in old.figures:
            early, late = ((median if label == FIRST_TOKEN else mean)(each.figures[label]) for each in (new, old))
            yield f"{name}: {label}: {early:,.2f} in the first month, {late:,.2f} in the last: {late / early:.2f}x"
