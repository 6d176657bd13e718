"""What the provider bills, by its own count, and what the ledger says about it."""

import itertools
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.support import SEEDS
from tests.support.client import calls, fresh, read_some, sent, sim
from tests.support.processes import until

HOSTED = ["anthropic", "openai"]


def second_chat_reads_the_static_prefix(simulator):
    first, second = simulator.calls()[-2:]
    return first["total"] - second["read"] < 40  # all but the first chat's own turn


@pytest.mark.parametrize("slug", HOSTED)
def test_a_second_chat_reads_the_tools_and_system_prompt_from_the_cache(user, staff, simulator, slug):
    user.say(slug, "c", "hello")
    staff.new_user().say(slug, "c", "good morning")
    assert second_chat_reads_the_static_prefix(simulator)


@pytest.mark.parametrize("slug", HOSTED)
def test_a_clock_in_the_system_prompt_fails_that_check(user, simulator, slug):
    user.say(slug, "c", "hello")
    call = simulator.calls()[-1]
    for clock in (f"It is 12:00:0{n}, {fresh()}. You are a" for n in (1, 2)):
        requests.post(
            simulator.url + call["path"], data=sent(call).replace("You are a", clock, 1).encode()
        ).raise_for_status()
    assert not second_chat_reads_the_static_prefix(simulator)


def test_ten_calls_on_one_prefix_pay_21_and_a_half_percent_for_it(user, staff, simulator):
    agent = staff.new_agent(memory_mode="none", static_tokens=4000)
    for _ in range(10):
        user.say(agent, None, "hello")
    static = simulator.calls()[0]["write"]
    assert sum(call["bill"] - (call["total"] - static) for call in simulator.calls()) / (10 * static) == pytest.approx(
        0.215
    )


def test_a_cold_burst_writes_the_prefix_once_and_a_warm_one_does_not_queue(user, staff, provider, simulator):
    agent = staff.new_agent(provider, 8000)
    assert user.tokens
    for _ in range(2):
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(lambda _: user.say(agent, fresh(), fresh() + sim(prefill=1.5)), range(5)))
    assert 8000 <= sum(call["write"] for call in simulator.calls()) < 9000
    assert max(call["received"] for call in simulator.calls()[5:]) < min(
        call["ended"] for call in simulator.calls()[5:]
    )


def test_many_parallel_calls_and_rounds_stay_cached(user, staff, provider, simulator):
    agent = staff.new_agent(provider, tools=["give"], max_steps=20)
    awkward = {"name": "give", "input": {"zebra": 1, "a": 2.0, "encoded": '{"zebra": 1e3, "a": [1e22]}'}}
    user.say(agent, "c", "work" + sim(tools=[[awkward] * 18] + [[awkward]] * 12, think="Hm."))
    assert user.say(agent, "c", "and?").metadata["cache"] == "hit"
    assert all(later["read"] == earlier["total"] for earlier, later in itertools.pairwise(simulator.calls()))


@pytest.mark.parametrize(("slug", "lifetime"), [("anthropic", '"ttl": "1h"'), ("openai", '"ttl": "12h"')])
def test_the_long_lifetime_outlasts_a_pause_that_the_short_one_does_not(user, staff, server, simulator, slug, lifetime):
    verdicts = []
    for ttl in ("short", "long"):
        agent = staff.new_agent(slug, cache_ttl=ttl)
        user.say(agent, ttl, "hello")
        simulator.control("clock", seconds=3000)
        ago = "now() - interval '3000 s'" if "DATABASE_URL" in server.env else "datetime('now', '-3000 seconds')"
        server.sql(f"UPDATE ai_model_calls SET started_at = {ago} WHERE user_id = {user.id}")
        verdicts.append(user.say(agent, ttl, "again").metadata["cache"])
    assert verdicts == ["expired", "hit"]
    assert lifetime in sent(simulator.calls()[-1])


def test_a_server_without_counts_is_unreported_and_has_no_price(user, staff, simulator):
    simulator.control("rules", unreported=True)
    agent = staff.new_agent("selfhosted")
    metadata = [user.say(agent, "c", "hello").metadata for _ in range(2)][-1]
    assert metadata["cache"] == "unreported"
    assert metadata["usage"].keys() == {"inputTokens", "outputTokens"}


def test_the_ledger_has_every_call_with_its_cost(user, staff, server, simulator):
    agent = staff.new_agent("openai", memory_window=4, reasoning_effort="low", max_output_tokens=500)
    usage = user.say(agent, "c", "hello").metadata["usage"]
    first = simulator.calls()[0]
    assert usage["costUsd"] == pytest.approx((first["write"] * 2.5 + first["output"] * 10) / 1e6)
    assert (first["body"]["reasoning"]["effort"], first["body"]["max_output_tokens"]) == ("low", 500)
    user.say(agent, "c", "fail" + sim(fault="error"))
    read_some(user.post(agent, "c", "stop" + sim(words=3000, rate=50)))
    user.do("POST", "/chats/c/stop")
    query = f"SELECT purpose, outcome, reported, cost > 0, first_token_ms >= 0 FROM ai_model_calls WHERE user_id = {user.id} ORDER BY id"
    rows = until(lambda: (found := server.sql(query))[-1][:2] == ("summary", "complete") and found, "the summary")
    assert rows == [
        ("reply", "complete", 1, 1, 1),
        ("reply", "failed", 0, 1, 1),
        ("reply", "stopped", 0, 1, 1),
        ("summary", "complete", 1, 1, 1),
    ]


@pytest.mark.parametrize(
    ("ceiling", "reason", "steps"),
    [
        ({"max_steps": 3}, "max-steps", 3),
        ({"max_reply_tokens": 2000}, "max-tokens", 2),
        ({"max_reply_cost": 0.001}, "max-cost", 1),
    ],
)
def test_a_reply_stops_cleanly_at_a_ceiling(user, staff, simulator, ceiling, reason, steps):
    agent = staff.new_agent(tools=["calculator"], **ceiling)
    turn = user.say(agent, "c", "loop" + sim(tools=[[{"name": "calculator", "input": {"expression": "1"}}]] * 9))
    assert (turn.metadata["reason"], len(simulator.calls())) == (reason, steps)
    assert "limit" in turn.metadata["notice"]
    assert user.say(agent, "c", "next").metadata["status"] == "complete"


def test_check_cache_and_the_warning_about_a_short_prefix(staff, server, provider, simulator):
    cached = server.manage("check_cache", staff.new_agent(provider))
    assert cached.returncode == 0, cached.stderr
    assert "chat 2: input" in cached.stdout
    assert "hit:" in cached.stdout
    if provider in HOSTED:
        short = staff.new_agent(provider, 40)
        assert "cacheable minimum" in staff.do("PATCH", f"/agents/{short}", name="Short")["warnings"][0]
        failed = server.manage("check_cache", short)
        assert failed.returncode == 1
        assert "below-minimum" in failed.stderr


def conversation(call):
    """A request's turns, without markers."""
    body = json.loads(
        sent(call),
        object_hook=lambda o: {k: v for k, v in o.items() if k not in ("cache_control", "prompt_cache_breakpoint")},
    )
    return [item for item in body.get("messages") or body["input"] if item.get("role") not in ("system", "developer")]


@pytest.mark.parametrize("mode", ["session", "user"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories_give_valid_bounded_requests_that_extend_each_other(
    user, staff, provider, simulator, mode, seed
):
    chance, asked = random.Random(f"{seed}{mode}{provider}"), {"a": [], "b": []}
    agent = staff.new_agent(provider, memory_mode=mode, memory_window=10, memory_max_tokens=900, tools=["calculator"])
    previous, disturbed = {}, set()
    for _ in range(40):
        chat, message_id = chance.choice("aab"), fresh()
        (action,) = chance.choices(["send", "tools", "stop", "edit", "regenerate", "delete"], [8, 3, 1, 1, 1, 0.5])
        log = chat if mode == "session" else ""
        words, extra = "word " * chance.randrange(1, 80), {}
        if action == "delete" and asked[chat]:
            user.do("DELETE", f"/chats/{chat}")
            asked[chat] = []
            disturbed.add(log)
            continue
        if action in ("edit", "regenerate") and asked[chat]:
            del asked[chat][chance.randrange(len(asked[chat])) + 1 :]
            message_id = asked[chat].pop()
            extra = {"messageId": message_id} if action == "edit" else {"trigger": "regenerate-message"}
            disturbed.add(log)
        asked[chat].append(message_id)
        made = len(simulator.calls(bodies=False))
        if action == "stop":
            read_some(user.post(agent, chat, words + sim(words=150, rate=150), message_id), 10)
            user.do("POST", f"/chats/{chat}/stop")
            metadata = user.settled(chat)["metadata"]
        else:
            steer = (
                calls("calculator", chance.randrange(1, 4), expression="1/0")
                if action == "tools"
                else sim(think="Hm.", words=20)
            )
            metadata = user.say(agent, chat, fresh() + words + steer, message_id=message_id, **extra).metadata
        cause = metadata.get("cache")
        first, *rest = simulator.replies(skip=made)
        turns = conversation(first)
        assert sent(first).count("<context>") <= 6
        assert first["total"] <= 1350 + 900 + 400
        if log in previous and turns[: len(previous[log])] != previous[log]:
            assert log in disturbed or cause in ("window-moved", "unreported")
        elif log in previous and log not in disturbed:
            assert cause in ("hit", "unreported")
        assert cause != "unexplained"
        previous[log] = conversation([first, *rest][-1])
        disturbed.discard(log)
