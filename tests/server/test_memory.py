"""What the model is shown."""

import pytest

from tests.support.client import calls, code_of, fresh, read_some, sent, sim
from tests.support.processes import until


def shown(simulator):
    return sent(simulator.replies()[-1])


def fill(user, agent, chat, turns):
    said = [fresh() for _ in range(turns)]
    return said, [user.say(agent, chat, text) for text in said]


def stored_summaries(server, user):
    own_windows = f"SELECT id FROM ai_windows WHERE user_id = {user.id}"
    rows = server.sql(f"SELECT text FROM ai_summaries WHERE window_id IN ({own_windows}) ORDER BY id")
    return [text for (text,) in rows if text]


def test_none_sees_one_message_and_keeps_only_its_usage(user, staff, server, simulator):
    agent, secret = staff.new_agent(memory_mode="none"), fresh()
    user.say(agent, "c", secret)
    user.say(agent, "c", "again")
    user.say(agent, None, "with no id")
    assert secret not in sent(simulator.calls()[1])
    assert user.chats() == user.chats(f"q={secret}") == []
    server.sql(f"UPDATE ai_messages SET heartbeat = heartbeat - 60 WHERE user_id = {user.id}")
    until(lambda: server.sql(f"SELECT id FROM ai_chats WHERE user_id = {user.id}") == [], "the purge")
    assert server.tables_holding(secret) == []
    assert server.sql(f"SELECT count(*) FROM ai_model_calls WHERE user_id = {user.id}") == [(3,)]


def test_user_memory_crosses_chats_and_agents_but_not_users_or_projects(user, staff, simulator):
    project, secret = fresh(), fresh()
    staff.do("POST", "/projects", slug=project, name=project)
    one, two = (staff.new_agent(name, memory_mode="user") for name in ("anthropic", "openai"))
    elsewhere, session = staff.new_agent(memory_mode="user", project=project), staff.new_agent()
    staff.say(one, None, secret)
    for who, agent, remembered in [
        (staff, two, True),
        (user, one, False),
        (staff, elsewhere, False),
        (staff, session, False),
    ]:
        who.say(agent, fresh(), "what did I say?")
        assert (secret in shown(simulator)) == remembered
    assert code_of(user.post(elsewhere, "c", "hello")) == (404, "agent_not_found")


def test_turns_join_the_log_whole_as_they_finish(user, staff, simulator):
    agent = staff.new_agent(memory_mode="user")
    with user.post(agent, "slow", "SLOW" + sim(words=3000, rate=20)):
        quick = user.say(agent, "quick", "QUICK")
        assert "SLOW" not in next(sent(call) for call in simulator.calls() if "QUICK" in call["question"])
        user.do("POST", "/chats/slow/stop")
    user.say(agent, "third", "hello")
    assert shown(simulator).index("QUICK") < shown(simulator).index(quick.text[:80]) < shown(simulator).index("SLOW")


def test_the_window_moves_in_steps_with_a_summary_made_on_the_cached_prefix(user, staff, provider, simulator):
    said, turns = fill(user, staff.new_agent(provider, memory_window=8, tools=["calculator"]), "c", 8)
    assert [turn.metadata["cache"] for turn in turns] == ["first-turn", *["hit"] * 4, "window-moved", "hit", "hit"]
    assert [text in shown(simulator) for text in said] == [False] * 3 + [True] * 5
    summary, filled = simulator.summaries()[0], simulator.replies()[4]
    assert summary["read"] == filled["total"]
    assert summary["body"]["tools"] == filled["body"]["tools"]
    assert summary["answer"][:100] in shown(simulator)


@pytest.mark.parametrize("letter", "aب北")
def test_the_token_limit_holds_by_the_providers_own_count(user, staff, simulator, letter):
    agent = staff.new_agent(memory_max_tokens=3000, memory_window=200, memory_summary=False)
    for _ in range(22):
        user.say(agent, "c", letter * 800 + sim(words=5))
    history = [call["total"] - simulator.calls()[0]["total"] for call in simulator.calls()]
    assert 2400 < max(history) <= 3150
    assert min(history[10:]) >= 1300


def test_a_request_that_is_too_long_is_cut_and_tried_once_more(user, staff, provider, simulator):
    agent, simulator.refusals_expected = staff.new_agent(provider, memory_summary=False), True
    fill(user, agent, "c", 6)
    simulator.control("rules", context=simulator.calls()[-1]["total"])
    assert user.say(agent, "c", "more").metadata["cache"] == "window-moved"
    assert user.say(agent, "c", "word " * 3000).metadata["reason"] == "too-long"
    assert [call["status"] for call in simulator.calls()[6:]] == [400, 200, 400, 400]
    assert user.say(agent, "c", "short again").metadata["cache"] == "hit"  # the refused message cost no memory


def test_a_slow_summary_is_left_behind_and_joins_later(user, staff, server, simulator):
    agent = staff.new_agent(memory_window=12)
    simulator.control("rules", summary={"prefill": 5, "text": "LATE NOTES"})
    fill(user, agent, "c", 8)
    assert "LATE NOTES" not in shown(simulator)
    until(lambda: stored_summaries(server, user), "the summary")
    assert user.say(agent, "c", "more").metadata["cache"] == "window-moved"
    assert "LATE NOTES" in shown(simulator)


def test_a_failed_summary_loses_no_turn_and_is_made_again(user, staff, server, simulator):
    agent = staff.new_agent(memory_window=12)
    simulator.control("rules", summary={"fault": "error"})
    said, turns = fill(user, agent, "c", 8)
    assert {turn.metadata["status"] for turn in turns} == {"complete"}
    until(lambda: server.sql(f"SELECT failures FROM ai_windows WHERE user_id = {user.id}") == [(2,)], "two failures")
    fill(user, agent, "c", 1)
    assert len(simulator.summaries()) == 2
    server.sql(f"UPDATE ai_windows SET failed_at = failed_at - 300 WHERE user_id = {user.id}")
    simulator.control("rules")
    user.say(agent, "c", "more")
    assert until(lambda: stored_summaries(server, user), "the summary")
    assert said[0] in sent(simulator.summaries()[-1])


def test_words_before_a_tool_call_are_no_summary(user, staff, server, simulator):
    agent = staff.new_agent(memory_window=4, tools=["calculator"])
    simulator.control("rules", summary={"tools": [[{"name": "calculator", "input": {}}]] * 4, "preamble": "Looking."})
    fill(user, agent, "c", 3)
    until(lambda: server.sql(f"SELECT failures FROM ai_windows WHERE user_id = {user.id}") == [(1,)], "a failure")
    assert stored_summaries(server, user) == []
    assert simulator.summaries()[0]["answer"] == "Looking."


@pytest.mark.parametrize("how", ["api", "sql"])
def test_a_deleted_chat_leaves_every_summary_even_one_in_flight(user, staff, server, simulator, how):
    agent, secret = staff.new_agent(memory_mode="user", memory_window=4), fresh()
    simulator.control("rules", summary={"text": secret})
    user.say(agent, "doomed", secret)
    fill(user, agent, "kept", 3)
    simulator.control("rules", summary={"text": secret, "prefill": 1.5})
    fill(user, agent, "kept", 1)
    assert secret in stored_summaries(server, user)
    assert until(lambda: len(simulator.summaries()) == 2, "a summary in flight")
    simulator.control("rules", summary={"text": "CLEAN"})
    user.do("DELETE", "/chats/doomed") if how == "api" else server.sql(
        f"DELETE FROM ai_chats WHERE user_id = {user.id} AND session_id = 'doomed'"
    )
    until(lambda: "ended" in simulator.summaries()[1], "the summary's end")
    user.say(agent, "kept", "what do you know?")
    until(lambda: set(stored_summaries(server, user)) == {"CLEAN"}, "a new summary")
    assert secret not in shown(simulator) + sent(simulator.summaries()[-1])
    assert server.tables_holding(secret) == []


def test_an_edit_before_the_cut_drops_the_summary_of_the_old_branch(user, staff, simulator):
    agent = staff.new_agent(memory_window=4)
    user.say(agent, "c", "first", message_id="m")
    fill(user, agent, "c", 4)
    assert "earlier_summary" in shown(simulator)
    user.say(agent, "c", "edited", message_id="m", messageId="m")
    user.say(agent, "c", "next")
    assert "earlier_summary" not in shown(simulator)
    assert "edited" in shown(simulator)


@pytest.mark.parametrize("mode", ["session", "user"])
def test_an_edit_of_a_summarised_turn_goes_back_to_the_summary_before(user, staff, server, simulator, mode):
    agent = staff.new_agent(memory_window=8, memory_mode=mode)
    simulator.control("rules", summary={"text": "OLDER NOTES"})
    fill(user, agent, "c", 7)
    simulator.control("rules", summary={"text": "READ THE SECRET"})
    user.say(agent, "c", "SECRET", message_id="m")
    fill(user, agent, "c", 1)
    assert "READ THE SECRET" in shown(simulator)
    simulator.control("rules", summary={"text": "CLEAN"})
    user.say(agent, "c", "edited", message_id="m", messageId="m")
    assert "SECRET" not in shown(simulator)
    until(lambda: "CLEAN" in stored_summaries(server, user), "the summary to be made again")
    assert "OLDER NOTES" in sent(simulator.summaries()[-1])


def test_an_edit_at_the_start_of_the_window_brings_back_the_turns_before_it(user, staff, simulator):
    agent = staff.new_agent(memory_window=8)
    said, _ = fill(user, agent, "c", 3)
    user.say(agent, "c", "first in the window", message_id="m")
    fill(user, agent, "c", 2)
    assert said[-1] not in shown(simulator)
    assert "first in the window" in shown(simulator)
    user.say(agent, "c", "edited", message_id="m", messageId="m")
    assert all(text in shown(simulator) for text in said)


def test_an_edit_in_an_old_chat_leaves_the_summary_of_the_others(user, staff, simulator):
    agent = staff.new_agent(memory_window=4, memory_mode="user")
    simulator.control("rules", summary={"text": "YEARS OF NOTES"})
    user.say(agent, "old", "first", message_id="m")
    fill(user, agent, "new", 8)
    user.say(agent, "old", "edited", message_id="m", messageId="m")
    assert "YEARS OF NOTES" in shown(simulator)


def test_an_agent_changed_to_none_adds_nothing_to_its_old_chats(user, staff, agent, simulator):
    user.say(agent, "c", "SECRET")
    staff.do("PATCH", f"/agents/{agent}", memory_mode="none")
    assert user.say(agent, "c", "hello").text
    assert "SECRET" not in shown(simulator)
    assert len(user.history("c")) == 2
    read_some(user.post(agent, "c", "go" + sim(words=5000, rate=50)))
    assert code_of(user.post(agent, "c", "more")) == (409, "chat_busy")
    assert read_some(user.resume(agent, "c"))
    user.do("POST", "/chats/c/stop")
    until(lambda: simulator.calls()[-1].get("cancelled"), "the provider call to be cancelled")


def test_a_chat_survives_a_change_of_model_provider_tools_or_prompt(user, staff, simulator):
    agent = staff.new_agent(tools=["calculator"])
    user.say(agent, "c", "sum" + calls("calculator", expression="1234*5678"))
    changes = [
        {"system_prompt": "New."},
        {"model": "claude-opus-5-5"},
        {"provider": "openai"},
        {"tools": []},
        {"provider": "anthropic"},
    ]
    for change in changes:
        staff.do("PATCH", f"/agents/{agent}", **change)
        assert user.say(agent, "c", "and?" + sim(think="Hm.")).metadata["cache"] == "agent-changed"
        assert "7006652" in shown(simulator)


def test_refused_reasoning_is_dropped_for_good(user, agent, simulator):
    simulator.refusals_expected = True
    user.say(agent, "c", "one" + sim(think="FIRST THOUGHT"))
    simulator.control("rules", refuse_thinking=True)
    assert user.say(agent, "c", "two").metadata["status"] == "complete"
    simulator.control("rules")
    assert user.say(agent, "c", "three").metadata["cache"] == "hit"
    assert [call["status"] for call in simulator.calls()] == [200, 400, 200, 200]
    assert '"thinking": "FIRST' not in shown(simulator)
