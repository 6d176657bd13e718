"""Tokens, sockets and limits."""

import json
import socket as sockets
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import psutil
import pytest
import requests
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.client import MODELS, PASSWORD, PageSession, chunks_of, code_of, fresh, sim, user_message
from tests.support.processes import until

ENDLESS = "go" + sim(words=5000, rate=50)


def token_route(server, route, **body):
    return requests.post(f"{server.url}/api/v1/token{route}", json=body)


def with_cookie(session, origin):
    return {"origin": origin, "additional_headers": {"Cookie": f"sessionid={session.cookies['sessionid']}"}}


def test_a_refresh_token_works_once_and_revoking_ends_the_sign_in(user, server):
    renewed = token_route(server, "/refresh", refresh=user.tokens["refresh"]).json()
    assert token_route(server, "/refresh", refresh=user.tokens["refresh"]).status_code == 401
    assert token_route(server, "/refresh", refresh=renewed["access"]).status_code == 401
    user.tokens = renewed
    assert user.do("GET", "/me")["username"] == user.username
    assert token_route(server, "/revoke", refresh=renewed["refresh"]).ok
    assert (
        token_route(server, "/refresh", refresh=renewed["refresh"]).status_code
        == user.ask("GET", "/me").status_code
        == 401
    )


@pytest.mark.parametrize("event", ["sign-out", "revoke", "password", "suspension"])
def test_an_open_socket_loses_access(user, staff, agent, server, event):
    session = user.browser_session()
    by_cookie = event == "sign-out"
    with user.socket(**with_cookie(session, server.url) if by_cookie else {}) as socket:
        socket.send(agent, "c", ENDLESS, **{"headers": {}} if by_cookie else {})
        assert socket.receive()["type"] == "start"
        new = "another-long-password"
        {
            "sign-out": lambda: session.submit("/accounts/logout/"),
            "revoke": lambda: token_route(server, "/revoke", refresh=user.tokens["refresh"]),
            "password": lambda: session.submit(
                "/accounts/password/change/", oldpassword=PASSWORD, password1=new, password2=new
            ),
            "suspension": lambda: staff.do("PATCH", f"/users/{user.id}", is_active=False),
        }[event]()
        if (last := socket.until_done()[-1])["type"] == "end":  # suspension also stops the reply, which may come first
            socket.send(agent, "d", "hello")
            last = socket.receive()
        assert last["code"] in ("unauthenticated", "invalid_token", "suspended")
    server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}")


def test_streams_end_when_their_token_expires(user, agent, server):
    user.say(agent, "warm-up", "hello")  # so that loading the SDK does not use up the token's life
    secret_key = (server.data / "secret_key").read_text()
    claims = jwt.decode(user.tokens["access"], secret_key, algorithms=["HS256"])
    user.tokens["access"] = jwt.encode(claims | {"exp": int(time.time()) + 4}, secret_key)
    with user.socket() as socket:
        socket.send(agent, "a", ENDLESS)
        over_http = user.post(agent, "b", ENDLESS)
        assert socket.until_done()[-1]["code"] == "invalid_token"
        assert "expired" in list(chunks_of(over_http))[-1]["errorText"]
        with pytest.raises(ConnectionClosed):
            socket.receive()
    server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}")


def test_a_token_lives_as_long_as_the_setting_says(user):
    claims = jwt.decode(user.tokens["access"], options={"verify_signature": False})
    assert claims["exp"] - claims["iat"] == pytest.approx(int(user.server.env["RAWI_ACCESS_TOKEN_SECONDS"]), abs=1)


def test_only_our_own_origin_can_use_the_cookie(user, agent, server):
    session = user.browser_session()
    with pytest.raises(InvalidStatus):
        user.socket(**with_cookie(session, "https://evil.example"))
    for origin, headers, ending in [
        (server.url, {}, "end"),
        ("https://app.example", {}, "error"),
        ("https://app.example", user.headers, "end"),
    ]:
        with user.socket(**with_cookie(session, origin)) as socket:
            socket.send(agent, fresh(), "hello", headers=headers)
            assert socket.until_done()[-1]["type"] == ending
    assert session.open("/api/v1/chats").status_code == 401


def test_cors_is_for_listed_origins_only(user):
    allowed = [
        user.ask("GET", "/me", {"Origin": o}).headers.get("access-control-allow-origin")
        for o in ("https://app.example", "https://x.example")
    ]
    assert allowed == ["https://app.example", None]


def test_bad_frames_never_close_the_socket(user, agent):
    named = [
        {},
        {"type": "send"},
        {"type": []},
        {"type": "send", "body": 7},
        {"type": "resume", "headers": user.headers},
    ]
    frames = [
        "{",
        "7",
        "[" * 5000,
        b"\xff",
        '{"requestId": 1}',
        *(json.dumps(f | {"requestId": "\ud83d"}) for f in named),
    ]
    with user.socket() as socket:
        for frame in frames:
            socket.connection.send(frame)
            assert (answer := socket.receive())["type"] == "error"
            assert answer["code"] != "internal"
        socket.send(agent, "c", "hello")
        assert socket.turn().metadata["status"] == "complete"


def test_an_abort_that_overtakes_its_reply_still_stops_it(user, agent):
    with user.socket() as socket:
        socket.connection.send(json.dumps({"type": "abort", "requestId": socket.send(agent, "c", ENDLESS)}))
        assert socket.turn().metadata["status"] == "stopped"


@pytest.mark.parametrize(
    ("method", "path", "body", "expected"),
    [
        ("POST", "/agents/anthropic/chat", b"{", (400, "malformed_json")),
        ("POST", "/agents/anthropic/chat", b"\xff\xfe\xfd", (400, "malformed_json")),
        ("POST", "/agents/anthropic/chat", b"[" * 70 + b"]" * 70, (400, "too_deep")),
        ("POST", "/agents/anthropic/chat", b"[" * 100_000, (400, "too_deep")),
        ("POST", "/agents/anthropic/chat", b"null", (400, "invalid")),
        ("POST", "/token", b"[" + b"[]," * 1_000_000 + b"1]", (413, "too_large")),
        ("OPTIONS", "/token", None, (405, "method_not_allowed")),
        ("POST", "/token", b"[]", (400, "invalid")),
        ("GET", "/chats?limit=-1", None, (400, "invalid")),
        ("GET", "/chats?cursor=x", None, (400, "invalid_cursor")),
        ("GET", "/chats?cursor=00010101T000000.000000%2B2359_1", None, (400, "invalid_cursor")),
        ("GET", "/nowhere", None, (404, "not_found")),
        ("PUT", "/me", None, (405, "method_not_allowed")),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_error_has_one_shape(user, method, path, body, expected):
    assert code_of(user.ask(method, path, {"Content-Type": "application/json"}, data=body)) == expected


def test_a_large_body_is_refused_before_it_is_sent(server):
    with sockets.create_connection(("127.0.0.1", server.port)) as raw:
        raw.sendall(b"POST /api/v1/import HTTP/1.1\r\nhost: localhost\r\norigin: https://app.example\r\n")
        raw.sendall(b"content-length: 200000000\r\n\r\n")
        answer = raw.recv(2000)
    assert answer.startswith(b"HTTP/1.1 413")
    assert b"import_chats" in answer
    assert b"access-control-allow-origin: https://app.example" in answer


@pytest.fixture
def megabytes_in_use(user, server):
    for provider in MODELS:  # so that what a new server is still loading does not count
        user.say(provider, provider, "hello")
    return lambda: psutil.Process(server.process.pid).memory_info().rss / 2**20


def test_large_bodies_cost_no_memory(server, megabytes_in_use):
    def post(path, megabytes):
        return requests.post(f"{server.url}/api/v1/{path}", data=(b"x" * 2**20 for _ in range(megabytes)))

    before = megabytes_in_use()
    assert code_of(post("token", 200)) == (413, "too_large")
    assert post("import", 90).status_code == 401
    assert megabytes_in_use() - before < 40


def test_a_stalled_reader_costs_no_more_memory_than_its_open_requests(user, agent, simulator, megabytes_in_use):
    simulator.control("answers", **{"long answer": "x" * 190_000})
    user.say(agent, "c", "long answer", message_id="m")

    def ask_for_replays(hundreds):
        for _ in range(hundreds):
            for _ in range(100):
                socket.send(agent, "c", "", messages=[user_message("long answer", "m")])
            assert user.say(agent, "d", "hello").metadata["status"] == "complete"

    with user.socket(max_queue=1, close_timeout=0.1) as socket:  # which reads none of them
        ask_for_replays(4)  # more than a socket may have open
        when_full = megabytes_in_use()
        ask_for_replays(8)  # 150 MB
        assert megabytes_in_use() - when_full < 40


def test_a_frame_past_the_limit_closes_the_socket(user):
    with user.socket() as socket, pytest.raises(ConnectionClosed):
        socket.connection.send("x" * 49 * 2**20)
        socket.receive()


def test_message_and_reply_limits_hold_on_every_entry_point(own_server):
    staff = own_server(RAWI_MESSAGES_PER_MINUTE=3, RAWI_REPLIES_PER_USER=1).start().administrator()

    def both_refuse(code):
        response = staff.post("anthropic", fresh(), "hello")
        assert code_of(response) == (429, code)
        assert 0 < int(response.headers["Retry-After"]) <= 60
        with staff.socket() as socket:
            socket.send("anthropic", fresh(), "hello")
            assert (frame := socket.receive())["code"] == code
            assert frame["retryAfter"] > 0

    with staff.post("anthropic", "a", ENDLESS):
        both_refuse("too_many_replies")
    staff.do("DELETE", "/chats/a")
    for chat in "bc":
        staff.say("anthropic", chat, "hello")
    both_refuse("too_many_messages")
    assert staff.new_user().say("anthropic", "a", "hello").text


def test_failed_sign_ins_share_one_throttle(own_server):
    server = own_server().start()
    staff, page = server.administrator(), PageSession(server.url)
    other = staff.new_user()
    assert all(token_route(server, "", username=other.username, password=PASSWORD).ok for _ in range(12))
    for _ in range(2):
        page.submit("/accounts/login/", login=staff.username, password="wrong")
        page.submit("/admin/login/", username=staff.username, password="wrong")
    assert token_route(server, "", username=staff.username, password="wrong").status_code == 401
    assert code_of(token_route(server, "", username=staff.username, password=PASSWORD)) == (429, "too_many_attempts")
    assert "Too many failed" in page.submit("/admin/login/", username=staff.username, password=PASSWORD).text
    until(lambda: token_route(server, "", username=other.username, password=PASSWORD).ok, "another user's sign-in")


def test_an_abort_counts_even_if_the_socket_closes_at_once(user, agent):
    for chat in "abcd":
        with user.socket() as socket:
            socket.connection.send(json.dumps({"type": "abort", "requestId": socket.send(agent, chat, ENDLESS)}))
    until(lambda: len(user.chats()) == 4, "the chats")
    assert {user.settled(chat)["metadata"]["status"] for chat in "abcd"} == {"stopped"}


def test_right_passwords_at_once_are_not_throttled(own_server):
    server = own_server(DJANGO_SETTINGS_MODULE="config.settings").start()  # with the real, slow hasher
    given = {"username": server.administrator().username, "password": PASSWORD}
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda _: requests.post(f"{server.url}/api/v1/token", json=given), range(12)))
    assert [answer.status_code for answer in answers] == [200] * 12
