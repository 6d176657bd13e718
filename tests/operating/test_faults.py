"""Faults, with real processes. No accepted message is lost, no reply stays streaming, and every chat works afterwards."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import requests

from tests.support.client import Turn, calls, chunks_of, code_of, file_part, fresh, read_some, sim, text_of
from tests.support.processes import until

ENDLESS = "go" + sim(words=5000, rate=50)


def ends_whole(user, agent, chat, statuses, seen=""):
    reply = user.settled(chat)
    assert reply["metadata"]["status"] in statuses
    assert text_of(reply).startswith(seen)
    assert text_of(reply)
    assert user.say(agent, chat, "again").metadata["status"] == "complete"


@pytest.fixture
def start_pair(own_server, redis):
    """Starts two processes on one database at the same moment, and returns an administrator on each."""

    def start(database):
        shared = {
            "DATABASE_URL": database,
            "REDIS_URL": redis.url,
            "RAWI_SECRET_KEY": "k" * 50,
            "RAWI_TOOL_MODULES": "tests.support.tools",
            "RAWI_MESSAGES_PER_MINUTE": 60,
            "RAWI_DATABASE_CONNECTIONS": 8,
        }
        one, two = (own_server(folder=name, **shared) for name in ("one", "two"))
        one.launch()
        two.launch()
        here = one.wait().administrator()
        return here, here.on(two.wait())

    return start


@pytest.fixture
def pair(start_pair, new_postgres_database):
    return start_pair(new_postgres_database())


def test_sigterm_lets_short_replies_finish_and_saves_long_ones(own_server, simulator):
    server = own_server(RAWI_SHUTDOWN_GRACE=5).start()
    user = server.administrator()
    short, seen = (
        user.post("anthropic", "short", "go" + sim(words=120, rate=40)),
        read_some(user.post("anthropic", "long", ENDLESS)),
    )
    server.process.send_signal(signal.SIGTERM)
    until(lambda: requests.get(f"{server.url}/healthz").status_code == 503, "/healthz to turn")
    assert code_of(user.post("anthropic", "new", "hello")) == (503, "restarting")
    assert Turn(list(chunks_of(short))).metadata["status"] == "complete"
    assert server.process.wait(30) == 0
    assert "error=" not in server.log
    assert sorted(server.sql("SELECT status FROM ai_messages WHERE role = 'assistant'")) == [
        ("complete",),
        ("interrupted",),
    ]
    server.start()
    ends_whole(user, "anthropic", "long", ["interrupted"], seen)


def test_a_database_that_cannot_be_written_refuses_messages_and_loses_no_reply(own_server, simulator):
    server = own_server(DATABASE_URL="", RAWI_TEST_SQLITE_TIMEOUT=2).start()
    user = server.administrator()
    seen = read_some(user.post("anthropic", "c", "go" + sim(words=100, rate=40)))
    with closing(server.connect()) as other:
        other.execute("BEGIN IMMEDIATE")
        assert code_of(user.post("anthropic", "d", "hello")) == (503, "database_unavailable")
        until(lambda: "ended" in simulator.calls()[0], "the model to finish")
    ends_whole(user, "anthropic", "c", ["complete"], seen)
    assert text_of(user.history("c")[1]) == simulator.calls()[0]["answer"]
    assert len(user.chats()) == 1


def test_any_process_serves_any_user(start_pair, postgres, simulator, tmp_path):
    here, there = pair = start_pair(postgres.new_database())  # so both set out to migrate it
    agent, marks = here.new_agent(static_tokens=8000, tools=["tally"], confirm_tools=["tally"]), tmp_path / "marks"
    assert here.tokens
    assert there.tokens
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: pair[n % 2].say(agent, fresh(), f"{n}" + sim(prefill=1)), range(6)))
        assert sum(call["write"] for call in simulator.calls()) < 9000
        assert (
            sorted(pool.map(lambda n: pair[n % 2].post(agent, "c", ENDLESS).status_code, range(6))) == [200] + [409] * 5
        )
    for client in pair:
        seen = read_some(client.resume(agent, "c"), 300)
    here.do("POST", "/chats/c/stop")
    ends_whole(there, agent, "c", ["stopped"], seen)

    turn = here.say(agent, "c", "go" + calls("tally", path=str(marks)), files=[file_part("a.txt", b"shared")])
    decision = {
        "state": "approval-responded",
        "approval": {"id": turn.of_type("tool-approval-request")[0]["approvalId"], "approved": True},
    }
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(
                lambda client: client.say(
                    agent, "c", "", messages=[{"id": turn.id, "role": "assistant", "parts": [decision]}]
                ),
                pair,
            )
        )
    assert marks.read_text() == "|"
    assert there.ask("GET", there.server.url + there.history("c")[-2]["parts"][0]["url"]).content == b"shared"

    user = here.new_user()
    statuses = [user.on(pair[n % 2].server) for n in range(2)]
    assert [statuses[n % 2].post(agent, fresh(), "hi", stream=False).status_code for n in range(62)] == [200] * 60 + [
        429
    ] * 2
    user = here.new_user().on(there.server)
    with user.socket() as socket:
        socket.send(agent, "c", ENDLESS)
        assert socket.receive()["type"] == "start"
        here.do("PATCH", f"/users/{user.id}", is_active=False)
        assert socket.until_done()
        assert user.ask("GET", "/me").status_code == 401


def test_one_process_of_two_is_killed(pair):
    here, there = pair
    read_some(there.post("anthropic", "c", ENDLESS), 500)
    watching = here.resume("anthropic", "c")
    there.server.kill()
    here.server.let_heartbeats_go_stale()
    assert Turn(list(chunks_of(watching))).metadata["status"] == "interrupted"
    ends_whole(here, "anthropic", "c", ["interrupted"])


def test_redis_restarts_mid_reply(pair, redis, simulator):
    here, there = pair
    read_some(here.post("anthropic", "c", "go" + sim(words=300, rate=50)))
    watching = there.resume("anthropic", "c")
    redis.stop()
    assert there.say("anthropic", "d", "while it is down").text
    redis.start()
    assert Turn(list(chunks_of(watching))).text == simulator.calls()[0]["answer"]
    with there.socket() as socket:
        socket.send("", "", "", type="watch")
        until(
            lambda: here.do("PATCH", "/chats/c", title=fresh()) and "changed" in str(socket.receive()),
            "news from the other process",
        )
    ends_whole(there, "anthropic", "c", ["complete"])


def test_postgresql_restarts_mid_reply(pair, postgres, simulator):
    here, there = pair
    assert there.tokens
    seen = read_some(here.post("anthropic", "c", "go" + sim(words=100, rate=50)))
    postgres.stop()
    try:
        until(lambda: requests.get(f"{here.server.url}/healthz").status_code == 503, "/healthz to turn")
        until(lambda: "ended" in simulator.calls()[0], "the model to finish")
    finally:
        postgres.start()
    for client in pair:
        until(lambda: client.ask("GET", "/me").ok, "the database", 90)  # noqa: B023
    until(lambda: text_of(there.history("c")[-1]) == simulator.calls()[0]["answer"], "the whole reply", 60)
    ends_whole(there, "anthropic", "c", ["complete", "interrupted"], seen)


def test_a_plain_delete_does_not_deadlock_with_a_reply_that_is_ending(pair):
    here, _ = pair
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    read_some(here.post("anthropic", "c", ENDLESS))
    with ThreadPoolExecutor() as background, closing(here.server.connect()) as operator:
        operator.execute("SET deadlock_timeout = '1ms'")  # so that a deadlock would end this side, and be seen
        operator.execute("SELECT 1 FROM ai_chats FOR UPDATE")  # a DELETE, paused before its trigger
        background.submit(here.ask, "POST", "/chats/c/stop")
        until(lambda: here.server.sql(waiting), "the reply's end to wait for the chat")
        operator.execute("DELETE FROM ai_chats")
        operator.commit()
    assert here.say("anthropic", "d", "hello").text
    assert here.server.sql("SELECT count(*) FROM ai_messages") == [(2,)]
    assert here.server.new_errors() == []


def test_streams_hold_no_database_connection(pair):
    here, _ = pair
    # Many more than the pool's 8. All stay open, since a response closes when it is dropped.
    streams = []
    for n in range(30):
        streams.append(here.post("anthropic", f"c{n}", ENDLESS))
        assert streams[-1].status_code == 200, f"stream {n}"
    assert here.server.sql("SELECT count(*) FROM ai_messages WHERE status = 'streaming'") == [(30,)]
    assert here.say("anthropic", "other", "hello").metadata["status"] == "complete"


def test_a_backup_restores_and_moves_to_postgresql_whole(own_server, simulator, postgres, tmp_path):
    original = own_server(folder="original", DATABASE_URL="").start()
    user = original.administrator()
    agent = user.new_agent(memory_mode="user", memory_window=4, tools=["calculator"])
    for n in range(4):
        text = f"zebra {n}" + calls("calculator", expression="1", z=1, a=2)
        user.say(agent, "c", text, files=[file_part("a.txt", b"kept")])
    before = user.history("c")
    read_some(user.post("anthropic", "running", ENDLESS), 300)
    assert original.manage("backup", tmp_path / "backup").returncode == 0
    assert "exists" in original.manage("backup", tmp_path / "backup").stderr
    original.kill()

    def check_all_is_there(server):
        owner = user.on(server.start())
        assert owner.history("c") == before
        assert len(owner.search(agent, "zebra")) >= 4
        assert owner.ask("GET", server.url + before[0]["parts"][0]["url"]).content == b"kept"
        assert owner.settled("running")["metadata"]["status"] == "interrupted"
        return owner

    restored = own_server(folder="restored", DATABASE_URL="")
    shutil.copy(tmp_path / "backup", restored.data / "rawi.sqlite3")
    check_all_is_there(restored)
    restored.kill()

    restored.env["DATABASE_URL"] = postgres.new_database()
    moved = restored.manage("move_to_postgres")
    assert "1 users, 2 chats" in moved.stdout, moved.stderr
    assert "already has users" in restored.manage("move_to_postgres").stderr
    owner = check_all_is_there(restored)
    assert owner.say(agent, "c", "go on").metadata["cache"] == "hit"
    assert owner.new_user().say(agent, "c", "hi").text


def test_two_processes_without_redis_still_work(own_server, new_postgres_database, simulator):
    shared = {"DATABASE_URL": new_postgres_database(), "REDIS_URL": ""}
    here = own_server(**shared).start().administrator()
    there = here.on(own_server(**shared).start())
    here.post("anthropic", "c", ENDLESS).close()
    seen = read_some(there.resume("anthropic", "c"), 400)
    there.do("POST", "/chats/c/stop")
    until(lambda: simulator.calls()[0].get("cancelled"), "the provider call to be cancelled")
    ends_whole(there, "anthropic", "c", ["stopped"], seen)
    suspended = here.new_user()
    read_some(suspended.post("anthropic", "c", ENDLESS))
    there.do("PATCH", f"/users/{suspended.id}", is_active=False)
    until(lambda: simulator.calls()[-1].get("cancelled"), "the suspended user's call to be cancelled")
    here.do("PATCH", f"/users/{here.do('GET', '/me')['id']}", daily_token_limit=1)
    assert code_of(there.post("anthropic", "c", "more")) == (429, "daily_token_limit")


@pytest.mark.parametrize("ending", ["suspension", "erasure"])
def test_access_ends_in_mid_reply_on_another_process(pair, simulator, ending):
    here, there = pair
    user, word = here.new_user(), fresh("zebra")
    elsewhere = user.on(there.server)
    stream = elsewhere.post("anthropic", "c", word + sim(words=5000, rate=50))
    with elsewhere.socket() as socket, ThreadPoolExecutor() as pool:
        socket.send("anthropic", "d", ENDLESS)
        until(lambda: len(simulator.calls()) == 2, "both calls")

        def keep_asking():
            while (status := elsewhere.post("anthropic", fresh(), "hi", stream=False).status_code) in (200, 429):
                pass
            return status

        asking = pool.submit(keep_asking)
        user.do("DELETE", "/me") if ending == "erasure" else here.do("PATCH", f"/users/{user.id}", is_active=False)
        assert asking.result() == 401
        assert socket.until_done()
    assert list(chunks_of(stream))[-1]["type"] in ("error", "finish")
    until(lambda: all(call.get("cancelled") for call in simulator.calls()[:2]), "both calls to be cancelled")
    assert here.server.sql("SELECT id FROM ai_messages WHERE status = 'streaming'") == []
    assert bool(here.server.tables_holding(word)) == (ending == "suspension")
    assert here.server.new_errors() + there.server.new_errors() == []
