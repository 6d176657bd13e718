"""A 20-turn chat on the built-in model, against a sliding window with a clock in its system prompt."""

import json
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path
from statistics import mean, median

import openai
import platformdirs

from chat.agents import prompts
from chat.providers.local import child, source
from tests.support.client import chunks_of

WINDOW, ANSWER_TOKENS = 12, 60
SUBJECTS = (
    "tides bread glass bees maps salt kites wool clocks rivers tea ink owls rope snow olives drums caves lamps rice"
)
QUESTIONS = [f"Tell me two things about {subject}." for subject in SUBJECTS.split()]


def through_rawi(bench, model):
    server = bench.server(hosted=False, RAWI_LOCAL_MODEL=model).start()
    user = server.administrator()
    user.do("PATCH", "/agents/local", max_output_tokens=ANSWER_TOKENS, memory_window=WINDOW)
    user.say("local", "warm-up", "Hello")
    for question in QUESTIONS:
        began, first = time.monotonic(), None
        for chunk in chunks_of(user.post("local", "c", question)):
            first = first or (chunk["type"] == "text-delta" and time.monotonic() - began)
        usage = chunk["messageMetadata"]["usage"]
        yield usage["inputTokens"] - usage["cacheReadTokens"], first
    server.kill()


def sliding_with_a_clock(model):
    command = [sys.executable, "-m", "chat.providers.local.child"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as engine:
        print(json.dumps({"model": str(model), "folder": "", "key": "key"}), file=engine.stdin, flush=True)
        url = next(state["url"] for state in map(json.loads, engine.stdout) if "url" in state)
        completions, history = openai.OpenAI(base_url=f"{url}/v1", api_key="key").chat.completions, []
        options = {
            "model": "",
            "max_tokens": ANSWER_TOKENS,
            "temperature": 0.2,
            "stream_options": {"include_usage": True},
        }
        completions.create(model="", messages=[{"role": "user", "content": "Hello"}], max_tokens=1)
        for question in QUESTIONS:
            system = {"role": "system", "content": f"It is {datetime.now():%Y-%m-%d %H:%M:%S}. {prompts.read('local')}"}
            history = [*history[-WINDOW:], {"role": "user", "content": question}]
            began, first, answer = time.monotonic(), None, ""
            for chunk in completions.create(messages=[system, *history], stream=True, **options):
                if chunk.choices and chunk.choices[0].delta.content:
                    first, answer = first or time.monotonic() - began, answer + chunk.choices[0].delta.content
            history.append({"role": "assistant", "content": answer})
            yield chunk.usage.prompt_tokens - chunk.usage.prompt_tokens_details.cached_tokens, first


def run(bench):
    model = child.fetch(source.parse(bench.options.model), Path(platformdirs.user_cache_dir("rawi-tests")))
    for name, turns in [("Rawi", through_rawi(bench, model)), ("baseline", sliding_with_a_clock(model))]:
        tokens, seconds = zip(*turns, strict=True)
        yield f"{name}: {sum(tokens):,} prompt tokens processed; first token median {median(seconds):.1f} s, mean {mean(seconds):.1f} s"
