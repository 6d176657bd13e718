"""Streaming over the socket, with rendering on, beside the baseline relay."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median, quantiles

import aiohttp

from tests.benchmarks.measuring import cpu_seconds, mebibytes, median_ms, prose
from tests.support.client import MODELS, fresh, sim, text_of, user_message
from tests.support.processes import ROOT, free_port, listening, until
from tests.support.samples import chatgpt_chat

STREAMS, WORDS, RATE = 200, 300, 50


@dataclass
class Target:
    url: str
    pid: int
    headers: dict
    agent: str = ""

    def converse(self, chats, text):
        """For each chat: the seconds to its first text and to its end, and the bytes received."""

        async def one(socket, chat):
            frame = {
                "type": "send",
                "requestId": "r",
                "id": chat,
                "messages": [user_message(text)],
                "headers": self.headers,
            }
            began, first, size = time.perf_counter(), None, 0
            await socket.send_json(frame | {"body": {"agent": self.agent, "html": True}})
            while (kind := json.loads(raw := await socket.receive_str()))["type"] != "end":
                assert kind["type"] != "error", kind
                size += len(raw)
                if first is None and kind.get("chunk", {}).get("type") == "text-delta":
                    first = time.perf_counter() - began
            return first, time.perf_counter() - began, size

        async def everyone():
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
                sockets = [await session.ws_connect(f"{self.url}/ws/chat") for _ in chats]
                return await asyncio.gather(*map(one, sockets, chats))

        return asyncio.run(everyone())

    def first_token_ms(self, chats):
        return 1000 * median(self.converse([chat], "hi" + sim(words=5))[0][0] for chat in chats)

    def first_token_beside(self, other, chats, its_chats):
        """The medians of both, taken by turns, since a shared machine's speed drifts within seconds."""
        pairs = [
            (self.first_token_ms([own]), other.first_token_ms([its])) for own, its in zip(chats, its_chats, strict=True)
        ]
        return map(median, zip(*pairs, strict=True))

    def crowd(self, chats):
        """CPU microseconds a token, and the p95 of the seconds to finish."""
        self.converse([fresh()], "warm up")
        before = cpu_seconds(self.pid)
        timings = self.converse(chats, "go" + sim(words=WORDS, rate=RATE))
        return (cpu_seconds(self.pid) - before) * 1e6 / (len(chats) * WORDS), quantiles([t[1] for t in timings], n=20)[
            -1
        ]


def long_chat(user, agent, messages):
    user.upload(
        agent, [chatgpt_chat(title := fresh(), [f"message {n} " + "plain words " * 40 for n in range(messages)])]
    )
    return user.chats(f"q={title}")[0]["id"]


@contextmanager
def baseline(bench):
    port = free_port()
    environment = os.environ | {"OPENAI_BASE_URL": f"{bench.simulator.url}/v1", "OPENAI_API_KEY": "simulated"}
    command = [sys.executable, "-m", "daphne", "-v0", "-b", "127.0.0.1", "-p", str(port)]
    process = subprocess.Popen([*command, "tests.benchmarks.baseline:application"], cwd=ROOT, env=environment)
    try:
        until(lambda: listening(port), "the baseline", 60)
        yield Target(f"http://127.0.0.1:{port}", process.pid, {})
    finally:
        process.kill()


def with_notes_and_a_document(user, agent):
    """Return a chat of 200 messages in a folder with 40,000 tokens, of a user who has 200 notes."""
    chance, chat = random.Random(0), long_chat(user, agent, 200)
    for _ in range(200):
        user.do("POST", "/memory/notes", text=prose(chance, 8))
    folder = user.do("POST", "/folders", name="Reading")["id"]
    user.add_document("book.txt", "\n\n".join(prose(chance, 100) for _ in range(265)).encode(), folder=folder)
    user.do("PATCH", f"/chats/{chat}", folder=folder)
    return chat


def run(bench):
    with baseline(bench) as relay:
        yield from compare(bench.server().start(), relay)


def compare(server, relay):
    user = server.administrator()
    for provider in MODELS:  # until every SDK is loaded
        user.say(provider, fresh(), "warm up")
    time.sleep(2)

    def rawi(provider, **fields):
        return Target(server.url, server.process.pid, user.headers, user.new_agent(provider, **fields))

    for provider in MODELS:
        target = rawi(provider, memory_window=400, memory_max_tokens=100_000)
        for name, chats in [
            ("new chat", [fresh() for _ in range(41)]),
            ("200 messages", [long_chat(user, target.agent, 200)] * 25),
        ]:
            own, floor = target.first_token_beside(relay, chats, chats)
            yield f"first token, {provider}, {name}: {own:.1f} ms; baseline {floor:.1f} ms; {own / floor:.1f}x"

    agent = user.new_agent(memory_mode="linked", memory_window=400, memory_max_tokens=100_000, document_tokens=60_000)
    readers = [user.new_user(), user.new_user()]
    with_them, without = (Target(server.url, server.process.pid, each.headers, agent) for each in readers)
    its_chat, plain_chat = with_notes_and_a_document(readers[0], agent), long_chat(readers[1], agent, 200)
    laden, plain = with_them.first_token_beside(without, [its_chat] * 25, [plain_chat] * 25)
    yield f"first token, 200 messages, 200 notes and a document of 40,000 tokens: {laden:.1f} ms; {laden / plain:.2f}x that without"

    chats = [fresh() for _ in range(STREAMS)]
    (floor_cpu, floor_p95), (cpu, p95) = relay.crowd(chats), rawi("selfhosted").crowd(chats)
    memory, saved = (
        mebibytes(server.process.pid),
        sum(len(text_of(user.history(chat)[-1]).split()) == WORDS for chat in chats),
    )
    yield f"{STREAMS} streams: {cpu:.0f} CPU µs a token; baseline {floor_cpu:.0f}; {cpu / floor_cpu:.2f}x"
    yield f"{STREAMS} streams: p95 {p95:.1f} s; baseline {floor_p95:.1f} s; {p95 / floor_p95:.2f}x; {memory:.0f} MiB; {saved} saved"

    target = rawi("anthropic")
    code = ["```python\n" + "total = total + 1\n" * lines + "```" for lines in (60, 600)]
    short, long = (target.converse([fresh()], "go" + sim(text=text, rate=300))[0][2] for text in code)
    yield f"a code block of 60 lines {short:,} bytes, of 600 lines {long:,}; {long / short:.1f}x"

    small, huge = (
        median_ms(lambda chat=chat: user.do("GET", f"/chats/{chat}/messages")) + target.first_token_ms([chat] * 9)
        for chat in [long_chat(user, target.agent, messages) for messages in (200, 20_000)]
    )
    yield f"opening and sending: 200 messages {small:.0f} ms, 20,000 messages {huge:.0f} ms; {huge / small:.1f}x"
