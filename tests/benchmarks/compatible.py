"""The time that /v1/chat/completions adds to a direct call of the same provider, with OpenAI's own client."""

import statistics
import time

import openai

from tests.support.client import fresh, sim
from tests.support.openai_client import said

ROUNDS = 40


def first_token_ms(client, model, history):
    history.append(said("user", fresh() + sim(words=60)))
    began, first, text = time.perf_counter(), None, ""
    # As extra_body, since the SDK's own walk over a long history would take longer than what is measured.
    for chunk in client.chat.completions.create(
        model=model, messages=[], stream=True, extra_body={"messages": history}
    ):
        if delta := chunk.choices[0].delta.content:
            first, text = first or time.perf_counter(), text + delta
    history.append(said("assistant", text))
    return 1000 * (first - began)


def run(bench):
    user = bench.server().start().administrator()
    agent = user.new_agent("selfhosted", memory_window=40)
    direct = openai.OpenAI(base_url=f"{bench.simulator.url}/v1", api_key="simulated")
    routes = {"direct": (direct, "simulated"), "through Rawi": (user.openai(), agent)}
    histories = {name: [] for name in routes}
    for _ in range(100):
        for name, route in routes.items():
            first_token_ms(*route, histories[name])
    for label, history_of in (("a new chat", lambda name: []), ("200 messages sent again", histories.get)):
        times = {name: [] for name in routes}
        for _ in range(ROUNDS):
            for name, route in routes.items():
                times[name].append(first_token_ms(*route, history_of(name)))
                time.sleep(0.05)  # for a summary
        straight, routed = (statistics.median(times[name]) for name in routes)
        yield f"{label}: first token {straight:.0f} ms direct, {routed:.0f} ms through Rawi, {routed - straight:.0f} ms more"
