"""What each SDK makes of a connection that goes wrong, against a socket that does just that."""

import asyncio
import gc
import struct
from contextlib import suppress
from socket import SO_LINGER, SOL_SOCKET

import pytest

from chat.calls.draft import Draft
from chat.providers import base, connections
from chat.providers.anthropic_messages import AnthropicMessages
from chat.providers.base import Report, Request
from chat.providers.chat_completions import ChatCompletions
from chat.providers.failures import ProviderError
from chat.providers.local.provider import LocalModel
from memory import parts, prompt
from memory.blocks import StoredMessage
from memory.cache import Marks
from memory.prompt import Preamble, Prefix
from tests.support.processes import free_port

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
# Each adapter passes over what is the other's.
WORD = b'data: {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word "}, '
WORD += b'"choices": [{"delta": {"content": "word "}}]}\n\n'
BEGUN = HEAD + b"%x\r\n%s\r\n" % (len(WORD), WORD)


@pytest.fixture(params=[AnthropicMessages, ChatCompletions])
def adapter(request, settings, monkeypatch):
    settings.RAWI_PROVIDER_TIMEOUT = 30
    monkeypatch.setattr(base, "RETRIES", 0)
    return lambda url: request.param("own", url, "sesame", "model")


async def failure_and_text(provider, text="q"):
    asked = prompt.build(Prefix("own", "model", "", "[]"), Preamble(), [StoredMessage("user", [parts.text_part(text)])])
    draft = Draft()
    with pytest.raises(ProviderError) as failure:
        await provider.stream(Request(asked, Marks(newest=0), False, "key", "user"), draft, Report(), lambda: None)
    return failure.value.code, "".join(part.get("text", "") for part in draft.snapshot())


def against(answer, work):
    """Run `work(url)` against a server that does `answer(reader, writer)` once it has read a request's head."""

    async def serve(reader, writer):
        with suppress(asyncio.CancelledError):
            writer.head = await reader.readuntil(b"\r\n\r\n")
            await answer(reader, writer)
        writer.close()

    async def run():
        server = await asyncio.start_server(serve, "127.0.0.1", 0)
        try:
            return await work(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        finally:
            await connections.close_all()
            server.close()

    return asyncio.run(run())


def sending(data, then="close"):
    async def answer(reader, writer):
        await reader.readuntil(b'"stream":true}')
        writer.write(data)
        if then == "hang":
            await asyncio.Event().wait()
        if then == "garble":
            await asyncio.sleep(0.05)
            writer.write(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
        if then == "reset":
            await asyncio.sleep(0.05)
            writer.get_extra_info("socket").setsockopt(SOL_SOCKET, SO_LINGER, struct.pack("ii", 1, 0))

    return answer


@pytest.mark.parametrize(
    ("data", "then", "outcome"),
    [
        (b"", "close", ("unreachable", "")),
        (b"", "reset", ("unreachable", "")),
        (b"SSH-2.0\r\n\r\n", "close", ("unreachable", "")),
        (BEGUN, "close", ("cut-off", "word ")),
        (BEGUN, "reset", ("cut-off", "word ")),
        (HEAD + BEGUN.removeprefix(HEAD) * 300, "close", ("cut-off", "word " * 300)),
        (HEAD + b"no size\r\n", "close", ("unreachable", "")),
        (b"", "hang", ("silent", "")),
        (BEGUN, "hang", ("silent", "word ")),
        (BEGUN, "garble", ("silent", "word ")),
    ],
    ids=lambda value: f"{len(value)}-bytes" if isinstance(value, bytes) else None,
)
def test_a_broken_connection_has_its_cause_and_keeps_what_came(adapter, settings, caplog, data, then, outcome):
    if outcome[0] == "silent":
        settings.RAWI_PROVIDER_TIMEOUT = 0.5
    assert against(sending(data, then), lambda url: failure_and_text(adapter(url))) == outcome
    gc.collect()
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_server_that_never_takes_a_large_request_is_silent(adapter, settings):
    settings.RAWI_PROVIDER_TIMEOUT = 0.2

    async def hang(reader, writer):
        await asyncio.Event().wait()

    assert against(hang, lambda url: failure_and_text(adapter(url), "q" * 15_000_000)) == ("silent", "")


def test_a_closed_port_is_unreachable(adapter):
    closed = adapter(f"http://127.0.0.1:{free_port()}")
    assert against(None, lambda _url: failure_and_text(closed)) == ("unreachable", "")


def test_the_proxy_in_the_environment_is_used(adapter, monkeypatch):
    closed, heads = f"http://127.0.0.1:{free_port()}", []

    async def as_a_proxy(reader, writer):
        heads.append(writer.head.decode())
        await sending(BEGUN)(reader, writer)

    def through(proxy):
        for name, value in {"http_proxy": proxy, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.delenv(name.upper(), raising=False)
        return failure_and_text(adapter(closed))

    assert against(as_a_proxy, through) == ("cut-off", "word ")
    assert heads[0].startswith(f"POST {closed}/")


def test_a_password_in_the_address_is_sent(adapter):
    heads = []

    async def answer(reader, writer):
        heads.append(writer.head.decode().lower())
        await sending(BEGUN)(reader, writer)

    assert against(answer, lambda url: failure_and_text(adapter(url.replace("//", "//u:pw@")))) == ("cut-off", "word ")
    assert "authorization: basic dtpwdw==" in heads[0]


@pytest.mark.parametrize(("data", "outcome"), [(BEGUN, ("cut-off", "word ")), (b"", ("unreachable", ""))], ids=[1, 0])
def test_a_call_ends_when_the_built_in_model_goes_away(monkeypatch, data, outcome):
    monkeypatch.setattr(base, "FIRST_PAUSE_SECONDS", 0)
    model = LocalModel("local", "", "", "135M")

    async def die(reader, writer):
        await sending(data)(reader, writer)
        await asyncio.sleep(0.05)
        model._serve_at(None, "")
        await asyncio.sleep(0.05)

    def ask(url):
        model._serve_at(lambda: asyncio.sleep(0), url)
        return failure_and_text(model)

    assert against(die, ask) == outcome
