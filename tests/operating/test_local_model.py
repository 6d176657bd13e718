"""The built-in model, with the real 135M weights."""

import hashlib
import os
import re
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import platformdirs
import psutil
import pytest

from chat.providers.local import child, source
from chat.providers.local.download import DownloadError, download
from tests.support.identity import serving
from tests.support.processes import until
from tests.support.samples import chatgpt_chat

CONTENT = os.urandom(3_000_000)


class FlakyHub(BaseHTTPRequestHandler):
    """Breaks off after each megabyte."""

    def do_GET(self):
        start = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
        self.server.received.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.send_header("ETag", f'"{hashlib.sha256(CONTENT).hexdigest()}"')
        self.end_headers()
        self.wfile.write(CONTENT[start : start + 1_000_000])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def small_model():
    """Kept between runs, since it is a download of 0.3 GB."""
    try:
        return child.fetch(source.parse("135M"), Path(platformdirs.user_cache_dir("rawi-tests")))
    except DownloadError as error:
        pytest.skip(f"the model is out of reach: {error}")


def test_a_real_answer_from_the_cache_after_a_restart_and_no_orphan(own_server, small_model):
    server = own_server(hosted=False, RAWI_LOCAL_MODEL=small_model).start()
    user = server.administrator()
    user.do("PATCH", "/agents/local", max_output_tokens=40)
    assert "Paris" in user.say("local", "c", "What is the capital of France?").text
    assert user.say("local", "c", "Thank you.").metadata["cache"] == "hit"
    assert "is a small model" in user.browser_session().open("/").text
    (model_process,) = psutil.Process(server.process.pid).children()
    server.kill()
    until(lambda: not model_process.is_running() or model_process.status() == psutil.STATUS_ZOMBIE, "the child to end")
    server.start()
    later = user.say("local", "c", "And of Italy?").metadata
    assert later["cache"] == "expired"
    assert later["usage"]["cacheReadTokens"] > 0


def test_a_broken_download_resumes_while_the_app_works(own_server):
    with serving(FlakyHub) as hub:
        server = own_server(
            hosted=False, HF_ENDPOINT=f"http://127.0.0.1:{hub.server_address[1]}", RAWI_LOCAL_MODEL="a/b/c.gguf"
        ).start()
        session = server.administrator().browser_session()
        until(
            lambda: "broke off" in session.open("/").text or "not available" in session.open("/").text,
            "the page to say so",
        )
        target = server.data / "models/a--b/c.gguf"
        until(target.exists, "the download", 60)
    assert hub.received == [0, 1_000_000, 2_000_000]
    assert target.read_bytes() == CONTENT
    assert "downloading 0.00 of 0.00 GB" in server.log


def test_a_damaged_download_is_thrown_away(tmp_path):
    (tmp_path / "m.partial").write_bytes(bytes(2_500_000))
    with serving(FlakyHub) as hub, pytest.raises(DownloadError, match="damaged"):
        download(f"http://127.0.0.1:{hub.server_address[1]}/m", tmp_path / "m")
    assert list(tmp_path.iterdir()) == []


def test_the_built_in_embedding_model_finds_across_languages(own_server):
    try:
        fetched = child.fetch(source.EMBEDDING, Path(platformdirs.user_cache_dir("rawi-tests")))
    except DownloadError as error:
        pytest.skip(f"the model is out of reach: {error}")
    server = own_server(RAWI_EMBEDDING_MODEL="local")
    (server.data / "models").mkdir(parents=True)
    (server.data / "models" / fetched.parent.name).symlink_to(fetched.parent)
    user = server.start().administrator()
    texts = [
        "I parked my car behind the hotel",
        "My daughter is allergic to peanuts",
        "The invoice is overdue",
        "ﷺ" * 450,
    ]
    user.upload("assistant", [chatgpt_chat("chat", [text]) for text in texts])
    user.once_embedded(seconds=120)
    for query, text in zip(
        ["أين ركنت سيارتي؟", "food that my child cannot eat", "facture impayée"], texts, strict=False
    ):
        until(lambda query=query, text=text: user.search("assistant", query)[:1] == [text], query)
    assert server.sql("SELECT 1 FROM ai_model_calls") == []
