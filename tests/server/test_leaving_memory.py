"""What the log keeps when a chat or an agent joins or leaves it."""

import pytest

from tests.server.test_memory import fill, shown, stored_summaries
from tests.support.client import fresh
from tests.support.processes import until
from tests.support.samples import chatgpt_chat


@pytest.fixture
def personal(staff):
    return staff.new_agent(memory_mode="user", memory_window=4)


def summarise(user, agent, chat, server, simulator):
    """Fill the agent's window until it has a summary, and return that."""
    summary = fresh("summary")
    simulator.control("rules", summary={"text": summary})
    fill(user, agent, chat, 4)
    until(lambda: summary in stored_summaries(server, user), "the summary")
    simulator.control("rules", summary={"text": "A later summary."})
    return summary


def test_a_chat_that_moves_out_of_the_log_takes_its_words_and_their_summary(user, personal, agent, server, simulator):
    summary = summarise(user, personal, "moved", server, simulator)
    user.say(personal, "moved", "zebras")
    user.do("PATCH", "/chats/moved", agent=agent)

    assert stored_summaries(server, user) == []
    user.say(personal, "other", "hello")
    assert "zebras" not in shown(simulator)
    assert summary not in shown(simulator)
    assert user.search(personal, "zebras") == []


def test_a_chat_that_moves_into_the_log_brings_its_turns(user, personal, agent, simulator):
    user.say(agent, "moved", "lions")
    user.say(agent, "moved", "zebras")
    user.do("PATCH", "/chats/moved", agent=personal)

    user.say(personal, "other", "hello")
    assert "zebras" in shown(simulator)
    assert "lions" in shown(simulator)
    assert user.search(personal, "lions")[0] == "lions"


def test_an_agent_that_leaves_the_log_leaves_the_summaries_of_those_that_stay(user, staff, personal, server, simulator):
    leaving = staff.new_agent(memory_mode="user")
    user.say(leaving, "theirs", "zebras")
    summary = summarise(user, personal, "mine", server, simulator)
    staff.do("PATCH", f"/agents/{leaving}", memory_mode="session")

    assert summary not in stored_summaries(server, user)
    assert user.search(personal, "zebras") == []


def test_a_chat_that_is_not_to_be_remembered_remembers_only_itself(user, personal, simulator):
    user.say(personal, "ordinary", "lions")
    user.upload(personal, [chatgpt_chat("private", ["zebras", "Noted."], is_do_not_remember=True)])
    (private,) = [chat["id"] for chat in user.chats() if chat["title"] == "private"]

    user.say(personal, private, "giraffes")
    assert "zebras" in shown(simulator)
    assert "lions" not in shown(simulator)
    user.say(personal, "ordinary", "hello")
    assert "zebras" not in shown(simulator)
    assert "giraffes" not in shown(simulator)


def test_an_agent_that_begins_to_keep_chats_keeps_nothing_from_before(user, staff, simulator):
    agent = staff.new_agent(memory_mode="none")
    user.say(agent, "c", "zebras")
    staff.do("PATCH", f"/agents/{agent}", memory_mode="session")

    user.say(agent, "c", "hello")
    assert "zebras" not in shown(simulator)
    assert len(user.history("c")) == 2
