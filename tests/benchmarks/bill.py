"""The input bill of MT-Bench as one chat of 60 turns, against an uncached sliding window, on the simulator."""

import json
import random
from itertools import product

import requests

from tests.benchmarks import pauses
from tests.support.client import MODELS, fresh

DRAWS = 5  # of pauses, each for a new agent that has learnt nothing yet


def turns_in(folder):
    questions, answers = (
        {row["question_id"]: row for row in map(json.loads, next(folder.rglob(name)).read_text().splitlines())}
        for name in ("question.jsonl", "*gpt-4.jsonl")
    )
    return [
        turn
        for key, row in answers.items()
        for turn in zip(questions[key]["turns"], row["choices"][0]["turns"], strict=True)
    ]


def sliding_window(simulator, system, turns, window):
    """The baseline: the last messages each time, with no context line, no summary and no cache."""
    simulator.reset()
    history = []
    for question, answer in turns:
        messages = [{"role": "system", "content": system}, *history[-window:], {"role": "user", "content": question}]
        requests.post(
            f"{simulator.url}/v1/chat/completions", json={"model": "baseline", "messages": messages}
        ).raise_for_status()
        history += [messages[-1], {"role": "assistant", "content": answer}]
    return sum(call["total"] for call in simulator.calls(bodies=False))


def with_pauses(server, user, agent, turns, seed):
    chance, questions = random.Random(seed), (question for question, _ in turns)
    messages = pauses.chat_of(0, 0, [pauses.public_pause(chance) for _ in turns[1:]])
    pauses.play(server, user, agent, messages, lambda message: next(questions))


def run(bench):
    if not bench.options.mt_bench:
        yield "skipped: it needs --mt-bench"
        return
    turns, simulator = turns_in(bench.options.mt_bench), bench.simulator
    server = bench.server(RAWI_TEST_CLOCK=simulator.url).start()
    user = server.administrator()
    simulator.control("answers", **dict(turns))

    def bill():
        return sum(call["bill"] for call in simulator.calls(bodies=False))

    for window in (20, 60):
        system = user.do("GET", f"/agents/{user.new_agent()}")["system_prompt"]
        uncached = sliding_window(simulator, system, turns, window)
        for provider in MODELS:
            agent, chat = user.new_agent(provider, memory_window=window), fresh()
            simulator.reset()
            for question, _ in turns:
                user.say(agent, chat, question)
            server.pass_time(0)  # for a last summary
            yield f"{provider}, window {window}, short, no pauses: {bill() / uncached:.1%}"
        for provider, lifetime in product(("anthropic", "openai"), pauses.LIFETIMES):
            simulator.reset()
            for seed in range(DRAWS):
                agent = user.new_agent(provider, memory_window=window, cache_ttl=lifetime, **pauses.PRICES)
                with_pauses(server, user, agent, turns, seed)
            yield f"{provider}, window {window}, {lifetime}, with pauses: {bill() / uncached / DRAWS:.1%}"
