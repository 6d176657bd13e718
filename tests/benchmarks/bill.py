"""The input bill of MT-Bench as one chat of 60 turns, against an uncached sliding window, on the simulator."""

import json
import time

import requests

from tests.support.client import MODELS, fresh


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


def run(bench):
    if not bench.options.mt_bench:
        yield "skipped: it needs --mt-bench"
        return
    turns, simulator, user = turns_in(bench.options.mt_bench), bench.simulator, bench.server().start().administrator()
    simulator.control("answers", **dict(turns))
    for window in (20, 60):
        for provider in MODELS:
            agent, chat = user.new_agent(provider, memory_window=window), fresh()
            uncached = sliding_window(simulator, user.do("GET", f"/agents/{agent}")["system_prompt"], turns, window)
            simulator.reset()
            for question, _ in turns:
                user.say(agent, chat, question)
            time.sleep(0.5)  # for a last summary
            yield f"{provider}, window {window}: {sum(call['bill'] for call in simulator.calls(bodies=False)) / uncached:.1%}"
