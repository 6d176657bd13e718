"""The figures add up, from one reply to the provider's own count, and limits see what is in flight."""

import csv
import io
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import SEEDS
from tests.support.client import calls, chunks_of, fresh, read_some, sim
from tests.support.processes import until

PRICES = {"input_price": 100, "output_price": 500, "cache_read_price": 10, "cache_write_price": 125}


def tables_of(html):
    """Each table by its first heading: the cells of each row by its label."""
    tables = {}
    for table in re.findall(r"<table.*?</table>", html, re.DOTALL):
        rows = [re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL) for row in table.split("<tr>")[1:]]
        headings, *rows = [[re.sub(r"<.*?>", "", cell).strip() for cell in row] for row in rows]
        tables[headings[0]] = [dict(zip(["label", *headings[1:]], row, strict=True)) for row in rows]
    return tables


def total(rows, column):
    return sum(float(row[column].strip("$–").replace(",", "") or 0) for row in rows)


def tokens_of(usage):
    return usage.get("inputTokens", 0) + usage.get("outputTokens", 0)


def stop_midway(user, agent, chat):
    read_some(user.post(agent, chat, fresh() + sim(words=2000, rate=200)), 10)
    user.do("POST", f"/chats/{chat}/stop")
    return user.settled(chat)["metadata"]


def test_a_stopped_or_failed_reply_shows_what_was_charged_as_an_estimate(user, staff, server, provider):
    agent = staff.new_agent(provider, **PRICES)
    replies = [user.say(agent, "c", "hello").metadata, user.say(agent, "c", "fail" + sim(fault="error")).metadata]
    usages = [metadata["usage"] for metadata in (*replies, stop_midway(user, agent, "c"))]
    ledger = server.sql(
        f"SELECT input_tokens + output_tokens, cost FROM ai_model_calls WHERE user_id = {user.id} ORDER BY id"
    )
    assert [(tokens_of(usage), pytest.approx(usage["costUsd"])) for usage in usages] == ledger
    assert [usage.get("estimated") for usage in usages] == [None, True, True]
    assert user.browser_session().open("/chat/c").text.count("Estimated:") == 2


def test_calls_with_no_price_or_no_cache_count_are_named_and_not_taken_for_zero(user, staff, simulator):
    cached = staff.new_agent()
    usages = [user.say(cached, "c", "hello").metadata["usage"] for _ in range(2)]
    simulator.control("rules", unreported=True)
    user.say(staff.new_agent("selfhosted"), "other", "hello")
    page = user.browser_session().open("/usage").text
    share = sum(usage["cacheReadTokens"] for usage in usages) / sum(usage["inputTokens"] for usage in usages)
    assert tables_of(page)["Purpose"][0]["From cache"] == f"{share:.0%}"
    assert "which the cost leaves out: 1." in page
    assert "which the share from the cache leaves out: 1." in page


@pytest.mark.parametrize("limited", ["user", "project", "tokens"])
def test_replies_that_start_at_once_overrun_a_limit_by_one_call_at_most(user, staff, simulator, limited):
    project = staff.do(
        "POST", "/projects", slug=fresh(), name="p", monthly_cost_limit=0.01 if limited == "project" else None
    )
    limits = {"user": {"monthly_cost_limit": 0.01}, "tokens": {"daily_token_limit": 2000}}.get(limited, {})
    user.server.sql(f"UPDATE ai_users SET is_staff = true WHERE id = {user.id}")  # whom every project admits
    staff.do("PATCH", f"/users/{user.id}", tier="standard", **limits)
    agent = staff.new_agent(project=project["slug"])

    def ending(_):
        response = user.post(agent, fresh(), "go" + sim(words=1500, prefill=0.3))
        return list(chunks_of(response))[-1]["messageMetadata"].get("reason") if response.ok else response.status_code

    assert user.tokens
    with ThreadPoolExecutor(8) as pool:
        endings = list(pool.map(ending, range(8)))
    assert (len(simulator.calls()), endings.count(None)) == (1, 1)
    assert set(endings) <= {None, "budget", 429}


def test_a_reply_waits_for_a_running_one_and_goes_on_if_enough_is_left(user, staff, simulator):
    staff.do("PATCH", f"/users/{user.id}", monthly_cost_limit=0.03)
    agent = staff.new_agent()
    with user.post(agent, "a", "first" + sim(words=30, rate=30)):
        until(simulator.calls, "the first call")
        second = user.say(agent, "b", "second")
    assert "waits for those that are running" in str(second.chunks)
    assert (second.metadata["status"], second.metadata.get("reason")) == ("complete", None)
    assert simulator.calls()[1]["received"] > simulator.calls()[0]["ended"]


def test_a_reply_whose_process_was_killed_shows_what_the_ledger_charged(own_server, simulator):
    server = own_server().start()
    user = server.administrator()
    read_some(user.post("anthropic", "c", "go" + sim(words=2000, rate=50)))
    until(lambda: "usage" in str(server.sql("SELECT metadata FROM ai_messages")), "a checkpoint")
    server.kill()
    server.start()
    usage = user.settled("c")["metadata"]["usage"]
    assert [(tokens_of(usage), pytest.approx(usage["costUsd"]))] == server.sql(
        "SELECT input_tokens, cost FROM ai_model_calls"
    )
    assert usage["estimated"]


@pytest.mark.parametrize("seed", SEEDS)
def test_after_any_mix_of_calls_every_total_is_the_sum_of_its_parts(own_server, simulator, seed):
    chance = random.Random(seed)
    server = own_server(RAWI_TEST_CLOCK=simulator.url).start()
    staff = server.administrator()
    fields = {"name": "Twin", "cache_ttl": "auto", "memory_window": 10, "tools": ["calculator"], **PRICES}
    agents = [
        staff.new_agent(name, memory_mode=chance.choice(["session", "user"]), **fields)
        for name in ("anthropic", "openai")
    ]
    users = [staff.new_user() for _ in range(2)]
    steering = {
        "say": "",
        "tool": calls("calculator", expression="1"),
        "cut": sim(fault="error"),
        "drop": sim(fault="drop"),
    }
    for _ in range(45):
        user, agent = chance.choice(users), chance.choice(agents)
        (action,) = chance.choices([*steering, "stop"], [8, 3, 1, 1, 1])
        if action == "stop":
            stop_midway(user, agent, agent)
        else:
            user.say(agent, agent, fresh() + " word" * chance.randrange(600) + steering[action])
        server.pass_time(chance.choice([0, 0, 0, 30, 400]))
    server.pass_time(3 * 3600)
    today = {day for (day,) in server.sql("SELECT DISTINCT day FROM ai_model_calls")}
    cents = {"abs": 0.06}  # the pages round each row

    usage_tokens = usage_cost = 0
    for user in users:
        pages = user.browser_session()
        chat_tokens = 0
        for chat in user.chats():
            by_purpose = tables_of(pages.open(f"/chat/{chat['id']}/usage").text)["Purpose"]
            usages = [each["metadata"].get("usage", {}) for each in user.history(chat["id"])]
            replies = [row for row in by_purpose if row["label"] == "Replies"]
            assert total(replies, "Tokens") == sum(map(tokens_of, usages))
            assert total(replies, "Cost") == pytest.approx(sum(usage.get("costUsd", 0) for usage in usages), **cents)
            assert f'data-total="{total(by_purpose, "Tokens"):,.0f} tokens' in pages.open(f"/chat/{chat['id']}").text
            chat_tokens += total(by_purpose, "Tokens")
            usage_cost += total(by_purpose, "Cost")
        usage_tokens += chat_tokens
        if len({str(day)[:7] for day in today}) == 1:  # Usage has this month alone
            assert {total(rows, "Tokens") for rows in tables_of(pages.open("/usage").text).values()} == {chat_tokens}

    desk = staff.browser_session()
    rows = list(csv.DictReader(io.StringIO(desk.open("/admin/dashboard/usage.csv").content.decode("utf-8-sig"))))
    of_users = [row for row in rows if row["user"]]
    assert {row["agent_slug"] for row in rows} == set(agents)
    assert total(of_users, "input_tokens") + total(of_users, "output_tokens") == usage_tokens
    assert total(of_users, "cost_usd") == pytest.approx(usage_cost, **cents)
    dashboard = tables_of(desk.open("/admin/dashboard/").text)
    assert {row["label"] for row in dashboard["Purpose"]} == {"Replies", "Summaries", "Keeping the cache warm"}
    for heading in ("Purpose", "Agent", "Agent version", "User", "Day"):
        assert total(dashboard[heading], "Calls") == total(rows, "calls") == len(simulator.calls(bodies=False))
        assert total(dashboard[heading], "Spend") == pytest.approx(total(rows, "cost_usd"), **cents)

    # A call that was cut short can only be estimated. All others are the provider's own counts, to the token.
    whole = [
        call for call in simulator.calls(bodies=False) if not call.get("cancelled") and "fault" not in call["question"]
    ]
    whole += [call for call in simulator.warmings() if "fault" in call["question"]]
    (ledger,) = server.sql(
        "SELECT sum(input_tokens), sum(cache_read_tokens), sum(output_tokens), sum(cost) FROM ai_model_calls WHERE outcome = 'complete'"
    )
    billed = {name: sum(call[name] for call in whole) for name in ("total", "read", "output", "bill")}
    assert ledger == (
        billed["total"],
        billed["read"],
        billed["output"],
        pytest.approx((billed["bill"] + 5 * billed["output"]) / 1e4),
    )
    assert total(rows, "calls_estimated") == len(simulator.calls(bodies=False)) - len(whole)
    assert total(rows, "input_tokens") == pytest.approx(
        sum(call["total"] for call in simulator.calls(bodies=False)), rel=0.03
    )
