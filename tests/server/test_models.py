"""Providers that are added while Rawi runs, the models on offer, and a chat's choice among them."""

import json

import pytest

from tests.support.client import calls, code_of, file_part, fresh, sent, sim
from tests.support.processes import until
from tests.support.samples import image


@pytest.fixture
def lab(staff, simulator):
    given = {"name": fresh("lab"), "kind": "compatible", "url": f"{simulator.url}/v1", "key": fresh("sk-")}
    staff.do("POST", "/providers", **given)
    yield given
    staff.ask("DELETE", f"/providers/{given['name']}")


@pytest.fixture
def offered(staff, lab):
    return staff.do("POST", "/models", provider=lab["name"], model="org/large", name="Large")["id"]


@pytest.fixture
def agent(staff):
    return staff.new_agent(model_choice=True, memory_mode="linked", tools=["calculator"], input_price=1000)


def approve(user, agent):
    waiting = user.history("c")[-1]
    decision = {"state": "approval-responded", "approval": waiting["parts"][-1]["approval"] | {"approved": True}}
    return user.say(agent, "c", "", messages=[waiting | {"parts": [decision]}])


def row_of(server, model_id):
    provider, _, model = model_id.partition("/")
    ((pk,),) = server.sql(f"SELECT id FROM ai_models WHERE provider = '{provider}' AND model = '{model}'")
    return f"/admin/memory/knownmodel/{pk}/change/"


def test_a_key_is_sent_only_to_its_address_and_shown_nowhere(staff, user, lab, server, simulator):
    path = f"/providers/{lab['name']}"
    assert user.say(lab["name"], "c", "hello").text
    assert simulator.calls()[-1]["key"] == lab["key"]
    assert "calculator" in sent(simulator.calls()[-1])
    listed = {each["name"]: each["from_environment"] for each in staff.do("GET", "/providers")["results"]}
    assert (listed["anthropic"], listed[lab["name"]]) == (True, False)
    assert lab["key"] not in json.dumps(staff.do("GET", "/providers"))
    assert server.tables_holding(lab["key"]) == server.files_holding(lab["key"]) == []

    elsewhere = lab["url"].replace("127.0.0.1", "localhost")
    assert "type the key again" in staff.ask("PATCH", path, json={"url": elsewhere}).text
    staff.do("PATCH", path, url=f"{lab['url']}/chat/completions", key="second")
    user.say(lab["name"], "c", "again")
    assert simulator.calls()[-1]["key"] == "second"
    assert code_of(staff.ask("DELETE", "/providers/anthropic")) == (409, "provider_read_only")
    staff.do("DELETE", path)
    assert code_of(user.post(lab["name"], "c", "and?")) == (409, "agent_unavailable")
    assert len(user.history("c")) == 4


@pytest.mark.parametrize(
    "fault",
    [
        {"name": "local"},
        {"name": "openai"},
        {"name": "A b"},
        {"url": "ftp://h"},
        {"url": "http://me:pw@127.0.0.1"},
        {"url": ""},
        {"key": "two words"},
        {"kind": "local"},
        {"kind": "anthropic", "key": ""},
    ],
)
def test_a_bad_provider_is_refused_by_its_field(staff, simulator, fault):
    given = {"name": fresh(), "kind": "compatible", "url": simulator.url} | fault
    answer = staff.ask("POST", "/providers", json=given)
    assert (answer.status_code, answer.json()["error"]["message"].partition(":")[0]) == (400, list(fault)[-1])


def test_a_chat_keeps_its_model_and_its_past_and_each_reply_names_its_own(staff, user, agent, offered, simulator):
    user.do("POST", "/memory/notes", text="Likes figs")
    own = user.say(agent, "c", "zebra" + sim(think="Hm."), files=[file_part("a.txt", b"boiler")]).metadata["model"]
    versions = user.server.sql("SELECT count(*) FROM ai_endpoint_versions")
    turns = [user.say(agent, "c", "two", model=offered), user.say(agent, "c", "three", message_id="m")]
    assert [turn.metadata["model"] for turn in turns] == [offered] * 2
    assert [turn.metadata["cache"] for turn in turns] == ["agent-changed", "hit"]
    assert all(text in sent(simulator.calls()[-1]) for text in ("org/large", "zebra", "figs", "boiler"))
    assert "costUsd" not in turns[1].metadata["usage"], "the agent's prices are of its own model"
    assert user.server.sql("SELECT count(*) FROM ai_endpoint_versions") == versions
    assert code_of(user.post(agent, "c", "see", files=[file_part("a.png", image())]))[0] == 400

    newcomer = staff.new_user()
    newcomer.upload(agent, user.ask("GET", "/export").content, "rawi.zip")
    (imported,) = newcomer.chats()
    assert (imported["model"], newcomer.history(imported["id"])[-1]["metadata"]["model"]) == (offered, offered)

    user.say(agent, "c", "three", message_id="m", trigger="regenerate-message", model=own, effort="high")
    last = user.history("c")[-1]["metadata"]
    assert (last["model"], len(last["branches"])) == (own, 2)
    assert simulator.calls()[-1]["body"]["output_config"] == {"effort": "high"}
    assert [user.do("PATCH", "/chats/c", model=offered)[name] for name in ("model", "effort")] == [offered, ""]


def test_a_choice_that_is_not_the_users_to_make_is_refused_and_stores_nothing(staff, user, agent, offered):
    assert code_of(user.post(agent, "c", "hi", model="selfhosted/other")) == (400, "model_not_offered")
    assert code_of(user.post(agent, "c", "hi", model=offered, effort="high")) == (400, "effort_not_listed")
    assert code_of(user.post(staff.new_agent(), "c", "hi", model=offered)) == (400, "no_model_choice")
    assert user.chats() == []


def test_a_model_that_is_kept_to_a_group_is_withdrawn_from_others_without_falling_back(
    staff, user, agent, offered, server
):
    member = server.make_moderator(staff.new_user())
    server.sql(f"UPDATE ai_users SET is_staff = false WHERE id = {member.id}")
    user.say(agent, "c", "hi", model=offered)
    ((group,),) = server.sql("SELECT id FROM auth_group WHERE name = 'Moderators'")
    fields = {
        "name": "Large",
        "offered": "on",
        "groups": group,
        "efforts": ["low"],
        "input_price": 1,
        "output_price": 2,
    }
    assert staff.browser_session().submit(row_of(server, offered), **fields).url.endswith("knownmodel/")
    assert offered not in json.dumps(user.do("GET", "/models"))
    assert code_of(user.post(agent, "c", "again")) == (409, "model_withdrawn")
    assert "no longer on offer" in user.browser_session().open("/chat/c").text
    assert user.say(agent, "c", "again", model="").text
    assert member.say(agent, "c", "hi", model=offered, effort="low").metadata["usage"]["costUsd"] > 0


def test_summaries_and_approvals_go_on_with_the_chosen_model(staff, user, offered, simulator):
    agent = staff.new_agent(model_choice=True, memory_window=4, tools=["calculator"], confirm_tools=["calculator"])
    for _ in range(3):
        user.say(agent, "c", "go", model=offered)
    until(simulator.summaries, "a summary")
    user.say(agent, "c", "add" + calls("calculator", expression="1"))
    user.do("PATCH", "/chats/c", model="")
    assert approve(user, agent).metadata["status"] == "complete"
    assert {call["body"]["model"] for call in simulator.calls()} == {"org/large"}


def test_trying_a_small_model_costs_a_chat_nothing_and_staying_on_it_summarises_all(
    staff, user, offered, server, simulator
):
    staff.browser_session().submit(row_of(server, offered), offered="on", context_tokens=4096)
    agent = staff.new_agent(model_choice=True, memory_window=100)
    for number in range(10):
        user.say(agent, "c", f"fact{number}x" + sim(words=600))
    user.say(agent, "c", "small?", model=offered)
    assert simulator.calls()[-1]["total"] < 4096
    user.say(agent, "c", "large again", model="")
    assert "fact0x" in sent(simulator.calls()[-1])
    assert simulator.summaries() == []

    for _ in range(2):
        user.say(agent, "c", "small", model=offered)
    until(lambda: all(f"fact{n}x" in "".join(map(sent, simulator.summaries())) for n in range(9)), "all to be read")
    assert max(call["total"] for call in simulator.summaries()) < 4096


def test_a_model_picked_by_name_is_kept_when_the_agent_gets_another(staff, user, agent, simulator):
    user.say(agent, "c", "hi", model=user.say(agent, "c", "hi").metadata["model"])
    staff.do("PATCH", f"/agents/{agent}", provider="openai")
    assert code_of(user.post(agent, "c", "again")) == (409, "model_withdrawn")


def test_an_offer_reads_the_list_and_goes_with_its_provider_and_a_waiting_reply_goes_on(staff, user, lab):
    offered = staff.do("POST", "/models", provider=lab["name"], model="anthropic/claude-routed")
    assert (offered["name"], offered["efforts"]) == ("Claude, routed", ["low", "medium", "high"])
    agent = staff.new_agent(model_choice=True, tools=["calculator"], confirm_tools=["calculator"])
    user.say(agent, "c", "add" + calls("calculator", expression="1"), model=offered["id"])
    staff.do("DELETE", f"/providers/{lab['name']}")
    staff.do("POST", "/providers", **lab)
    assert offered not in staff.do("GET", "/models")["results"]
    user.do("PATCH", "/chats/c", model="")
    assert approve(user, agent).metadata["status"] == "complete"


def test_staff_are_told_of_a_model_that_cost_limits_cannot_see(staff, server, offered):
    staff.new_user(monthly_cost_limit=5)
    desk = staff.browser_session()
    assert f"no price: {offered}" in desk.submit(row_of(server, offered), offered="on").text
    assert "cannot see" not in desk.submit(row_of(server, offered), offered="on", input_price=0, output_price=0).text


@pytest.mark.parametrize("name", ["assistant", "rawi"])
def test_a_provider_does_not_take_over_the_agent_of_its_name(staff, simulator, name):
    before = staff.do("GET", f"/agents/{name}")
    staff.do("POST", "/providers", name=name, kind="compatible", url=f"{simulator.url}/v1")
    assert staff.do("GET", f"/agents/{name}") == before
    assert staff.do("GET", f"/agents/{name}-provider")["provider"] == name
    staff.do("DELETE", f"/providers/{name}")


def test_another_process_follows_and_a_new_secret_key_asks_for_the_key_again(
    own_server, new_postgres_database, simulator
):
    shared = {"DATABASE_URL": new_postgres_database(), "REDIS_URL": ""}
    here = own_server(**shared).start().administrator()
    there = here.on(own_server(**shared).start())
    here.do("POST", "/providers", name="lab", kind="anthropic", url=simulator.url, key="first")
    assert there.say("lab", "c", "hello").text
    here.do("PATCH", "/providers/lab", key="second")
    until(lambda: there.say("lab", fresh(), "hi") and simulator.calls()[-1]["key"] == "second", "the new key")
    moved = here.on(own_server(**shared, RAWI_SECRET_KEY="k" * 40).start())
    assert "Type it again" in moved.browser_session().open("/admin/memory/storedprovider/").text
