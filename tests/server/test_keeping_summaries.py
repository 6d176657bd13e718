"""What memory must not lose, and what it must not keep."""

import html
import re

import pytest

from tests.server.test_leaving_memory import summarise
from tests.server.test_memory import fill, shown
from tests.support.client import code_of, fresh, sent, sim
from tests.support.processes import until
from tests.support.samples import chatgpt_chat


def save(user, agent, chat, text, **more):
    return user.ask("PUT", f"/memory/summary?agent={agent}&chat={chat}", json={"text": text, **more})


def imported(user, agent, turns):
    said = [fresh() for _ in range(2 * turns)]
    user.upload(agent, [chatgpt_chat("old", said)]).raise_for_status()
    return user.chats()[0]["id"], said


@pytest.mark.parametrize("how", ["delete", "sql", "move"])
def test_a_summary_outlives_a_chat_that_it_never_read(user, staff, agent, server, simulator, how):
    personal = staff.new_agent(memory_mode="user", memory_window=6)
    simulator.control("rules", summary={"text": "THE SUMMARY"})
    fill(user, personal, "long", 5)
    user.say(personal, "short", "a passing question")
    if how == "sql":
        server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id} AND session_id = 'short'")
    else:
        user.do("DELETE", "/chats/short") if how == "delete" else user.do("PATCH", "/chats/short", agent=agent)
    simulator.control("rules", summary={"text": "A later one."})
    assert user.context(personal)["summary"] == "THE SUMMARY"


def test_a_discarded_summary_is_made_again_with_no_message_and_the_users_own_stays(user, staff, server, simulator):
    personal = staff.new_agent(memory_mode="user", memory_window=4)
    user.say(personal, "doomed", "SECRET")
    summarise(user, personal, "kept", server, simulator)
    user.do("DELETE", "/chats/doomed")
    until(lambda: user.context(personal)["summary"] == "A later summary.", "a new summary")
    assert "SECRET" not in sent(simulator.summaries()[-1])

    save(user, personal, "", "MY OWN WORDS").raise_for_status()
    user.do("DELETE", "/chats?all=true")
    user.say(personal, "new", "hello")
    assert "MY OWN WORDS" in shown(simulator)


@pytest.mark.parametrize("mode", ["session", "user"])
def test_looking_at_another_branch_changes_no_summary(user, staff, server, simulator, mode):
    agent = staff.new_agent(memory_mode=mode, memory_window=4)
    user.say(agent, "c", "first", message_id="m")
    user.say(agent, "c", "edited", message_id="m", messageId="m")
    summarise(user, agent, "c", server, simulator)
    before = until(lambda: not (now := user.context(agent, "c"))["summary_pending"] and now, "the last summary")
    simulator.control("rules", summary={"text": "One too many."})
    old, new = user.history("c")[0]["metadata"]["branches"]

    user.do("PATCH", "/chats/c", branch=old)
    user.do("PATCH", "/chats/c", branch=new)
    user.browser_session().open(f"/chat/c?m={old}").raise_for_status()
    assert user.context(agent, "c") == before
    user.say(agent, "c", "go on")
    assert before["summary"] in shown(simulator)


def test_save_notices_a_summary_that_came_meanwhile_and_clear_can_be_undone(user, staff, simulator):
    agent = staff.new_agent(memory_window=4)
    simulator.control("rules", summary={"text": "THE NEW ONE", "prefill": 1})
    fill(user, agent, "c", 3)
    seen = user.context(agent, "c")
    assert (seen["summary"], seen["summary_pending"]) == ("", True)
    until(lambda: not user.context(agent, "c")["summary_pending"], "the summary")
    assert code_of(save(user, agent, "c", "Mine.", version=seen["summary_version"])) == (409, "summary_changed")

    page, panel = user.browser_session(), f"/memory?agent={agent}&chat=c"
    refused = html.unescape(page.submit(panel, action="save", summary="Mine.", version=seen["summary_version"]).text)
    assert re.search(r"THE NEW ONE.*>Mine\.</textarea>", refused, re.S)
    page.submit(panel, action="clear")
    assert user.context(agent, "c")["summary"] == ""
    page.submit(panel, action="undo")
    user.say(agent, "c", "go on")
    assert "THE NEW ONE" in shown(simulator)


def test_turns_that_are_cut_while_the_user_saves_are_summarised_after_their_words(user, staff, simulator):
    agent = staff.new_agent(memory_window=4)
    simulator.control("rules", summary={"text": "OF THE CUT TURNS", "prefill": 1})
    said, _ = fill(user, agent, "c", 3)
    save(user, agent, "c", "Mine.").raise_for_status()
    until(lambda: user.context(agent, "c")["summary"] == "Mine.\n\nOF THE CUT TURNS", "both")
    assert said[0] in sent(simulator.summaries()[-1])


def test_regenerate_in_an_imported_chat_sends_its_history(user, staff, simulator):
    personal = staff.new_agent(memory_mode="user")
    chat, said = imported(user, personal, turns=3)
    assert user.context(personal, chat)["messages"] == 6
    user.say(personal, chat, "", messages=[user.history(chat)[4]], trigger="regenerate-message")
    assert [text in shown(simulator) for text in said] == [True] * 5 + [False]
    user.say(personal, chat, "go on")
    assert [text in shown(simulator) for text in said] == [True] * 5 + [False]


@pytest.mark.parametrize("mode", ["session", "user"])
def test_a_long_imported_chat_is_cut_with_a_line_and_a_summary_of_all_that_is_cut(user, staff, simulator, mode):
    agent = staff.new_agent(memory_mode=mode, memory_window=8)
    chat, said = imported(user, agent, turns=40)
    assert "outside the agent" in user.browser_session().open(f"/chat/{chat}").text
    promised = user.context(agent, chat)["messages"]
    simulator.control("rules", summary={"text": "ALL OF IT"})
    user.say(agent, chat, "go on")
    assert "ALL OF IT" in shown(simulator)
    assert sum(text in shown(simulator) for text in said) == promised
    read = "".join(map(sent, simulator.calls()))
    assert [text for text in said if text not in read] == []


def test_start_afresh_forgets_a_turn_that_is_still_being_answered(user, staff, simulator):
    personal = staff.new_agent(memory_mode="user")
    with user.post(personal, "slow", "ZEBRAS" + sim(words=3000, rate=20)):
        user.do("POST", f"/memory/reset?agent={personal}")
        user.do("POST", "/chats/slow/stop")
    user.settled("slow")
    user.say(personal, "new", "hello")
    assert "ZEBRAS" not in shown(simulator)
    assert user.search(personal, "zebras") == []


@pytest.mark.parametrize("mode", ["session", "user"])
@pytest.mark.parametrize("rule", ["declined", "filtered"])
def test_a_refused_turn_is_left_out_and_says_so(user, staff, simulator, mode, rule):
    agent = staff.new_agent(memory_mode=mode)
    simulator.refusals_expected = True
    simulator.control("rules", **{rule: "FORBIDDEN"})
    user.say(agent, "c", "EARLIER")
    assert user.say(agent, "c", "FORBIDDEN").metadata["leftOut"] is True
    assert user.say(agent, "c", "hello").text
    assert "EARLIER" in shown(simulator)
    assert "FORBIDDEN" not in user.search(agent, "forbidden", chat="c")
    page = user.browser_session()
    assert "left out of what the agent sees" in page.open("/chat/c").text
    page.submit("/chat/c/remember", message=user.history("c")[2]["metadata"]["key"], text="FORBIDDEN")
    assert user.notes() == []


def test_a_refused_turn_stays_out_after_a_new_try_that_fails(user, staff, simulator):
    personal, simulator.refusals_expected = staff.new_agent(memory_mode="user"), True
    simulator.control("rules", filtered="FORBIDDEN")
    user.say(personal, "c", "FORBIDDEN")
    staff.do("PATCH", f"/agents/{personal}", model="unknown")
    simulator.control("rules")
    retried = user.say(personal, "c", "", messages=user.history("c")[:1], trigger="regenerate-message")
    assert retried.metadata["reason"] == "unknown-model"
    user.say(personal, "other", "hello")
    assert "FORBIDDEN" not in shown(simulator)


def test_a_long_chat_that_joins_the_log_does_not_crowd_out_the_turns_before_it(user, staff, simulator):
    personal = staff.new_agent(memory_mode="user", memory_max_tokens=2000)
    user.upload(personal, [chatgpt_chat("long", ["word " * 200] * 80)])
    long = user.chats()[0]["id"]
    simulator.control("rules", echo="LIVE FACT")
    user.say(personal, "live", "LIVE FACT")
    user.say(personal, long, "go on")
    assert "LIVE FACT" in shown(simulator)
    assert len(simulator.summaries()) < 8


def test_a_message_that_is_shown_again_returns_to_the_summary(user, staff, server, simulator):
    agent, desk = staff.new_agent(memory_window=4), staff.browser_session()
    simulator.control("rules", echo="RUDE|KIND")
    for text in ("RUDE", "KIND", "a", "b"):
        user.say(agent, "c", text)
    ((chat_id,),) = server.sql(f"SELECT id FROM ai_chats WHERE user_id = {user.id}")
    key = user.history("c")[0]["metadata"]["key"]
    for action, summary in (("hide", "Said: KIND"), ("unhide", "Said: KIND RUDE")):
        desk.submit(f"/admin/memory/chat/{chat_id}/change/", action=f"{action}:{key}")
        user.say(agent, "c", "go on")
        assert f"{summary}\\n" in shown(simulator)
