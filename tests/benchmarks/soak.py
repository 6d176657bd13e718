"""Five minutes of random sends, stops, deletes and disconnects. Memory, tasks and connections should stay flat."""

import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import requests

from tests.benchmarks.measuring import mebibytes
from tests.support.client import MODELS, calls, fresh, read_some, sim
from tests.support.processes import until

MINUTES, PEOPLE = 5, 12


def misbehave(user, agents, seed, seconds):
    chance, deadline, replies = random.Random(seed), time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        agent, chat = chance.choice(agents), fresh()
        for _ in range(chance.randrange(1, 6)):
            action, slow, replies = (
                chance.choice(["whole", "tool", "stop", "leave", "socket"]),
                "go" + sim(words=60, rate=100),
                replies + 1,
            )
            if action in ("whole", "tool"):
                user.say(agent, chat, slow if action == "whole" else "sum" + calls("calculator", expression="1"))
                continue
            if action == "socket":
                with user.socket() as socket:
                    socket.send(agent, chat, slow, html=True)
                    assert socket.receive()["type"] == "start"
            else:
                read_some(user.post(agent, chat, slow))
            if chance.random() < 0.3:
                break
            user.do("POST", f"/chats/{chat}/stop") if action == "stop" else user.settled(chat)
        if chance.random() < 0.5:
            user.do("DELETE", f"/chats/{chat}")
    return replies


def run(bench):
    server = bench.server(RAWI_METRICS_TOKEN="soak").start()
    staff, process = server.administrator(), psutil.Process(server.process.pid)
    agents = [
        staff.new_agent(name, tools=["calculator"], memory_mode=mode, memory_window=6)
        for name in MODELS
        for mode in ("session", "user")
    ]
    people = [staff.new_user() for _ in range(PEOPLE)]
    for minute in range(1, MINUTES + 1):
        with ThreadPoolExecutor(PEOPLE) as pool:
            replies = sum(
                pool.map(
                    misbehave, people, [agents] * PEOPLE, range(100 * minute, 100 * minute + PEOPLE), [60] * PEOPLE
                )
            )
        until(lambda: server.sql("SELECT id FROM ai_messages WHERE status = 'streaming'") == [], "every reply to end")
        time.sleep(2)
        metrics = requests.get(f"{server.url}/metrics", headers={"Authorization": "Bearer soak"}).text
        tasks = re.search(r"\nrawi_background_tasks (\d+)", metrics)[1]
        if bench.postgres:
            connections = server.sql("SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()")[0][
                0
            ]
        else:
            connections = sum(file.path.endswith("-wal") for file in process.open_files())
        yield f"minute {minute}: {replies} replies; {mebibytes(process.pid):.0f} MiB, {tasks} tasks, {process.num_threads()} threads, {connections} connections"
    yield f"errors logged: {server.log.count(' ERROR ')}"
