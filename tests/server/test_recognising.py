"""Which chat a history belongs to, when its client sends no id."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import openai
import pytest

from tests.support import SEEDS
from tests.support.client import NOTE_TOOLS, calls, fresh, noting, sent, sim, text_of
from tests.support.openai_client import Talk, cached, function, said
from tests.support.processes import until

RETRY = {"extra_headers": {"x-stainless-retry-count": "1"}}


def shown(user, chat):
    return [text_of(message) for message in user.history(chat["id"])]


@pytest.mark.parametrize("mode", ["session", "linked", "user"])
@pytest.mark.parametrize("keep", [3, 4])
def test_a_window_that_slides_loses_neither_turns_nor_its_system_message(user, staff, simulator, mode, keep):
    talk = Talk(user.openai(), staff.new_agent(memory_mode=mode), said("system", "Be a pirate."))
    for number in range(5):
        answer = talk.ask(keep=keep if number > 1 else 0)
        talk.history[-1]["content"] = f" {talk.history[-1]['content']}\n"
    assert all(text in sent(simulator.calls()[-1]) for text in ("pirate", talk.texts[0]))
    assert cached(answer) == simulator.calls()[-2]["total"]
    assert [shown(user, chat) for chat in user.chats()] == [[text.strip() for text in talk.texts]]


def test_an_edited_history_and_one_from_elsewhere_each_start_a_chat_that_holds_it(user, agent, simulator):
    call = {"id": "functions.f:0", "type": "function", "function": {"name": "f", "arguments": "not JSON"}}
    elsewhere = [
        said("assistant", "Welcome!"),
        said("user", "zebra"),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "functions.f:0", "content": "stripes"},
        said("assistant", "Striped."),
    ]
    talk = Talk(user.openai(), agent, *elsewhere)
    talk.ask()
    talk.ask()
    assert all(text in sent(simulator.calls()[-1]) for text in ("Welcome!", "zebra", "stripes"))
    (first,) = user.chats("q=zebra")
    before = shown(user, first)
    for place, content in ((1, "horse"), (3, "spots"), (4, "Spotted.")):
        talk.history[place] = talk.history[place] | {"content": content}
        talk.ask()
        assert content in sent(simulator.calls()[-1])
    assert (len(user.chats()), shown(user, first)) == (4, before)


def test_an_exchange_that_two_different_chats_end_in_names_neither(user, agent, simulator):
    client, thanks = user.openai(), "thanks" + sim(text="Welcome.")
    talks = [Talk(client, agent) for _ in range(2)]
    for talk in talks:
        talk.ask()
        talk.ask(thanks)
    talks[0].ask(keep=3)
    assert not any(talk.texts[0] in sent(simulator.calls()[-1]) for talk in talks)
    talks[1].ask()
    assert len(user.chats()) == 3


def test_two_chats_that_begin_alike_stay_two_and_nobody_gets_anothers(user, staff, agent):
    talks = [Talk(who.openai(), agent) for who in (user, user, staff.new_user())]
    for text in ("hi" + sim(text="Hello."), "", ""):
        for talk in talks:
            talk.ask(text)
    assert sorted(shown(user, chat) for chat in user.chats()) == sorted(talk.texts for talk in talks[:2])


def test_requests_for_a_title_leave_the_chat_as_it_was(user, agent, simulator):
    talk = Talk(user.openai(), agent, said("system", "You are helpful. It is 12:00 now."))
    talk.ask()
    talk.history[0] = said("system", "You are helpful. It is 12:01 now.")
    talk.ask()
    (chat,) = user.chats()
    talk.send([said("system", "Name chats."), *talk.history[1:], said("user", "A title?")])
    talk.send([*talk.history, said("system", "A title!")])
    assert shown(user, chat) == talk.texts
    talk.send([*talk.history, said("user", "A title, please.")])  # which cannot be told from a turn, until the next
    quoted = list(talk.history)
    talk.streams = True
    with ThreadPoolExecutor() as pool:
        running = pool.submit(talk.ask, "at length" + sim(words=30, rate=20))
        until(lambda: "at length" in sent(simulator.calls()[-1]), "the next turn")
        assert "A title" not in sent(simulator.calls()[-1])
        Talk(talk.client, agent).send([*quoted, said("user", "A title, now.")])
    assert cached(running.result()) >= simulator.calls()[1]["total"]
    assert shown(user, chat) == talk.texts


def test_an_sdks_own_retry_makes_no_second_chat_and_repeats_no_work(user, staff, simulator):
    agent = staff.new_agent(tools=["calculator"])
    talk = Talk(user.openai(max_retries=1), agent, tools=[function("weather")])
    rounds = [[{"name": "calculator", "input": {"expression": "6*7"}}]]
    talk.ask(fresh() + sim(tools=rounds, fault="error-after-tools"))
    assert len(simulator.calls()) == 3
    for step in (lambda: talk.ask("go" + calls("weather")), lambda: talk.give_results("warm")):
        answer, count = step(), len(simulator.calls())
        again = talk.send(talk.history[:-1], **RETRY)
        assert (again.choices, again.usage, len(simulator.calls())) == (answer.choices, answer.usage, count)
    assert len(user.chats()) == 1

    with pytest.raises(openai.APITimeoutError):
        Talk(user.openai(max_retries=1, timeout=0.7), agent).ask(fresh() + sim(words=900, rate=30))
    assert len(user.chats()) == 2


def test_asking_again_is_another_version_and_a_stopped_reply_is_gone_on_from(user, agent, simulator):
    client = user.openai()
    talk = Talk(client, agent)
    talk.ask()
    talk.ask()
    del talk.history[-1]
    talk.go_on()
    talk.history.append(said("user", "at length" + sim(words=900, rate=30)))
    with client.chat.completions.create(model=agent, messages=talk.history, stream=True) as stream:
        talk.history.append(
            said("assistant", "".join(chunk.choices[0].delta.content or "" for chunk in islice(stream, 8)))
        )
    talk.ask()
    (chat,) = user.chats()
    history = user.history(chat["id"])
    assert (len(history), len(history[3]["metadata"]["branches"]), history[5]["metadata"]["status"]) == (
        8,
        2,
        "stopped",
    )


def test_results_may_come_late_or_otherwise_and_a_call_may_be_dropped(user, agent, simulator):
    talk = Talk(user.openai(), agent, tools=[function("weather")])
    talk.ask("go" + calls("weather"))
    talk.give_results("warm")
    del talk.history[-2:]
    talk.give_results("cold")
    assert ("cold" in sent(simulator.calls()[-1]), '"warm"' in sent(simulator.calls()[-1])) == (True, False)
    talk.ask("again" + calls("weather"))
    talk.history.append({"role": "tool", "tool_call_id": talk.history[-1]["tool_calls"][0]["id"], "content": "snowy"})
    talk.ask("never mind" + calls("weather"))
    assert "snowy" in sent(simulator.calls()[-1])
    talk.ask()
    assert len(user.chats()) == 1


def test_a_named_chat_needs_no_history_and_goes_on_in_the_pages(user, agent, simulator):
    user.say(agent, "c", "zebra")
    naming = {"extra_headers": {"X-Chat-Id": "c"}, "tools": [function("weather")]}
    for _ in range(2):
        Talk(user.openai(), agent, said("system", "Be a pirate."), **naming).ask("yes")
    assert "zebra" in sent(simulator.calls()[-1])
    Talk(user.openai(), agent, **naming).ask("go" + calls("weather"))
    assert "waiting for the app" in user.browser_session().open("/chat/c").text
    turn = user.say(agent, "c", "now" + calls("weather"))
    assert (turn.metadata["status"], turn.metadata["cache"], "pirate" in sent(simulator.calls()[-1])) == (
        "complete",
        "hit",
        True,
    )
    assert (len(user.chats()), len(user.history("c"))) == (1, 10)


def test_an_agent_that_keeps_nothing_gets_the_history_as_it_is_and_from_the_cache(user, staff, server, simulator):
    agent = staff.new_agent(memory_mode="none", memory_window=2)
    talk = Talk(user.openai(), agent, said("system", code := fresh()), tools=[function("weather")])
    talk.ask(code)
    talk.ask("go" + calls("weather"))
    talk.give_results(code)
    talk.ask()
    made = simulator.calls()
    assert [call["read"] for call in made[1:]] == [call["total"] for call in made[:-1]]
    assert (len(made[-1]["body"]["messages"]), "<context>" in sent(made[-1]), user.chats()) == (7, False, [])
    server.sql(f"UPDATE ai_messages SET heartbeat = heartbeat - 60 WHERE user_id = {user.id}")
    until(lambda: not server.sql(f"SELECT 1 FROM ai_chats WHERE user_id = {user.id}"), "its turns to be deleted")


def test_moderation_notes_and_summaries_hold_on_this_route(user, staff, server, simulator):
    agent = staff.new_agent(memory_mode="linked", tools=NOTE_TOOLS, memory_window=8)
    talk = Talk(user.openai(), agent, response_format={"type": "json_object"})
    talk.ask("I keep bees." + noting("Keeps bees.", "I keep bees"))
    talk.ask(rude := fresh())
    server.sql(f"UPDATE ai_messages SET hidden = true WHERE user_id = {user.id} AND depth = 2")
    for _ in range(5):
        talk.ask()
    assert not any(rude in sent(call) for call in simulator.calls()[3:])
    assert "JSON object" not in sent(simulator.summaries()[0])
    assert [note["text"] for note in user.notes()] == ["Keeps bees."]
    server.sql(f"UPDATE ai_chats SET locked = true WHERE user_id = {user.id}")
    with pytest.raises(openai.PermissionDeniedError):
        talk.ask()


def test_an_export_brings_back_the_mark_the_instructions_and_the_history(user, staff, agent, simulator):
    talk = Talk(user.openai(), agent, said("system", "Be a pirate."), tools=[function("weather")])
    talk.ask("go" + calls("weather"))
    talk.give_results("warm")
    other = staff.new_user()
    assert other.upload(agent, user.ask("GET", "/export").content, "export.zip").json()["imported"] == 1
    talk.client = other.openai()
    talk.ask()
    (chat,) = other.chats("from_apps=true")
    other.say(agent, chat["id"], "and?")
    assert all(text in sent(simulator.calls()[-1]) for text in ("pirate", "warm"))
    assert (chat["via"], other.chats("from_apps=false")) == ("An app", [])


@pytest.mark.parametrize("seed", SEEDS)
def test_however_a_client_slides_asks_again_and_calls_tools_each_talk_stays_one_chat(user, staff, simulator, seed):
    chance, client = random.Random(seed), user.openai()
    agent = staff.new_agent(chance.choice(["anthropic", "openai"]), memory_window=10)
    talks = [
        Talk(client, agent, streams=streams, tools=[function("weather", strict=True)]) for streams in (False, True)
    ]
    for _ in range(30):
        talk = chance.choice(talks)
        action = chance.choice(["ask", "ask", "slide", "tool", "again", "title"]) if len(talk.history) > 2 else "ask"
        if action == "tool":
            talk.ask(fresh() + calls("weather", 2))
            talk.give_results(fresh(), fresh())
        elif action == "again":
            del talk.history[-1]
            talk.go_on()
        elif action == "title":
            talk.send([*talk.history, said("user", "A title?")])
            talk.ask()
        else:
            talk.ask(keep=chance.randrange(6, 12) if action == "slide" else 0)
    assert sorted(shown(user, chat) for chat in user.chats()) == sorted(
        list(filter(None, talk.texts)) for talk in talks
    )


def test_a_turn_that_comes_while_a_title_is_being_written_waits_for_it(user, agent, simulator):
    talk = Talk(user.openai(), agent)
    talk.ask()
    with ThreadPoolExecutor() as pool:
        pool.submit(talk.send, [*talk.history, said("user", "A title?" + sim(words=20, rate=20))])
        until(lambda: len(simulator.calls(bodies=False)) == 2, "the request for a title")
        talk.ask()
    assert [shown(user, chat) for chat in user.chats()] == [talk.texts]


def test_chats_that_open_with_the_clients_own_examples_are_not_one_chat(user, agent):
    client = user.openai()
    talks = [Talk(client, agent, said("user", "Hi"), said("assistant", "How can I help?")) for _ in range(3)]
    for text in ("the same", ""):
        for talk in talks:
            talk.ask(text)
    talks[0].send(talks[0].history[:-1], **RETRY)
    assert sorted(shown(user, chat) for chat in user.chats()) == sorted(talk.texts for talk in talks)


def test_a_retry_takes_no_reply_that_was_not_its_own(user, staff, agent, simulator):
    talk = Talk(user.openai(), agent, said("user", fresh()))
    talk.send(talk.history)
    talk.send(talk.history, max_tokens=50, **RETRY)
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=0)
    with pytest.raises(openai.RateLimitError):
        talk.send(talk.history, max_tokens=50)
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=None)
    talk.send(talk.history, max_tokens=50, **RETRY)
    assert len(simulator.calls()) == 3

    slow = [said("user", fresh() + sim(words=30, rate=30))]
    with ThreadPoolExecutor() as pool:
        first = pool.submit(talk.send, slow)
        until(lambda: len(simulator.calls()) == 4, "the first caller's reply")
        talk.send(slow, **RETRY)
    assert first.result().choices[0].finish_reason == "stop"


@pytest.mark.parametrize("keep", [1, 2])
def test_results_find_their_call_without_its_question(user, agent, simulator, keep):
    talk = Talk(user.openai(), agent, tools=[function("weather")])
    talk.ask("zebra" + calls("weather"))
    talk.give_results("warm", keep=keep)
    talk.ask(keep=4)
    assert all(text in sent(simulator.calls()[-1]) for text in ("zebra", "warm"))
    assert [len(user.history(chat["id"])) for chat in user.chats()] == [4]
    with pytest.raises(openai.BadRequestError, match="Send their calls too"):
        talk.send([{"role": "tool", "tool_call_id": "unknown", "content": "x"}])


def test_a_result_is_kept_although_its_reply_was_stopped_meanwhile(user, agent, simulator):
    talk = Talk(user.openai(), agent, tools=[function("weather")])
    talk.ask("go" + calls("weather"))
    user.do("POST", f"/chats/{user.chats()[0]['id']}/stop")
    talk.history.append({"role": "tool", "tool_call_id": talk.history[-1]["tool_calls"][0]["id"], "content": "snowy"})
    talk.ask()
    assert ("snowy" in sent(simulator.calls()[-1]), len(user.chats())) == (True, 1)


def test_a_client_can_drop_old_results_from_a_turn_that_has_grown_too_long(user, agent, simulator):
    simulator.refusals_expected = True
    simulator.control("rules", context=4000)
    talk = Talk(user.openai(), agent, tools=[function("weather")])
    talk.ask("go" + sim(tools=[[{"name": "weather", "input": {}}]] * 2))
    talk.give_results("old " * 1800)
    with pytest.raises(openai.BadRequestError):
        talk.give_results("new " * 1800)
    del talk.history[1:3]
    talk.go_on()
    assert ("old old" in sent(simulator.calls()[-1]), len(user.chats())) == (False, 1)


def test_json_with_both_kinds_of_tool_stays_one_chat(user, staff):
    agent = staff.new_agent(tools=["calculator"])
    talk = Talk(user.openai(), agent, tools=[function("weather")], response_format={"type": "json_object"})
    rounds = [[{"name": "calculator", "input": {"expression": "1"}}], [{"name": "weather", "input": {}}]]
    talk.ask("go" + sim(tools=rounds, preamble="Looking.", text="{}"))
    talk.give_results("warm")
    talk.ask()
    assert len(user.chats()) == 1
