"""The input bill of each cache lifetime when people pause: a real server and the simulator, on a virtual clock."""

import random
from bisect import bisect_left
from itertools import count
from typing import NamedTuple

from memory.pauses import EDGES, GO_ON, HOUR, Pauses
from tests.support.client import fresh, sim

DAY = 24 * HOUR
# The simulator bills a read at a tenth of plain input, so the agents are given the same prices.
PRICES = {"input_price": 2, "output_price": 10, "cache_read_price": 0.2, "cache_write_price": 2.5}
LIFETIMES = ("auto", "short", "long")


class Message(NamedTuple):
    at: float
    chat: int


def public_pause(chance):
    """Draw a pause of someone who does go on, from the public figures."""
    back = [(1 - away) / GO_ON[0] for away in Pauses.public(0).away_at_edges]
    drawn = chance.random()
    step = max(1, bisect_left(back, drawn))
    return EDGES[step - 1] + (EDGES[step] - EDGES[step - 1]) * (drawn - back[step - 1]) / (back[step] - back[step - 1])


def chat_of(number, start, pauses):
    messages = [Message(start, number)]
    for pause in pauses:
        messages.append(Message(messages[-1].at + max(5, pause), number))
    return messages


def long_chats(chance):
    return [each for n in range(8) for each in chat_of(n, n * DAY, [public_pause(chance) for _ in range(39)])]


def one_turn_chats(chance):
    return [Message(n * 6 * HOUR + chance.uniform(0, 3 * HOUR), n) for n in range(120)]


def six_minute_pauses(chance):
    return [each for n in range(30) for each in chat_of(n, n * DAY, [360] * 9)]


def a_class(chance):
    """Five mornings of twelve tasks. Eight pupils ask about each, and go on as often as the public trace says."""
    messages, numbers = [], count()
    for day in range(5):
        task_at = day * DAY
        for _task in range(12):
            task_at += chance.uniform(10 * 60, 25 * 60)
            for _pupil in range(8):
                pauses = []
                while chance.random() < GO_ON[min(len(pauses), len(GO_ON) - 1)]:
                    pauses.append(public_pause(chance))
                messages += chat_of(next(numbers), task_at + chance.uniform(0, 120), pauses)
    return sorted(messages)


# Each with the tokens of its agent's prefix.
HABITS = {
    "long chats": (long_chats, 1200),
    "one-turn chats": (one_turn_chats, 1200),
    "six-minute pauses": (six_minute_pauses, 1200),
    "a class": (a_class, 10_000),
}


def play(server, user, agent, messages, text_of=lambda message: f"{fresh()} {'word ' * 40}" + sim(words=200)):
    name, now = fresh(), messages[0].at
    for message in messages:
        server.pass_time(message.at - now)
        now = message.at
        assert user.say(agent, f"{name}-{message.chat}", text_of(message)).metadata["status"] == "complete"
    server.pass_time(DAY)  # for the keep-alives that nobody came back for


def run(bench):
    simulator = bench.simulator
    server = bench.server(RAWI_TEST_CLOCK=simulator.url).start()
    user = server.administrator()
    provider = bench.options.provider
    mix = dict.fromkeys(LIFETIMES, 0)
    for habit, (messages_of, prefix_tokens) in HABITS.items():
        messages = messages_of(random.Random(bench.options.seed))
        bills = {}
        for lifetime in LIFETIMES:
            simulator.reset()
            play(server, user, user.new_agent(provider, prefix_tokens, cache_ttl=lifetime, **PRICES), messages)
            calls = simulator.calls(bodies=False)
            bills[lifetime] = sum(call["bill"] for call in calls)
            if lifetime == "short":
                uncached = sum(call["total"] for call in calls)
        shares = {lifetime: bill / uncached for lifetime, bill in bills.items()}
        mix = {lifetime: mix[lifetime] + share / len(HABITS) for lifetime, share in shares.items()}
        yield f"{provider}, {habit}, {len(messages)} turns: {report(shares)}"
    yield f"{provider}, the mean of the four: {report(mix)}"


def report(shares):
    best = min(1, shares["short"], shares["long"])
    listed = ", ".join(f"{lifetime} {share:.1%}" for lifetime, share in shares.items())
    return f"{listed} of no cache; auto is {shares['auto'] / best:.2f} times the best of the others"
