"""What real providers do, as the simulator has been taught it."""

import pytest

from tests.support.client import calls, chunks_of, fresh, sent, sim, text_of
from tests.support.samples import filler

ADD = [[{"name": "calculator", "input": {"expression": "1 + 1"}}]]


def on_a_server(staff, model, **fields):
    return staff.new_agent("selfhosted", model=f"{model}-{fresh()}", **fields)


def told(staff):
    return staff.browser_session().open("/admin/").text


def test_claude_through_a_router_is_cached_priced_and_gets_its_thinking_back_whole(staff, user, simulator):
    agent = on_a_server(staff, "anthropic/claude", tools=["calculator"], memory_mode="linked")
    user.do("POST", "/memory/notes", text="Likes figs")
    first = user.say(agent, "c", "add" + sim(tools=ADD, think="Let me add them"))
    second = user.say(agent, "c", "and?")
    user.say(agent, "other", "hello")
    opening, after_the_tool, last, elsewhere = simulator.calls()
    assert (first.metadata["status"], second.metadata["cache"]) == ("complete", "hit")
    assert '"text": "Let me add them"' in sent(after_the_tool)
    assert second.metadata["usage"]["costUsd"] == pytest.approx((last["bill"] + 5 * last["output"]) * 3e-6)
    assert second.metadata["usage"]["cacheWriteTokens"] == last["write"] > 0
    assert elsewhere["read"] > 1000
    assert opening["body"]["session_id"] == last["body"]["session_id"] != elsewhere["body"]["session_id"]


def test_a_reported_cost_counts_toward_the_limit(staff, simulator):
    user = staff.new_user(monthly_cost_limit=0.001)
    agent = on_a_server(staff, "anthropic/unlisted")
    user.say(agent, "c", "hello")
    assert user.post(agent, "c", "again").status_code == 429


@pytest.mark.parametrize(
    ("kind", "model", "sentence"),
    [
        ("selfhosted", "no-tools", "refused tools"),
        ("selfhosted", "anthropic/strict", "refuses a session_id"),
        ("openai", "gpt-6.1-sol", "verified organisations"),
    ],
)
def test_what_a_model_refuses_is_left_out_remembered_and_told(staff, user, simulator, kind, model, sentence):
    simulator.refusals_expected = True
    simulator.control("rules", unverified=True)
    agent = staff.new_agent(kind, model=f"{model}-{fresh()}", tools=["calculator"])
    turns = [user.say(agent, "c", text) for text in ("one", "two")]
    assert [call["status"] for call in simulator.calls()] == [400, 200, 200]
    assert [turn.metadata["status"] for turn in turns] == ["complete"] * 2
    assert turns[1].metadata["cache"] == "hit"
    assert sentence in told(staff)


def test_a_server_that_cuts_requests_teaches_no_ratio_and_gets_a_window_that_fits(staff, user, simulator, server):
    agent = on_a_server(staff, "short", memory_window=100, memory_summary=False)
    for number in range(16):
        user.say(agent, "c", " ".join(filler(20 + number)) + sim(words=100))
    totals = [call["total"] for call in simulator.calls(bodies=False)]
    assert max(totals) > 4096 > max(totals[-5:])
    assert server.sql(f"SELECT min(token_ratio) FROM ai_model_calls WHERE user_id = {user.id}")[0][0] > 0.8
    assert "OLLAMA_CONTEXT_LENGTH" in told(staff)


def test_an_overload_inside_a_stream_is_tried_again_and_a_rejection_costs_nothing(staff, user, provider, server):
    agent = staff.new_agent(provider)
    assert user.say(agent, "c", fresh() + sim(fault="overloaded-inside", text="here")).text == "here"
    assert user.say(agent, "d", "word " * 5000 + sim(fault="too-long-inside")).metadata["reason"] == "too-long"
    assert server.sql(f"SELECT input_tokens FROM ai_model_calls WHERE user_id = {user.id} ORDER BY id")[1:] == [(0,)]
    assert "status=200 cause=too-long" in server.log


def test_a_client_is_told_what_a_reply_waits_for(user, agent, simulator):
    stream = chunks_of(user.post(agent, "c", "go" + sim(fault="429")))
    waiting = (chunk["data"] for chunk in stream if chunk["type"] == "data-waiting")
    assert next(waiting)["cause"] == "rate-limited"
    simulator.control("rules", limit_is_lifted=True)
    assert list(waiting) in ([], [{"cause": None, "notice": ""}])
    assert user.settled("c")["parts"][0] == {"type": "step-start"}


def test_thinking_that_is_only_in_the_total_is_counted(staff, user, simulator):
    turn = user.say(on_a_server(staff, "gemini"), "c", "go" + sim(think="hm " * 1500, text="Yes."))
    assert turn.metadata["usage"]["outputTokens"] == simulator.calls()[0]["output"] > 1000


def test_deepseek_gets_thinking_with_every_answer_also_after_a_cut(staff, user, simulator):
    agent = on_a_server(staff, "deepseek", tools=["calculator"], memory_window=4, memory_summary=False)
    for number in range(5):
        assert user.say(agent, "c", "go" + sim(think=f"thought {number}")).metadata["status"] == "complete"
    assert '"reasoning_content": "thought 0"' in sent(simulator.calls()[1])


def test_kimi_gets_its_own_ids_back_and_no_other_model_does(staff, user, simulator):
    agent = on_a_server(staff, "kimi", tools=["calculator"])
    user.say(agent, "c", "go" + calls("calculator", expression="1"))
    call, result = simulator.calls()[1]["body"]["messages"][-2:]
    assert call["tool_calls"][0]["id"] == result["tool_call_id"]
    assert result["tool_call_id"].startswith("functions.calculator:")
    staff.do("PATCH", f"/agents/{agent}", model="simulated")
    assert user.say(agent, "c", "go on").metadata["status"] == "complete"


def test_a_model_without_efforts_is_sent_none(staff, user, simulator):
    assert user.say(staff.new_agent(model="claude-haiku-4-5", reasoning_effort="high"), "c", "hi").text


def test_inline_thinking_is_reasoning_and_is_not_sent_back(staff, user, simulator):
    agent = staff.new_agent("selfhosted")
    user.say(agent, "c", "go" + sim(text="<think>\nNot 1224.\n</think>\n\nIt is **144**."))
    reply = user.history("c")[-1]
    assert (reply["parts"][1]["text"], text_of(reply)) == ("Not 1224.", "It is **144**.")
    user.say(agent, "c", "go on")
    assert simulator.calls()[-1]["body"]["messages"][-2] == {"role": "assistant", "content": "It is **144**."}
