from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest

from tests.support.client import calls, fresh, sent, sim
from tests.support.samples import chatgpt_chat


@pytest.fixture
def agent(staff):
    return staff.new_agent(memory_mode="user", memory_window=2, memory_summary=False, tools=["search_memory"])


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("We were RUNNING late", "runs"),
        ("She bought two bicycles", "buy a bicycle"),
        ("Le Café de Flore", "cafe"),
        ("أُحِبُّ القَهْوَةَ كثيراً", "قهوه"),
        ("ذهبت إلى المدرسة بالحافلة", "حافلة"),
        ("أحب الألوان", "ألوان"),
        ("كلّمت أحمد", "احمد"),
        ("我住在北京很多年了", "北京"),
        ("我有一只猫", "猫"),
        ("東京でラーメンを食べた", "ﾗｰﾒﾝ"),
        ("मुझे किताब पसंद है", "किताब"),
        ("to be or not to be", "to be"),
        ("أريد سكرًا وشاي", "شاي"),
        ("هذه هدية لأحمد", "أحمد"),
        ("جئت بسيارتي", "سيارتي"),
        ("حجزت فندقًا", "فندق"),
        ("قرأت كتابها", "كتاب"),
        ("Nous avons vu les chevaux", "cheval"),
        ("Die Häuser sind alt", "Haus"),
        ("Он любит книги", "книгами"),
        ("I write C++17 and F#.", "c++"),
        ("The lighthouse keeper", "lighth"),
        ("We were running late", "runni"),
        ("मुझे किताब पसंद है", "किता"),
        ("ذهبت بالأمس إلى المستشفى", "مستش"),
    ],
)
def test_one_normaliser_serves_index_and_query(user, agent, said, query):
    user.upload(agent, [chatgpt_chat("one", [said]), chatgpt_chat("two", ["something else"])])
    assert user.search(agent, query) == [said]
    assert [chat["title"] for chat in user.chats(urlencode({"q": query}))] == ["one"]


@pytest.mark.parametrize(
    "query", ['"lock', "lock AND (", "lock:* & !", "NEAR(lock", "lock\0", "-lock'; --", "lock%_\\"]
)
def test_whatever_is_typed_is_a_query(user, agent, query):
    user.upload(agent, [chatgpt_chat("one", ["a lock\0"])])
    assert user.search(agent, query) == ["a lock"]
    assert user.ask("GET", "/chats", params={"q": query}).json()["results"]


def test_the_very_word_comes_first_and_symbols_count(user, agent):
    texts = ["C# records", "C++ templates", "Vitamin C", "كتابها جديد", "كتاب جديد", "a category", "a cat"]
    user.upload(agent, [chatgpt_chat(f"chat {number}", [text], 1.7e9 - number) for number, text in enumerate(texts)])
    assert [user.search(agent, query) for query in ("C++", "c#", "C")] == [[texts[1]], [texts[0]], [texts[2]]]
    assert user.search(agent, "كتاب") == ["كتاب جديد", "كتابها جديد"]
    assert user.search(agent, "cat") == ["a cat"]
    assert user.chats("q=categorical") == []
    assert [chat["title"] for chat in user.chats("q=cat")] == ["chat 6", "chat 5"]


def test_the_tool_takes_several_queries_and_days_and_opens_the_turns_around(user, staff):
    agent = staff.new_agent(memory_mode="linked", tools=["search_memory"])
    march, june = (datetime(2023, month, 15, tzinfo=UTC).timestamp() for month in (3, 6))
    talk = [f"turn{number}" for number in range(10)]
    user.upload(agent, [chatgpt_chat("a", ["Oslo trip", *talk], march), chatgpt_chat("b", ["Cairo trip"], june)])

    def found(**arguments):
        chat = fresh()
        user.say(agent, chat, "hm" + calls("search_memory", **arguments))
        (call,) = [part for part in user.history(chat)[-1]["parts"] if "toolCallId" in part]
        user.do("DELETE", f"/chats/{chat}")
        return call.get("errorText") or {each["text"]: each["message"] for each in call["output"]["results"]}

    assert list(found(query="Cairo", more_queries=["Oslo"]))[:2] == ["Cairo trip", "Oslo trip"]
    assert list(found(query="trip", since="2023-06-15", until="2023-06-15")) == ["Cairo trip"]
    assert list(found(until="2023-04-01")) == ["Oslo trip", *talk[1::2]]
    assert user.search(agent, "trip", until="2023-06-14")[0] == "Oslo trip"
    keys = found(query="turn5")
    user.server.sql(f"UPDATE ai_messages SET hidden = true WHERE key = '{keys['turn4']}'")
    assert list(found(around=keys["turn5"])) == ["turn2", "turn3", "turn5", "turn6", "turn7", "turn8"]
    assert "after" in found(query="trip", since="2024-01-01", until="2023-01-01")
    assert "Give a query" in found()
    assert list(found(query="Cairo", around="none")) == ["Cairo trip"]
    user = staff.new_user()
    assert found(around=keys["turn5"]) == "There is no such message."


def test_titles_are_found_while_they_are_typed(user, agent):
    user.upload(agent, [chatgpt_chat("Résumé reviews", ["x"]), chatgpt_chat("100%", ["y"])])
    assert [[chat["title"] for chat in user.chats(f"q={q}")] for q in ("resu", "reviewing", "%25")] == [
        ["Résumé reviews"]
    ] * 2 + [["100%"]]


def test_long_replies_do_not_crowd_out_a_short_fact(user, agent):
    essays = [
        chatgpt_chat("essay", ["?", "bicycle lock " + " ".join(fresh() for _ in range(400))], 1.8e9) for _ in range(20)
    ]
    user.upload(agent, [chatgpt_chat("fact", ["My bicycle lock is 4711"]), *essays])
    assert user.search(agent, "bicycle lock", limit=1) == ["My bicycle lock is 4711"]


@pytest.mark.parametrize(
    ("query", "first"),
    [("holiday", "Rome"), ("holiday in March", "Oslo"), ("holiday in 2022", "Lima"), ("holiday in June 2023", "Cairo")],
)
def test_a_query_that_names_a_date_favours_what_was_said_then_or_soon_after(user, agent, query, first):
    said = {"Lima": (2022, 1, 15), "Oslo": (2023, 3, 15), "Cairo": (2023, 7, 3), "Rome": (2023, 7, 20)}
    began = {city: datetime(*day, tzinfo=UTC).timestamp() for city, day in said.items()}
    user.upload(agent, [chatgpt_chat(city, [f"{city} holiday"], at) for city, at in began.items()])
    assert user.search(agent, query)[0] == f"{first} holiday"


def test_each_mode_searches_its_own_scope(user, staff, agent):
    session, stateless = staff.new_agent(), staff.new_agent(memory_mode="none")
    for chat, by in [("a", session), ("b", session), ("c", agent)]:
        user.say(by, chat, f"zebra {chat}")
    user.upload(agent, [chatgpt_chat("private", ["zebra private"], is_do_not_remember=True)])
    found = [
        user.search(agent, "zebra"),
        user.search(session, "zebra", chat="a"),
        user.search(session, "zebra"),
        user.search(stateless, "zebra"),
    ]
    assert [[text for text in texts if "zebra" in text] for texts in found] == [["zebra c"], ["zebra a"], [], []]
    assert len(user.chats("q=zebra")) == 4
    assert staff.new_user().search(agent, "zebra") == []


@pytest.mark.parametrize("how", ["delete", "sql", "hide"])
def test_removed_text_leaves_the_results_remembered_in_other_chats(user, staff, agent, server, simulator, how):
    code = fresh()
    staff.do("PATCH", f"/agents/{agent}", memory_window=20)
    user.upload(agent, [chatgpt_chat("old", [f"My bicycle lock is {code}"])])
    source = user.chats()[0]["id"]
    turn = user.say(agent, "c", "my code?" + calls("search_memory", query="bicycle lock"))
    (result,) = turn.of_type("tool-output-available")[0]["output"]["results"]
    assert (result["chat"], result["date"]) == (source, "2023-11-14")
    assert code in sent(simulator.calls()[-1])
    assert user.say(agent, "c", "and?").metadata["cache"] == "hit"
    assert code in str(user.history("c"))
    if how == "delete":
        user.do("DELETE", f"/chats/{source}")
    elif how == "sql":
        server.sql(f"DELETE FROM ai_chats WHERE session_id = '{source}'")
    else:
        ((pk,),) = server.sql(f"SELECT id FROM ai_chats WHERE session_id = '{source}'")
        staff.browser_session().submit(f"/admin/memory/chat/{pk}/change/", action=f"hide:{result['message']}")
    assert user.say(agent, "c", "and now?").metadata["cache"] == "history-changed"
    assert code not in sent(simulator.calls()[-1]) + str(user.history("c")) + str(user.search(agent, "bicycle lock"))
    assert user.chats(f"q={code}") == []


def test_starting_afresh_forgets_without_deleting(user, agent, simulator):
    user.say(agent, "c", "zebra" + sim(text="Noted."))
    assert user.browser_session().submit(f"/memory?agent={agent}", action="afresh").ok
    user.say(agent, "c", "hello")
    assert "zebra" not in sent(simulator.calls()[-1])
    assert user.search(agent, "zebra") == []
    assert len(user.history("c")) == 4


def test_a_result_has_the_key_that_other_routes_take(user, agent):
    user.say(agent, "c", "zebras", message_id="q")
    (found, *_) = user.ask("GET", "/memory/search", params={"agent": agent, "chat": "c", "q": "zebras"}).json()[
        "results"
    ]
    assert (found["message"], found["key"]) == ("q", user.history("c")[0]["metadata"]["key"])
