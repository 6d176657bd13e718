"""Each miss has its true cause, and a request that was read whole is no miss."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.client import calls, fresh, sim
from tests.support.processes import until


def cause(user, agent, chat="c", text="", **extra):
    return user.say(agent, chat, text or f"{fresh()} and some more words", **extra).metadata["cache"]


def test_two_chats_of_one_log_that_are_answered_at_once(user, staff, simulator):
    agent = staff.new_agent(memory_mode="user")
    cause(user, agent, "a")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(cause, user, agent, "a", "first" + sim(words=20, rate=25))
        until(lambda: len(simulator.calls()) == 2, "the first to begin")
        assert (cause(user, agent, "b", "second" + sim(words=40, rate=25)), first.result()) == ("hit", "hit")
    assert [cause(user, agent, "b"), cause(user, agent, "a")] == ["other-chat", "hit"]


def test_starting_afresh_and_correcting_the_summary(user, staff):
    agent = staff.new_agent(memory_mode="user")
    cause(user, agent)
    user.do("PUT", f"/memory/summary?agent={agent}", text="She keeps bees.")
    assert [cause(user, agent), cause(user, agent)] == ["summary-changed", "hit"]
    user.do("POST", f"/memory/reset?agent={agent}")
    assert [cause(user, agent), cause(user, agent)] == ["started-afresh", "hit"]
    cause(user, agent, "other")
    user.do("DELETE", "/chats/other")
    assert cause(user, agent) == "history-changed"


def test_a_message_in_a_chat_that_is_not_remembered_leaves_the_logs_cache_alone(user, staff, server):
    agent = staff.new_agent(memory_mode="user")
    cause(user, agent, "apart", temporary=True)
    server.sql(
        f"UPDATE ai_chats SET temporary = false, incognito = false, remembered = false WHERE user_id = {user.id}"
    )
    assert [cause(user, agent, chat) for chat in ("c", "apart", "c", "apart")] == ["first-turn", "hit", "hit", "hit"]


def test_regenerating_a_reply_that_used_a_tool_and_going_back_to_the_first(user, staff, provider, simulator):
    agent = staff.new_agent(provider, tools=["calculator"])
    asking = {"text": "work" + calls("calculator", expression="6*7"), "message_id": "q"}
    cause(user, agent, **asking)
    first_reply = user.history("c")[-1]["metadata"]["key"]
    assert cause(user, agent, **asking, trigger="regenerate-message") == "hit"
    user.do("PATCH", "/chats/c", branch=first_reply)
    assert cause(user, agent) == "hit"
    assert simulator.calls()[-1]["read"] == simulator.calls()[1]["total"]


def test_a_branch_whose_last_request_began_otherwise(user, staff):
    agent = staff.new_agent()
    cause(user, agent, message_id="q")
    first_question = user.history("c")[0]["metadata"]["key"]
    user.do("PATCH", "/me", instructions="Be brief.")
    assert cause(user, agent, message_id="q", messageId="q") == "history-changed"
    user.do("PATCH", "/chats/c", branch=first_question)
    assert cause(user, agent) == "other-branch"


def test_a_deleted_temporary_chat_is_not_taken_for_the_logs_last_request(user, staff):
    agent = staff.new_agent(memory_mode="user")
    cause(user, agent)
    cause(user, agent, "apart", temporary=True)
    user.do("DELETE", "/chats/apart")
    assert cause(user, agent) == "hit"


def test_regenerating_after_an_earlier_reply_was_hidden_is_no_hit(user, agent, server):
    cause(user, agent)
    cause(user, agent, text="again", message_id="q")
    server.sql(f"UPDATE ai_messages SET hidden = true WHERE user_id = {user.id} AND depth = 1")
    assert cause(user, agent, text="again", message_id="q", trigger="regenerate-message") == "history-changed"


def test_answering_an_earlier_turn_of_the_log_again(user, staff):
    agent = staff.new_agent(memory_mode="user")
    cause(user, agent, "a", "first", message_id="q")
    cause(user, agent, "b")
    assert cause(user, agent, "a", "first", message_id="q", trigger="regenerate-message") == "other-branch"
