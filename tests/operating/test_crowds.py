"""What keeps a crowd from stopping the server: limits of the system, lines, and a process that is full."""

import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from tests.support.client import PASSWORD, code_of, file_part, fresh, read_some, sent, sim, user_message
from tests.support.processes import until
from tests.support.server import FROM_SCRATCH


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can set another process's limits")
def test_it_takes_all_open_files_and_says_when_it_is_busy_or_its_disk_is_full(own_server):
    server = own_server(DATABASE_URL="", RAWI_REPLIES_PER_PROCESS=1)
    user = server.administrator()
    server.command = ("sh", "-c", 'ulimit -Sn 256; exec "$@"', "sh", *FROM_SCRATCH)
    soft, hard = resource.prlimit(server.start().process.pid, resource.RLIMIT_NOFILE)
    assert soft == hard > 256

    read_some(user.post("anthropic", "c", "go" + sim(words=5000, rate=50)))
    refused = user.post("anthropic", "d", "hello")
    assert (code_of(refused), refused.headers["Retry-After"]) == ((503, "busy"), "10")
    user.do("POST", "/chats/c/stop")
    until(lambda: user.post("anthropic", "d", "hello", stream=False).ok, "room for a reply")

    def sign_in():
        return requests.post(f"{server.url}/api/v1/token", json={"username": user.username, "password": PASSWORD})

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    until(lambda: requests.get(f"{server.url}/healthz").text == "database cannot be written", "/healthz to turn")
    assert code_of(sign_in()) == (503, "database_unavailable")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    until(lambda: requests.get(f"{server.url}/healthz").ok, "/healthz to recover")
    assert sign_in().ok


def test_after_kill_9_during_a_summary_the_oldest_turn_is_still_read(own_server, simulator):
    server, oldest = own_server().start(), fresh("oldest")
    user = server.administrator()
    agent = user.new_agent(memory_window=4)
    simulator.control("rules", summary={"text": "Never ends.", "prefill": 60})
    for text in (oldest, "two", "three"):
        user.say(agent, "c", text)
    until(simulator.summaries, "the summary to begin")
    server.kill()
    simulator.reset()
    server.start()
    for _turn in range(3):
        user.say(agent, "c", "more")
    server.sql("UPDATE ai_summaries SET claimed_until = 1 WHERE claimed_until > 0")  # as ten seconds would
    until(lambda: any(oldest in sent(call) for call in simulator.summaries()), "a summary of the oldest turn")


def test_an_old_hash_is_replaced_and_many_right_passwords_at_once_all_pass(user, server):
    old = PBKDF2PasswordHasher().encode(PASSWORD, "saltsaltsalt", iterations=1000)
    server.sql(f"UPDATE ai_users SET password = '{old}' WHERE id = {user.id}")
    with ThreadPoolExecutor(15) as pool:
        assert all(pool.map(lambda _each: user.on(server).do("GET", "/me"), range(15)))
    assert server.sql(f"SELECT password FROM ai_users WHERE id = {user.id}") != [(old,)]


def test_large_frames_wait_on_disk_and_a_small_one_overtakes_them(user, agent):
    file = file_part("a.txt", b"plain words " * 90_000)
    with user.socket() as socket:
        large = {socket.send(agent, fresh(), "", messages=[user_message("see", files=[file])]) for _each in range(3)}
        small = socket.send(agent, "c", "hello" + sim(words=1))
        ends = [socket.until_done()[-1] for _each in range(4)]
    assert {frame["type"] for frame in ends} == {"end"}
    assert {frame["requestId"] for frame in ends} == {small, *large}
    assert ends[-1]["requestId"] != small


def test_an_open_tab_ends_even_if_no_event_says_so(staff, server):
    changes = [
        "UPDATE ai_users SET is_active = false WHERE id = {}",
        "UPDATE ai_users SET password = '!' WHERE id = {}",
        "DELETE FROM ai_token_sessions WHERE user_id = {}",
    ]
    with ExitStack() as open_tabs:
        sockets = []
        for change in changes:
            user = staff.new_user()
            sockets.append(socket := open_tabs.enter_context(user.socket()))
            socket.send("", "", "", type="watch")
            assert socket.receive()["type"] == "news"
            server.sql(change.format(user.id))
        assert [socket.until_done()[-1]["code"] for socket in sockets] == ["suspended", *["invalid_token"] * 2]
