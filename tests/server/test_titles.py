import pytest

from tests.support.client import fresh, sim
from tests.support.processes import until


@pytest.fixture
def server(full_server):
    return full_server


@pytest.fixture
def staff(server, full_staff):
    return full_staff


def title(user, chat="c"):
    return user.do("GET", f"/chats/{chat}")["title"]


def title_calls(server, user, count=1):
    query = f"SELECT outcome FROM ai_model_calls WHERE user_id = {user.id} AND purpose = 'title' AND outcome != 'unfinished'"
    return until(lambda: len(rows := server.sql(query)) == count and [row[0] for row in rows], "the title's call")


def test_a_chat_of_the_pages_is_titled_once_from_the_cache(server, staff, user, simulator, provider):
    agent = staff.new_agent(provider)
    simulator.control("rules", title={"text": "“Tides at **Aqaba”."})
    user.say_in_the_pages(agent, "c", fresh())
    until(lambda: title(user) == "Tides at **Aqaba", "the title")
    assert user.say_in_the_pages(agent, "c", "more").metadata["cache"] == "hit"
    (call,) = simulator.titles()
    assert call["read"] >= simulator.replies()[0]["total"] - 16
    assert [chat["id"] for chat in user.chats("q=aqaba")] == ["c"]
    assert "Titles" in user.browser_session().open("/chat/c/usage").text


def test_no_other_chat_is_titled_and_a_failed_first_reply_waits_for_its_retry(server, user, agent, simulator):
    user.say(agent, "by-rest", "hello")
    user.say_in_the_pages(agent, "temporary", "hello", temporary=True)
    user.say_in_the_pages(agent, "c", "hello" + sim(fault="error-after-tools"))
    assert simulator.titles() == []
    user.say(agent, "c", "", message_id=user.history("c")[0]["id"], trigger="regenerate-message")
    until(lambda: title(user) == "A short title", "the title")
    assert (len(simulator.titles()), title(user, "by-rest")) == (1, "hello")


def test_it_never_replaces_the_users_own_and_an_answer_is_no_title(server, user, agent, simulator):
    simulator.control("rules", title={"prefill": 1, "text": "Late"})
    user.say_in_the_pages(agent, "c", "hello")
    user.do("PATCH", "/chats/c", title="Mine")
    title_calls(server, user)
    for number, order in enumerate([{"words": 60}, {"fault": "error"}], 2):
        simulator.control("rules", title=order)
        user.say_in_the_pages(agent, f"c{number}", "hello")
        title_calls(server, user, number)
    assert [title(user, chat) for chat in ("c", "c2", "c3")] == ["Mine", "hello", "hello"]


def test_hiding_the_first_turn_takes_the_title(server, staff, user, agent):
    user.say_in_the_pages(agent, "c", "hello")
    until(lambda: title(user) == "A short title", "the title")
    question, reply = user.keys_in("c")
    titles = []
    for action in (f"hide:{reply}", f"hide:{question}", f"unhide:{question}"):
        server.moderate(staff, user, "c", action)
        titles.append(title(user))
    assert titles == ["hello", "", "hello"]


def test_on_a_server_with_no_price_it_gives_way_to_a_reply(server, staff, user, simulator):
    agent = staff.new_agent("selfhosted")
    simulator.control("rules", title={"rate": 1, "words": 30})
    user.say_in_the_pages(agent, "c", "hello")
    until(simulator.titles, "the title's call")
    staff.say(agent, fresh(), "hello")
    assert (title_calls(server, user), title(user)) == (["stopped"], "hello")


def test_staff_can_turn_it_off(server, staff, user, agent, simulator):
    desk = staff.browser_session()
    form = desk.open("/admin/memory/features/").url.removeprefix(server.url)
    desk.submit(form)
    user.say_in_the_pages(agent, "off", "hello")
    desk.submit(form, titles="on")
    user.say_in_the_pages(agent, "c", "hello")
    until(lambda: title(user) == "A short title", "the title")
    assert (len(simulator.titles()), title(user, "off")) == (1, "hello")
