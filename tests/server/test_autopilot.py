"""The autopilot in a real server, whose clock and the simulator's are moved together."""

import json

import pytest

from tests.support.client import calls, fresh, read_some, sent, sim
from tests.support.processes import until

WORDS = "many words " * 300
ROUTED = {"provider": "selfhosted", "model": "anthropic/claude-sonnet-5-5", "input_price": 3, "output_price": 15}
FIELDS = {"anthropic": {}, "openai": {"provider": "openai"}, "selfhosted": ROUTED}


@pytest.fixture
def server(timed_server):
    return timed_server


@pytest.fixture
def staff(server, timed_staff):  # with `server`, which is then tidied after each test
    return timed_staff


def auto(staff, **fields):
    return staff.new_agent(**{"cache_ttl": "auto"} | fields)


def talk(user, agent, chat="c", turns=3):
    """The last turn is long, so that it gets the short lifetime and is worth a keep-alive."""
    for _ in range(turns - 1):
        user.say(agent, chat, "hello")
    return user.say(agent, chat, fresh() + WORDS * 5)


def present(user, agent, chat="c", typing=True):
    answer = user.browser_session().submit(f"/presence?agent={agent}&chat={chat}", typing=json.dumps(typing))
    assert answer.status_code == 204, answer.text


def without_output_settings(call):
    body = {name: value for name, value in call["body"].items() if name not in ("max_tokens", "stream")}
    body.get("prompt_cache_options", {}).pop("prewarm", None)
    markers = ("cache_control", "prompt_cache_breakpoint")
    return json.loads(json.dumps(body), object_hook=lambda each: {k: each[k] for k in each if k not in markers})


def test_a_keep_alive_is_the_last_request_again_and_outlasts_the_lifetime(server, staff, user, provider, simulator):
    fields = FIELDS[provider]
    agent = auto(staff, tools=["calculator"], **fields)
    user.say(agent, "c", "hello" + sim(think="Hm."))
    user.say(agent, "c", WORDS * 5 + calls("calculator", expression="6*7"))
    lifetime = round(server.sql("SELECT expires_at - used_at FROM ai_warm_chats")[0][0])
    server.pass_time(lifetime - 60)
    present(user, agent)
    server.pass_time(120)
    (keep_alive,) = simulator.warmings()
    assert without_output_settings(keep_alive) == without_output_settings(simulator.replies()[-1])
    assert (keep_alive["read"], keep_alive["write"]) == (keep_alive["total"], 0)

    metadata = user.say(agent, "c", "and now?").metadata
    assert metadata["cache"] == "hit"
    own = f"FROM ai_model_calls WHERE user_id = {user.id}"
    ((paid, uncached),) = server.sql(f"SELECT cost, uncached_cost {own} AND purpose = 'keep-alive'")
    ((saved, rescued),) = server.sql(f"SELECT uncached_cost - cost, rescued {own} ORDER BY id DESC LIMIT 1")
    assert (uncached, metadata["savedUsd"]) == (0, pytest.approx(saved - paid))
    assert rescued > 5 * paid > 0


def test_a_chat_that_is_left_costs_little_and_is_then_forgotten(server, staff, user, simulator):
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=1_000_000)
    agent = auto(staff)
    talk(user, agent, turns=6)
    left_today = user.do("GET", "/me")["daily_tokens"]["used"]
    server.pass_time(2 * 3600)
    assert 1 <= len(simulator.warmings()) <= 3
    assert user.do("GET", "/me")["daily_tokens"]["used"] in (left_today, 0)  # or the day has ended
    until(lambda: not server.sql("SELECT 1 FROM ai_warm_chats"), "its row to go")
    assert user.say(agent, "c", "back").metadata["cache"] == "expired"


def test_no_keep_alive_is_sent_for_what_has_gone_or_changed_or_may_not_be_paid_for(server, staff, simulator):
    def message_of(user, depth):
        return f"user_id = {user.id} AND depth = {depth}"

    changes = {
        "nothing": lambda user, agent: None,
        "deleted": lambda user, agent: user.do("DELETE", "/chats/c"),
        "deleted in SQL": lambda user, agent: server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}"),
        "hidden": lambda user, agent: server.sql(f"UPDATE ai_messages SET hidden = true WHERE {message_of(user, 0)}"),
        "its reply hidden": lambda user, agent: server.sql(
            f"UPDATE ai_messages SET hidden = true WHERE {message_of(user, 5)}"
        ),
        "locked": lambda user, agent: server.sql(f"UPDATE ai_chats SET locked = true WHERE user_id = {user.id}"),
        "archived": lambda user, agent: user.do("PATCH", "/chats/c", archived=True),
        "note removed": lambda user, agent: user.do("DELETE", f"/memory/notes/{user.notes()[0]['id']}"),
        "instructions": lambda user, agent: user.do("PATCH", "/me", instructions="Be brief."),
        "suspended": lambda user, agent: staff.do("PATCH", f"/users/{user.id}", is_active=False),
        "erased": lambda user, agent: user.do("DELETE", "/me"),
        "past a limit": lambda user, agent: staff.do("PATCH", f"/users/{user.id}", monthly_cost_limit=0.001),
        "prompt": lambda user, agent: staff.do("PATCH", f"/agents/{agent}", system_prompt="Be brief. " * 500),
        "disabled": lambda user, agent: staff.do("PATCH", f"/agents/{agent}", enabled=False),
        "fixed lifetime": lambda user, agent: staff.do("PATCH", f"/agents/{agent}", cache_ttl="short"),
    }
    agents = {}
    for name, change in changes.items():
        user, agents[name] = staff.new_user(), auto(staff, memory_mode="linked")
        user.do("POST", "/memory/notes", text="Has a cat.")
        talk(user, agents[name])
        change(user, agents[name])
    server.pass_time(400)
    assert [name for name in agents if any(agents[name] in sent(call) for call in simulator.warmings())] == ["nothing"]


def test_fixed_lifetimes_and_models_with_no_price_get_none(server, staff, user, simulator):
    agents = [staff.new_agent(cache_ttl=lifetime) for lifetime in ("short", "long")]
    for agent in [*agents, auto(staff, provider="selfhosted"), auto(staff, model="claude-unpriced-9")]:
        talk(user, agent, chat=agent)
    server.pass_time(2 * 3600)
    assert simulator.warmings() == []


def test_the_log_of_a_user_agent_is_kept_warm_for_its_next_chat(server, staff, user, simulator):
    agent = auto(staff, memory_mode="user")
    talk(user, agent)
    server.pass_time(400)
    assert user.say(agent, "another", "and now?").metadata["cache"] == "hit"


def test_before_a_cut_only_the_prefix_and_the_documents_are_kept_warm(server, staff, user, simulator):
    agent = auto(staff, memory_window=4)
    folder = user.do("POST", "/folders", name="Bees")["id"]
    user.add_document("bees.txt", b"Bees dance. " * 2000, folder=folder)
    for _ in range(3):
        user.say(agent, "c", "a secret", folder=folder)
    server.pass_time(400)
    (keep_alive,) = simulator.warmings()
    assert ("Bees dance." in sent(keep_alive), "secret" in sent(keep_alive), keep_alive["write"]) == (True, False, 0)
    metadata = user.say(agent, "c", "and now?").metadata
    assert (metadata["cache"], metadata["usage"]["cacheReadTokens"]) == ("window-moved", keep_alive["read"])


def test_regenerating_leaves_an_entry_the_lifetime_that_it_has(server, staff, user, simulator):
    agent = auto(staff)
    talk(user, agent)
    question = user.history("c")[-2]["id"]
    for _ in range(2):
        user.say(agent, "c", "again", message_id=question, trigger="regenerate-message")
    assert '"1h"' not in sent(simulator.calls()[-1])
    server.pass_time(3000)
    assert user.say(agent, "c", "back").metadata["cache"] == "expired"


def test_a_chat_can_be_deleted_just_as_its_call_is_saved(staff, user):
    agent = auto(staff)
    for _ in range(8):
        user.say(agent, "c", "hello")
        read_some(user.post(agent, "c", "go" + sim(words=500, rate=200)), 5)
        user.do("POST", "/chats/c/stop")
        assert user.ask("DELETE", "/chats/c").status_code == 204


def test_a_restart_loses_no_keep_alive(own_server, simulator):
    server = own_server(RAWI_TEST_CLOCK=simulator.url).start()
    user = server.administrator()
    talk(user, agent := auto(user))
    server.pass_time(200)
    server.kill()
    server.start().pass_time(200)
    assert (len(simulator.warmings()), user.say(agent, "c", "and now?").metadata["cache"]) == (1, "hit")


def test_a_prefix_is_kept_warm_while_people_keep_arriving(server, staff, user, simulator):
    busy, quiet = (auto(staff, static_tokens=8000, memory_mode="none") for _ in range(2))
    user.say(quiet, None, "hello")
    for _ in range(12):
        user.say(busy, None, "a secret")
    server.pass_time(600)
    assert simulator.warmings()
    assert {(busy in sent(call), call["question"]) for call in simulator.warmings()} == {(True, ".")}
    assert user.say(busy, None, "hello").metadata["usage"]["cacheReadTokens"] > 8000
    server.pass_time(24 * 3600)
    assert len(simulator.warmings()) <= 2 + 6
    assert server.sql("SELECT user_id FROM ai_model_calls WHERE purpose = 'keep-alive' ORDER BY id DESC")[0] == (None,)


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_long_prefix_before_a_short_chat_is_priced_as_it_is_billed(server, staff, user, simulator, provider):
    prices = {"input_price": 1, "output_price": 0, "cache_read_price": 0.1, "cache_write_price": 1.25}
    agent = auto(staff, provider=provider, static_tokens=8000, **prices)
    for number in range(12):
        server.pass_time({"anthropic": 50 * 60, "openai": 4 * 3600}[provider])
        usage = user.say(agent, f"c{number}", "hello").metadata["usage"]
        assert usage["costUsd"] == pytest.approx(simulator.replies()[-1]["bill"] / 1e6)
    assert any('"1h"' in sent(call) or '"12h"' in sent(call) for call in simulator.replies())


def test_an_agent_whose_chats_never_go_on_stops_paying_to_write_them(server, staff, user, simulator):
    agent = auto(staff)
    for number in range(24):
        server.pass_time(8 * 3600)
        user.say(agent, f"c{number}", "hello")
    assert [call["write"] > 0 for call in simulator.replies()[::23]] == [True, False]
    assert user.say(agent, "c23", "but this one does").metadata["cache"] == "not-written"
    assert user.say(agent, "c23", "and on").metadata["cache"] == "hit"


def test_a_cut_that_is_nearly_due_is_made_when_the_cache_has_expired(server, staff, user, simulator):
    def turns_in(call):
        return sent(call).count("<context>")

    paused, steady, fixed = auto(staff), auto(staff), staff.new_agent()
    for agent in (paused, steady, fixed):
        simulator.reset()
        for _ in range(9):
            user.say(agent, agent, "hello")
        if agent is steady:  # the summary that was made for an early cut serves the usual one
            assert [user.say(agent, agent, "hello").metadata["cache"] for _ in range(4)][1:] == [
                "hit",
                "window-moved",
                "hit",
            ]
            assert (len(simulator.summaries()), turns_in(simulator.replies()[-2])) == (1, 6)
            continue
        server.pass_time(3 * 3600)
        assert user.context(agent, agent)["messages"] == (10 if agent is paused else 18)
        assert user.say(agent, agent, "back").metadata["cache"] == "expired"
        last = simulator.replies()[-1]
        assert (turns_in(last), "<earlier_summary>" in sent(last)) == ((6, True) if agent is paused else (10, False))
        assert user.say(agent, agent, "and on").metadata["cache"] == "hit"


def test_a_long_turn_after_the_early_summary_has_it_made_again(server, staff, user, simulator):
    agent = auto(staff, memory_max_tokens=3000)
    while not simulator.summaries():
        user.say(agent, "c", "words " * 100)
        server.pass_time(0)
    user.say(agent, "c", "a small secret")
    user.say(agent, "c", "words " * 1800)
    server.pass_time(0)
    assert "a small secret" in sent(simulator.summaries()[-1])
    assert [user.say(agent, "c", "hello").metadata["cache"] for _ in range(2)] == ["window-moved", "hit"]
    server.pass_time(0)
    assert ["a small secret" in sent(call) for call in simulator.summaries()].count(True) == 1


@pytest.mark.parametrize("fault", ["useless", "refused"])
def test_keep_alives_that_do_not_work_stop_for_that_model_and_staff_are_told(server, staff, user, simulator, fault):
    simulator.refusals_expected = True
    simulator.control("rules", warming=fault)
    model = f"claude-{fault}-5-5"
    counts = []
    for _ in range(4):
        agent = auto(staff, model=model, input_price=2, output_price=10)
        talk(user, agent, chat=agent)
        server.pass_time(400)
        user.say(agent, agent, "back")
        user.do("DELETE", f"/chats/{agent}")
        counts.append(len(simulator.warmings()))
    assert counts[-2:] == [3, 3]
    assert f"{model}: Its keep-alives" in staff.browser_session().open("/admin/").text


def test_an_idle_server_with_no_price_reads_a_cold_chat_while_its_user_types(server, staff, user, simulator):
    def read_ahead(agent, chat="c", typing=True):
        before = len(simulator.warmings())
        present(user, agent, chat, typing)
        server.pass_time(0)
        return simulator.warmings()[before:]

    agent, priced = auto(staff, provider="selfhosted"), auto(staff)
    talk(user, agent)
    assert read_ahead(agent) == []  # it was the last that the server read
    server.pass_time(3600)
    assert read_ahead(agent, typing=False) == read_ahead(priced, "") == []
    (ahead,) = read_ahead(agent)
    staff.say(agent, "c", "which makes it cold again")
    assert read_ahead(agent) == []
    user.say(agent, "c", "and now?")
    assert simulator.replies()[-1]["read"] >= ahead["total"] - 5

    server.pass_time(3600)
    with user.post(agent, "other", "at length" + sim(words=500, rate=20)):
        until(lambda: "at length" in sent(simulator.calls()[-1]), "the other reply")
        present(user, agent)
        user.do("POST", "/chats/other/stop")
    assert len(simulator.warmings()) == 1


@pytest.mark.parametrize(("model", "is_sharded"), [("gpt-5.4", True), ("gpt-6.1-sol", False)])
def test_a_busy_agents_cache_key_is_split_only_where_it_picks_the_machine(staff, user, simulator, model, is_sharded):
    agent = auto(staff, provider="openai", model=model)
    for number in [*range(40), 0, 39]:
        user.say(agent, f"c{number}", "hello")
    keys = [call["body"]["prompt_cache_key"] for call in simulator.replies()]
    assert (len(set(keys[:15])), len(set(keys)) > 1, keys[-2:]) == (1, is_sharded, [keys[0], keys[39]])


def test_check_cache_proves_a_keep_alive_or_says_that_it_fails(own_server, simulator):
    server = own_server(RAWI_TEST_CLOCK=simulator.url).start()
    server.kill()
    for agent in ("anthropic", "openai"):
        proved = server.manage("check_cache", agent, "--pause")
        assert (proved.returncode, proved.stdout.splitlines()[-1]) == (0, "hit: the keep-alive outlasted the lifetime.")
    simulator.control("rules", warming="useless")
    assert "did not make the cache last" in server.manage("check_cache", "anthropic", "--pause").stderr
    assert "has no keep-alives" in server.manage("check_cache", "selfhosted", "--pause").stderr
