"""Search by meaning, with the simulator's embeddings, in which a few words have synonyms."""

import json

import pytest

from tests.conftest import fail_on_new_errors, migrated_server
from tests.support.client import NOTE_TOOLS, calls, file_part, fresh, sent
from tests.support.processes import until
from tests.support.samples import chatgpt_chat, filler

MODEL = "openai/text-embedding-3-small"


@pytest.fixture(scope="module")
def server(request, running_simulator, tmp_path_factory):
    folder = tmp_path_factory.mktemp("meaning")
    running = migrated_server(request, folder, running_simulator, RAWI_EMBEDDING_MODEL=MODEL).start()
    yield running
    running.kill()
    fail_on_new_errors(running)


@pytest.fixture(scope="module")
def staff(server):
    return server.administrator()


@pytest.fixture
def agent(staff):
    return staff.new_agent(memory_mode="linked", tools=[*NOTE_TOOLS, "search_documents"], document_tokens=0)


def test_chats_notes_and_documents_are_found_without_their_words(user, staff, agent, simulator):
    user.upload(agent, [chatgpt_chat("other", filler(30))])
    user.say(agent, "c", "My automobile is green")
    user.do("POST", "/memory/notes", text="Has a physician in Irbid")
    user.do("POST", "/memory/notes", text="Likes figs")
    folder = user.do("POST", "/folders", name="House")["id"]
    manual = "\n\n".join([*filler(60), "Restart the furnace with 4711.", *filler(61)])
    user.add_document("manual.txt", manual.encode(), folder=folder)
    user.once_embedded()

    assert user.search(agent, "سيارة")[0] == "My automobile is green"
    assert [chat["id"] for chat in user.chats("q=car")] == ["c"]
    assert [note["text"] for note in until(lambda: user.notes("q=doctor"), "the note")] == ["Has a physician in Irbid"]
    assert "4711" in user.do("GET", f"/documents/search?folder={folder}&q=boiler")["results"][0]["text"]
    assert staff.new_user().search(agent, "car") == []

    user.say(agent, "f", "boiler?", folder=folder)
    assert "4711" in sent(simulator.calls()[-1])
    user.say(agent, "g", "hm" + calls("search_memory", query="car", more_queries=["doctor"]))
    assert "My automobile is green" in sent(simulator.calls()[-1])
    assert [note["text"] for note in user.history("g")[-1]["parts"][1]["output"]["notes"]][-1:] == [
        "Has a physician in Irbid"
    ]


def test_a_long_message_is_shown_from_the_piece_that_was_close(user, agent, simulator):
    user.upload(agent, [chatgpt_chat("essay", ["?", "\n".join([*filler(80), "The beacon is red.", *filler(81)])])])
    user.once_embedded().say(agent, "c", "hm" + calls("search_memory", query="lighthouse"))
    found = sent(simulator.calls()[-1])
    assert "The beacon is red." in found
    assert filler(80)[0] not in found

    newcomer = user.server.administrator()
    newcomer.upload(agent, user.ask("GET", "/export").content, "rawi.zip")
    assert "The beacon is red." in json.dumps([newcomer.history(chat["id"]) for chat in newcomer.chats("q=hm")])


@pytest.mark.parametrize("query", ["Zanzibar4711 entrance password", "Zanzib"])
def test_a_word_that_matches_is_not_outweighed_by_noise(user, agent, simulator, query):
    essay = "\n".join([*filler(40), "The gate code is Zanzibar4711.", *filler(90)])
    user.upload(agent, [chatgpt_chat("essay", ["?", essay]), chatgpt_chat("other", filler(300))])
    assert user.once_embedded().search(agent, query)[0] == essay
    user.say(agent, "c", "hm" + calls("search_memory", query=query))
    assert "The gate code" in sent(simulator.calls()[-1])


def test_one_refused_query_and_one_spent_project_hold_up_no_other(staff, agent, simulator):
    project = staff.do("POST", "/projects", slug=fresh(), name="Spent", monthly_cost_limit=0)["slug"]
    user = staff.server.administrator()
    user.upload(staff.new_agent(project=project), [chatgpt_chat("new", filler(40), 1.7e9)])
    user.upload(agent, [chatgpt_chat("old", ["an automobile"], 1.6e9)])
    until(lambda: user.search(agent, "سيارة") == ["an automobile"], "the other project's message")
    simulator.control("rules", unembeddable="poison")
    assert (user.search(agent, "poison"), user.search(agent, "سيارة")) == ([], ["an automobile"])


def test_a_small_scope_is_searched_whole_among_many_closer_messages(user, staff, agent):
    apart = staff.new_agent(memory_mode="session")
    user.upload(apart, [chatgpt_chat("cars", [f"car {number}" for number in range(450)])])
    user.say(agent, "c", f"automobile {filler(1)[0]}")
    assert user.once_embedded().search(agent, "سيارة")[0].startswith("automobile")


@pytest.mark.parametrize("how", ["delete", "sql", "erase"])
def test_vectors_die_with_their_text(user, agent, server, how):
    user.say(agent, "c", "My automobile is green", files=[file_part("a.txt", b"A furnace")])
    user.do("POST", "/memory/notes", text="Has a physician")
    ((document,),) = server.sql(f"SELECT id FROM ai_documents WHERE user_id = {user.id}")
    own = f"SELECT kind FROM ai_vectors WHERE owner_id = CASE kind WHEN 3 THEN {document} ELSE {user.id} END"
    until(lambda: len(server.sql(f"{own} AND generation IS NOT NULL")) == 4, "all four")
    if how == "delete":
        user.do("DELETE", "/chats/c")
        user.do("DELETE", f"/memory/notes/{user.notes()[0]['id']}")
    elif how == "sql":
        server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}")
        server.sql(f"DELETE FROM ai_notes WHERE user_id = {user.id}")
    else:
        user.do("DELETE", "/me")
    assert server.sql(own) == []


def test_a_search_sees_what_came_and_went_since_the_one_before(user, agent):
    user.upload(agent, [chatgpt_chat("cars", [f"car {number}" for number in range(300)])])
    assert user.once_embedded().search(agent, "سيارة")
    user.say(agent, "c", f"automobile {filler(1)[0]}")
    user.once_embedded().do("DELETE", f"/chats/{user.chats('q=cars')[0]['id']}")
    assert user.search(agent, "سيارة")[0].startswith("automobile")


def test_an_edited_note_means_its_new_words(user):
    note = user.do("POST", "/memory/notes", text="Has an automobile")
    until(lambda: user.notes("q=car"), "the note")
    user.do("PATCH", f"/memory/notes/{note['id']}", text="Has a physician")
    assert user.notes("q=car") == []
    until(lambda: user.notes("q=doctor"), "the edited note")


def test_temporary_chats_are_not_sent_and_a_turn_is_sent_once(user, agent, simulator):
    user.say(agent, "t", "secret words", temporary=True, files=[file_part("a.txt", b"secret file")])
    user.say(agent, "c", "plain words", message_id="m")
    user.once_embedded().say(agent, "c", "plain words", message_id="m", trigger="regenerate-message")
    user.once_embedded()
    assert simulator.embedded().count("plain words") == 1
    assert "secret file" not in simulator.embedded()
    assert simulator.embedded().count("secret words") == 1  # as the query for its own file's passages


def test_a_text_that_the_model_refuses_holds_up_no_other(user, agent, simulator, server):
    simulator.control("rules", unembeddable="poison", embedding="numbers")
    user.upload(agent, [chatgpt_chat("one", ["poison ivy", "😀", "an automobile"])])
    assert user.once_embedded().search(agent, "car")[0] == "an automobile"
    assert server.files_holding("Cannot embed") == []


def test_the_ledger_has_every_token_and_a_budget_stops_the_spending(staff, agent, simulator, server):
    until(lambda: not server.sql("SELECT 1 FROM ai_vectors WHERE generation IS NULL AND held_until = 0"), "quiet")
    simulator.reset()
    ((last,),) = server.sql("SELECT max(id) FROM ai_model_calls")
    users = [staff.new_user(daily_token_limit=50), staff.new_user(), staff.new_user(monthly_cost_limit=0)]
    for each in users:
        each.upload(agent, [chatgpt_chat("one", [f"automobile of {each.username}", *filler(20)])])
    for each in users[:2]:
        assert each.once_embedded().search(agent, "car")
    assert (users[2].search(agent, "car"), users[2].pending()) == ([], 21)

    ledger = f"FROM ai_model_calls WHERE id > {last} AND purpose = 'embedding'"
    ((tokens, cost, payers),) = server.sql(f"SELECT sum(input_tokens), sum(cost), count(DISTINCT user_id) {ledger}")
    assert (tokens, payers) == (sum(call["tokens"] for call in simulator.embeddings()), 2)
    assert cost == pytest.approx(tokens * 0.02 / 1e6)
    assert users[0].say(agent, "c", "hi").text, "embedding must not use up the day's tokens"
    assert "Search by meaning" in users[1].browser_session().open("/usage").text
    desk = staff.browser_session()
    assert "Tokens embedded" in desk.open("/admin/dashboard/").text
    assert desk.open("/admin/dashboard/usage.csv").ok
    assert desk.open("/admin/memory/modelcall/").ok
