"""Choosing, changing and losing the embedding model. Each test has a server of its own."""

from memory import yardstick
from tests.support.client import sent
from tests.support.processes import until
from tests.support.samples import chatgpt_chat, filler

SETTINGS_PAGE = "/admin/memory/embedding/1/change/"
MODEL = "selfhosted/small-128"


def choose(desk, **fields):
    answer = desk.submit(SETTINGS_PAGE, **{"chosen": "", "price": "", "_continue": "1"} | fields)
    assert answer.ok
    return answer.text


def test_the_admins_choice_from_off_through_a_failure_and_a_restart_to_another_model(own_server, simulator):
    server = own_server().start()
    user = server.administrator()
    desk = user.browser_session()
    user.upload("assistant", [chatgpt_chat("new", ["new automobile"], 1.7e9), chatgpt_chat("old", filler(70), 1.6e9)])
    user.upload("assistant", [chatgpt_chat("hidden", ["hidden words"])])
    server.sql("UPDATE ai_messages SET hidden = true WHERE id = (SELECT max(id) FROM ai_messages)")
    assert (user.pending(), user.search("assistant", "car"), simulator.embeddings()) == (0, [], [])
    assert server.sql("SELECT * FROM ai_vectors") == []
    assert "one of these providers: openai, selfhosted" in choose(desk, chosen="anthropic/claude")

    simulator.control("rules", embedding=401)
    choose(desk, chosen=MODEL)
    assert user.pending() == 71
    until(lambda: "refused the API key" in desk.open(SETTINGS_PAGE).text, "the fault")
    assert user.search("assistant", "automobile") == ["new automobile"]
    folder = user.do("POST", "/folders", name="f")["id"]
    assert user.add_document("a.txt", b"a furnace", folder=folder)["status"] == "ready"

    server.kill()
    server.sql("UPDATE ai_embedding SET claimed_until = 0")
    simulator.reset()
    server.start()
    assert user.once_embedded().search("assistant", "car")[0] == "new automobile"
    texts = [text for text in simulator.embedded() if text not in yardstick.SENTENCES]
    assert texts == ["a furnace", "new automobile", *reversed(filler(70)), "car"]
    assert "72 of 73 messages" in desk.open(SETTINGS_PAGE).text

    choose(desk)
    user.say("assistant", "c", "a physician")
    until(lambda: user.search("assistant", "سيارة") == [], "it to be off")
    simulator.reset()
    choose(desk, chosen=MODEL)
    user.once_embedded()
    assert len(simulator.embedded()) == 2, "only the gap is filled"

    choose(desk, chosen="selfhosted/large-1536")
    assert user.pending() == 73
    assert user.once_embedded().search("assistant", "doctor")[0] == "a physician"

    simulator.control("rules", dimensions=64)
    user.say("assistant", "c", "one more")
    until(lambda: "changed in length" in desk.open(SETTINGS_PAGE).text, "the fault")
    choose(desk, chosen="selfhosted/large-1536", afresh="on")
    assert user.once_embedded().search("assistant", "doctor")[0] == "a physician"
    assert server.new_errors() == []


def test_a_stored_provider_embeds_until_it_is_removed_and_again_once_it_is_back(own_server, simulator):
    user = own_server().start().administrator()
    desk = user.browser_session()
    lab = {"name": "lab", "kind": "compatible", "url": f"{simulator.url}/v1"}
    user.do("POST", "/providers", **lab)
    choose(desk, chosen="lab/small")
    user.upload("assistant", [chatgpt_chat("one", ["a physician"])])
    user.once_embedded().do("DELETE", "/providers/lab")
    user.upload("assistant", [chatgpt_chat("two", ["an automobile"])])
    until(lambda: "no longer set up" in desk.open(SETTINGS_PAGE).text, "the fault")
    user.do("POST", "/providers", **lab)
    assert user.once_embedded().search("assistant", "سيارة")[0] == "an automobile"


def test_vectors_move_to_postgresql_with_their_texts(own_server, simulator, new_postgres_database):
    server = own_server(DATABASE_URL="", RAWI_EMBEDDING_MODEL=MODEL).start()
    user = server.administrator()
    user.upload("assistant", [chatgpt_chat("one", ["an automobile"])])
    user.once_embedded()
    server.kill()
    simulator.reset()
    server.env["DATABASE_URL"] = new_postgres_database()
    assert server.manage("move_to_postgres").returncode == 0
    server.start()
    until(lambda: user.search("assistant", "car") == ["an automobile"], "the model")
    assert set(simulator.embedded()) == {"car"}


def test_a_slow_model_holds_up_neither_a_first_token_nor_each_search(own_server, simulator):
    server = own_server(RAWI_EMBEDDING_MODEL=MODEL).start()
    user = server.administrator()
    agent = user.new_agent(memory_mode="linked", document_tokens=0)
    simulator.control("rules", embedding="slow", seconds=1)
    added = user.add_document("a.txt", b"Restart the furnace with 4711.", wait=False, agent=agent)
    until(lambda: server.sql("SELECT 1 FROM ai_documents WHERE status = 'ready'"), "it to be read")
    assert user.do("GET", f"/documents/{added['id']}")["status"] == "reading"
    user.read_document(added["id"])

    simulator.control("rules", embedding="slow", seconds=600)
    assert user.say(agent, "c", "How do I restart it?").metadata["status"] == "complete"
    assert "4711" in sent(simulator.calls()[-1])
    assert user.search(agent, "restart")[0] == "How do I restart it?"
    assert "restart" not in simulator.embedded()


def test_a_bad_setting_stops_the_start_with_what_to_change(own_server):
    refusal = own_server(RAWI_EMBEDDING_MODEL="text-embedding-3-small").manage("serve")
    assert "RAWI_EMBEDDING_MODEL must be local, or PROVIDER/MODEL" in refusal.stderr
