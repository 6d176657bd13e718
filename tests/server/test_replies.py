"""A reply belongs to the server: it outlives its readers, and keeps its text however it ends."""

import pytest

from tests.support.client import Turn, calls, chunks_of, fresh, read_some, sim, text_of
from tests.support.processes import until


def was_cancelled(simulator):
    return until(lambda: simulator.calls()[0].get("cancelled"), "the provider call to be cancelled")


def test_a_reload_picks_the_reply_up_whole(user, agent, simulator):
    read_some(user.post(agent, "c", "go" + sim(words=150, rate=75)))
    resumed = Turn(list(chunks_of(user.resume(agent, "c"))))
    assert resumed.text == simulator.calls()[0]["answer"] == text_of(user.settled("c"))
    assert user.resume(agent, "c").status_code == user.resume(agent, "unknown").status_code == 204


def test_stop_after_a_disconnect_cancels_upstream_and_keeps_the_text(user, staff, provider, simulator):
    agent = staff.new_agent(provider)
    seen = read_some(user.post(agent, "c", "go" + sim(words=3000, rate=50)))
    user.do("POST", "/chats/c/stop")
    stored = user.history("c")[-1]
    assert stored["metadata"]["status"] == "stopped"
    assert text_of(stored).startswith(seen)
    assert was_cancelled(simulator)
    assert user.say(agent, "c", "again").metadata["status"] == "complete"


def test_stop_before_the_first_token_leaves_a_usable_chat(user, staff, provider):
    agent = staff.new_agent(provider, static_tokens=8)
    with user.post(agent, "c", "go" + sim(prefill=30)):
        user.do("POST", "/chats/c/stop")
    assert text_of(user.history("c")[-1]) == ""
    assert user.say(agent, "c", "again").metadata["status"] == "complete"


def test_a_burst_of_deltas_loses_none(user, agent, simulator):
    with user.socket() as socket:
        socket.send(agent, "c", "go" + sim(words=20_000), html=True)
        frames = socket.until_done()
    turn = Turn([frame["chunk"] for frame in frames[1:-1]])
    assert turn.text == simulator.calls()[0]["answer"]
    assert turn.of_type("data-html")
    assert [frame["sequence"] for frame in frames[1:-1]] == list(range(len(frames) - 2))


@pytest.mark.parametrize(("fault", "reason"), [("error", "provider-error"), ("eof", "cut-off"), ("drop", "cut-off")])
def test_a_failure_midway_keeps_the_text_and_says_why(user, staff, provider, fault, reason):
    agent = staff.new_agent(provider)
    turn = user.say(agent, "c", "go" + sim(fault=fault, rate=500), message_id="m")
    stored = user.history("c")[-1]
    assert text_of(stored) == turn.text != ""
    assert (stored["metadata"]["status"], stored["metadata"]["reason"]) == ("failed", reason)
    assert turn.chunks[-1] == {"type": "error", "errorText": stored["metadata"]["notice"]}
    assert user.say(agent, "c", "again").metadata["status"] == "complete"


def test_a_rate_limit_is_waited_out(user, staff, provider, simulator):
    assert user.say(staff.new_agent(provider), "c", fresh() + sim(fault="429-once")).metadata["status"] == "complete"
    assert [call["status"] for call in simulator.calls()] == [429, 200]


def test_so_is_one_that_comes_inside_the_stream(user, staff, provider, simulator):
    assert user.say(staff.new_agent(provider), "c", fresh() + sim(fault="429-inside", text="Whole.")).text == "Whole."
    assert len(simulator.calls()) == 2


def test_an_unknown_model_says_so(user, staff, provider):
    assert (
        "does not know this model"
        in user.say(staff.new_agent(provider, model="unknown"), "c", "hi").chunks[-1]["errorText"]
    )


def test_a_wrong_key_or_a_silent_provider_says_so(own_server, simulator):
    server = own_server(ANTHROPIC_API_KEY="wrong-sesame", RAWI_PROVIDER_TIMEOUT=1).start()
    user = server.administrator()
    refused = user.say("anthropic", "a", "hello")
    assert "API key" in refused.chunks[-1]["errorText"]
    assert "sesame" not in str(refused) + server.log
    assert server.tables_holding("sesame") == []
    silent = user.say("openai", "b", "hello" + sim(fault="silent"))
    assert silent.metadata["reason"] == "silent"
    assert text_of(user.history("b")[-1]) == silent.text != ""
    assert user.say("openai", "b", "again").metadata["status"] == "complete"


def test_a_chat_deleted_in_plain_sql_ends_its_reply_and_stays_deleted(user, agent, server, simulator):
    response = user.post(agent, "c", "go" + sim(words=3000, rate=50))
    until(simulator.calls, "the call")
    server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}")
    assert was_cancelled(simulator)
    assert list(chunks_of(response))[-1]["type"] == "finish"
    assert server.sql(f"SELECT count(*) FROM ai_messages WHERE user_id = {user.id}") == [(0,)]


def test_after_kill_9_the_text_is_kept_and_the_chat_goes_on(own_server):
    server = own_server(RAWI_TOOL_MODULES="tests.support.tools").start()
    user = server.administrator()
    agent = user.new_agent(tools=["block"])
    with user.post(agent, "tool", "go" + calls("block", seconds=60)):
        seen = read_some(user.post(agent, "text", "go" + sim(words=3000, rate=50)), 700)
        server.kill()
    server.let_heartbeats_go_stale()
    server.start()
    text, tool = user.settled("text"), user.settled("tool")
    assert text["metadata"]["status"] == tool["metadata"]["status"] == "interrupted"
    assert text_of(text).startswith(" ".join(seen.split(" ")[:3]))
    assert len(text_of(text).split()) >= len(seen.split()) - 50
    assert tool["parts"][-1]["state"] == "output-error"
    assert [user.say(agent, chat, "again").metadata["status"] for chat in ("text", "tool")] == ["complete"] * 2


def test_each_call_logs_one_line_with_no_text(user, agent, server):
    secret = fresh()
    usage = user.say(agent, "c", secret + sim(text=secret)).metadata["usage"]
    (line,) = [line for line in server.log.splitlines() if f"agent={agent}" in line]
    assert "trace_id=" in line
    assert f"input={usage['inputTokens']}" in line
    assert secret not in server.log
