"""A whole school on one process: idle tabs, streams, sign-ins, uploads and stalled readers, and what a neighbour feels."""

import asyncio
import io
import json
import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from socket import SO_RCVBUF, SOL_SOCKET
from socket import socket as plain_socket
from statistics import median, quantiles
from types import SimpleNamespace

import aiohttp
import psutil
import pypdf

from tests.benchmarks.measuring import cpu_seconds, mebibytes, prose
from tests.benchmarks.streams import WORDS, Target, baseline, with_notes_and_a_document
from tests.support import samples
from tests.support.client import PASSWORD, file_part, fresh, read_some, sim, text_of

TABS, STREAMS, SIGN_INS, PDFS, STALLED = 3000, 1000, 300, 60, 20


def run(bench):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for part in (idle_tabs, streams, sign_ins, pdfs, stalled_readers):
        if part.__name__ in (bench.options.parts or [part.__name__]):
            server = bench.server(RAWI_TEST_REAL_HASHER=part is sign_ins or "").start()
            staff = server.administrator()
            for provider in ("anthropic", "openai", "selfhosted"):  # until every SDK is loaded
                staff.say(provider, fresh(), "warm up")
            time.sleep(2)
            yield from part(bench, server, staff)
            server.kill()


def seconds_of(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


@contextmanager
def meanwhile(server, **probes):
    """Time each probe again and again. Afterwards this holds the longest of each, and the server's peaks."""
    process, seen = psutil.Process(server.process.pid), SimpleNamespace(is_over=False, memory=0, threads=0)

    def weigh():
        while not seen.is_over:
            try:
                # Until a new child runs its own program, it shows all of its parent's memory.
                family = [process, *(each for each in process.children() if "serve" not in each.cmdline())]
                seen.memory = max(seen.memory, sum(each.memory_info().rss for each in family) / 2**20)
            except psutil.NoSuchProcess:  # a reader of files has just ended
                continue
            seen.threads = max(seen.threads, process.num_threads())
            time.sleep(0.05)

    def repeat(probe):
        longest = 0
        while not seen.is_over:
            longest = max(longest, probe())
            time.sleep(0.3)
        return longest

    with ThreadPoolExecutor(len(probes) + 1) as pool:
        pool.submit(weigh)
        running = {name: pool.submit(repeat, probe) for name, probe in probes.items()}
        try:
            yield seen
        finally:
            seen.is_over = True
    vars(seen).update({name: each.result() for name, each in running.items()})


def a_school(server, staff, count):
    """Import so many people, and give each the administrator's password."""
    names = [f"pupil{number}" for number in range(count)]
    staff.ask("POST", "/users/import", files={"file": "\n".join(["username", *names])}).raise_for_status()
    server.sql(f"UPDATE ai_users SET password = (SELECT password FROM ai_users WHERE username = '{staff.username}')")
    return names


async def signed_in(session, server, name):
    began = time.monotonic()
    async with session.post(f"{server.url}/api/v1/token", json={"username": name, "password": PASSWORD}) as answer:
        return (await answer.json())["access"], time.monotonic() - began


def unlimited_session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


def idle_tabs(bench, server, staff):
    names = a_school(server, staff, TABS // 5)

    async def drain(socket):
        async for _frame in socket:
            pass

    async def idle():
        async with unlimited_session() as session:
            tabs = []
            for token, _seconds in await asyncio.gather(*(signed_in(session, server, name) for name in names)):
                for _tab in range(5):
                    socket = await session.ws_connect(f"{server.url}/ws/chat")
                    headers = {"Authorization": f"Bearer {token}"}
                    await socket.send_json({"type": "watch", "requestId": "w", "headers": headers})
                    await socket.receive()
                    tabs.append(asyncio.create_task(drain(socket)))
            before = cpu_seconds(server.process.pid)
            await asyncio.sleep(30)
            assert not any(tab.done() for tab in tabs)
            return (cpu_seconds(server.process.pid) - before) / 30, mebibytes(server.process.pid)

    share, memory = asyncio.run(idle())
    yield f"{TABS:,} idle tabs of {len(names)} users: {share:.0%} of a core; {memory:.0f} MiB"


def streams(bench, server, staff):
    def measure(target):
        target.converse([fresh()], "warm up")
        chats, before = [fresh() for _ in range(STREAMS)], cpu_seconds(target.pid)
        timings = target.converse(chats, "go" + sim(words=WORDS, rate=50))
        cpu = (cpu_seconds(target.pid) - before) * 1e6 / (STREAMS * WORDS)
        return cpu, quantiles([timing[0] for timing in timings], n=20)[-1], chats

    with baseline(bench) as relay:
        floor_cpu, floor_wait, _chats = measure(relay)
    with_notes_and_a_document(staff, "rawi")
    agents = {"a plain agent": staff.new_agent("selfhosted"), "200 notes and the autopilot": "rawi"}
    for name, agent in agents.items():
        cpu, wait, chats = measure(Target(server.url, server.process.pid, staff.headers, agent))
        memory = mebibytes(server.process.pid)
        saved = sum(len(text_of(staff.history(chat)[-1]).split()) == WORDS for chat in chats)
        yield f"{STREAMS:,} streams, {name}: {cpu:.0f} CPU µs a token, {cpu / floor_cpu:.2f}x; {memory:.0f} MiB; {saved} saved"
        yield f"{STREAMS:,} streams, {name}: p95 first token {wait:.1f} s, {wait / floor_wait:.1f}x"


def sign_ins(bench, server, staff):
    names, browser = a_school(server, staff, SIGN_INS), staff.browser_session()
    browser.open("/")

    async def everyone():
        async with unlimited_session() as session:
            return await asyncio.gather(*(signed_in(session, server, name) for name in names))

    with meanwhile(server, page=lambda: seconds_of(lambda: browser.open("/").raise_for_status())) as seen:
        waits = [seconds for _token, seconds in asyncio.run(everyone())]
    yield f"{SIGN_INS} sign-ins: median {median(waits):.1f} s; {seen.threads} threads; another's page at most {seen.page:.2f} s"


def heavy_pdf(chance):
    """Twenty pages of text, with pictures' worth of bytes."""
    pages = [samples.lines(*(prose(chance, 11) for _line in range(45))) for _page in range(20)]
    writer = pypdf.PdfWriter(io.BytesIO(samples.drawn_pdf(pages)))
    writer.add_attachment("pictures", chance.randbytes(5_000_000))
    writer.write(file := io.BytesIO())
    return file.getvalue()


def pdfs(bench, server, staff):
    chance, other = random.Random(0), staff.new_user()
    senders = [(staff.new_user(), file_part("a.pdf", heavy_pdf(chance))) for _ in range(PDFS)]
    assert all(user.tokens for user in [other, *(user for user, _file in senders)])

    def stop():
        read_some(other.post("anthropic", chat := fresh(), "go" + sim(words=5000, rate=50)))
        return seconds_of(lambda: other.do("POST", f"/chats/{chat}/stop"))

    def reply():
        return seconds_of(lambda: other.say("anthropic", fresh(), "go" + sim(words=50, rate=50)))

    def by_rest(user, file):
        return user.say("anthropic", fresh(), "Read", files=[file]).metadata["status"]

    def by_socket(user, file):
        with user.socket() as socket:
            socket.send("anthropic", fresh(), "", messages=[{"id": "m", "role": "user", "parts": [file]}])
            return json.loads(socket.connection.recv(300)) and socket.turn().metadata["status"]

    for send in (by_rest, by_socket):
        began = time.monotonic()
        with meanwhile(server, stop=stop, reply=reply) as seen, ThreadPoolExecutor(PDFS) as pool:
            assert set(pool.map(send, *zip(*senders, strict=True))) == {"complete"}
        yield (
            f"{PDFS} PDFs of 5 MB, {send.__name__}: {time.monotonic() - began:.0f} s; {seen.memory:.0f} MiB with its readers; "
            f"another's Stop at most {seen.stop:.2f} s, and their 1 s reply {seen.reply:.1f} s"
        )


def stalled_readers(bench, server, staff):
    agent, before = staff.new_agent("selfhosted"), mebibytes(server.process.pid)
    with meanwhile(server) as seen, ExitStack() as sockets:
        read_some(staff.post(agent, "c", "go" + sim(text="\n\n".join([prose(random.Random(0), 100)] * 300), rate=3000)))
        for _reader in range(STALLED):
            connection = plain_socket()
            connection.setsockopt(SOL_SOCKET, SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", server.port))
            reader = sockets.enter_context(staff.socket(sock=connection, max_queue=1, close_timeout=0.1))
            reader.send(agent, "c", "", html=True, type="resume")
        length = len(text_of(staff.settled("c")))
        time.sleep(5)
    yield f"{STALLED} stalled readers of a reply of {length // 1000} kB: {seen.memory - before:.0f} MiB more"
