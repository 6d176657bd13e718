"""A client may leave at any moment. That is no fault of the server's, and costs no reply."""

import json
import random
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from websockets.frames import Frame, Opcode

from tests.support.client import sim, text_of, user_message

GOODBYE = Frame(Opcode.CLOSE, struct.pack("!H", 1001)).serialize(mask=True)
SIGNED_OUT = Frame(Opcode.CLOSE, struct.pack("!H", 4401)).serialize(mask=False)
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": 13,
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def frame(**fields):
    return Frame(Opcode.TEXT, json.dumps(fields).encode()).serialize(mask=True)


def request(server, line, headers, body=""):
    """On a bare connection, because a client library decides for itself how and when to close."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection.sendall(f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\n{head}\r\n{body}".encode())
    return connection


def open_socket(server):
    connection = request(server, "GET /ws/chat", UPGRADE)
    assert connection.recv(4096).startswith(b"HTTP/1.1 101")
    return connection


def read_until(connection, wanted):
    seen = b""
    while wanted not in seen:
        more = connection.recv(65536)
        assert more, seen
        seen += more


def read_to_end(connection):
    with suppress(ConnectionResetError):
        while connection.recv(65536):
            pass


def reset_on_close(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def test_an_answer_to_a_closing_socket_is_dropped(user, server):
    with open_socket(server) as connection:
        connection.sendall(frame(type="watch", requestId="w", headers=user.headers))
        read_until(connection, b"watching")
        user.do("POST", "/token/revoke", refresh=user.tokens["refresh"])
        read_until(connection, SIGNED_OUT)
        connection.sendall(frame(type="unknown", requestId="r"))  # it crossed the server's close frame
        time.sleep(1.5)  # Daphne looks for failed applications once a second
    assert server.new_errors() == []


def test_readers_that_leave_at_random_moments_lose_no_reply(user, agent, server, simulator):
    headers = user.headers

    def send_and_leave(seed):
        chance = random.Random(seed)
        message = {"id": f"c{seed}", "messages": [user_message("go" + sim(words=300, rate=300))]}
        if over_socket := seed % 4:
            connection = open_socket(server)
            connection.sendall(frame(type="send", requestId="r", headers=headers, body={"agent": agent}, **message))
        else:
            body = json.dumps(message)
            described = {"Content-Type": "application/json", "Content-Length": len(body)}
            connection = request(server, f"POST /api/v1/agents/{agent}/chat", headers | described, body)
        with request(server, "GET /ws/chat", UPGRADE) as unanswered:
            reset_on_close(unanswered)
        with connection:
            read_until(connection, b"text-delta")
            time.sleep(chance.random() / 2)
            if chance.random() < 0.25:
                reset_on_close(connection)
            elif over_socket:
                connection.sendall(GOODBYE)
                read_to_end(connection)
        return text_of(user.settled(message["id"]))

    with ThreadPoolExecutor(16) as readers:
        stored = list(readers.map(send_and_leave, range(32)))
    assert sorted(stored) == sorted(call["answer"] for call in simulator.calls())
    assert server.new_errors() == []
