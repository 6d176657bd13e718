import json
import os
import socket
import stat
import subprocess
import sys

import pytest
import requests

from tests.support.client import fresh
from tests.support.processes import ROOT, free_port, program
from tests.support.server import FROM_SCRATCH, Server


def test_it_starts_safe_and_a_second_server_on_sqlite_is_refused(simulator, tmp_path):
    (tmp_path / ".env").write_bytes(
        "# saved by Notepad\r\nRAWI_SIGNUP = closed  # for now\r\nRAWI_LOG_FORMAT='json'\r\n".encode("utf-8-sig")
    )
    server = Server(tmp_path, simulator, FROM_SCRATCH, RAWI_METRICS_TOKEN="sesame").start()
    try:
        assert {stat.S_IMODE((server.data / name).stat().st_mode) for name in ("secret_key", "rawi.sqlite3")} == {0o600}
        page = requests.get(server.url)
        assert "script-src 'self';" in page.headers["Content-Security-Policy"]
        assert "Create an account" not in page.text
        assert requests.get(f"{server.url}/static/admin/css/base.css").ok
        assert not (server.data / "models").exists()
        assert requests.get(server.url, headers={"Host": "evil.example"}).status_code == 400
        second = server.manage("serve", "--port", free_port())
        assert second.returncode == 1
        assert "another server is using" in second.stderr
        user = server.administrator()
        user.say("anthropic", "c", fresh())  # or another test may have left all of it in the cache
        assert requests.get(f"{server.url}/metrics", headers=user.headers).status_code == 401
        metrics = requests.get(f"{server.url}/metrics", headers={"Authorization": "Bearer sesame"}).text
        for line in (
            "rawi_running_replies 0",
            "rawi_first_token_seconds_count 1",
            'cause="first-turn"} 1',
            'kind="cache_read"}',
        ):
            assert line in metrics
        logged = json.loads(next(line for line in server.log.splitlines() if "model call" in line))
        assert len(logged["trace_id"]) == 16
        assert logged["input"] > 1000
    finally:
        server.kill()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RAWI_SIGNUP", "maybe"),
        ("RAWI_MESSAGES_PER_MINUTE", "lots"),
        ("RAWI_URL", "chat.example.org"),
        ("RAWI_DATA_DIR", "/dev/null/rawi"),
        ("RAWI_SECRET_KEY", "short"),
        ("DATABASE_URL", "mysql://root:sesame@localhost/rawi"),
        ("DATABASE_URL", f"postgresql://rawi:sesame@127.0.0.1:{free_port()}/rawi"),
        ("COMPATIBLE_VLLM_KEY", "sesame"),
        ("RAWI_LOCAL_MODEL", "huge"),
        ("RAWI_PRIVATE_HOSTS", "http://wiki.example/page"),
        ("RAWI_ENV_FILE", "missing.env"),
        ("RAWI_MCP_CONFIG", "missing.json"),
        ("RAWI_TOOL_MODULES", "missing_module"),
    ],
    ids=lambda text: text[:16],
)
def test_a_bad_setting_stops_it_with_one_line(tmp_path, name, value):
    stopped = Server(tmp_path, **{"RAWI_LOCAL_MODEL": "135M", name: value}).manage("serve", "--port", free_port())
    assert stopped.returncode == 1, stopped.stderr
    assert stopped.stderr.count("\n") == 1, stopped.stderr
    assert name in stopped.stderr
    assert "sesame" not in stopped.stderr


def test_a_busy_port_stops_it_with_one_line(simulator, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        stopped = Server(tmp_path, simulator).manage("serve", "--port", busy.getsockname()[1])
    assert stopped.returncode == 1
    assert stopped.stderr.count("\n") == 1
    assert "--port" in stopped.stderr


def test_with_an_https_address_the_deployment_check_is_clean(simulator, tmp_path):
    checked = Server(tmp_path, simulator, RAWI_URL="https://chat.example.org").manage(
        "check", "--deploy", "--fail-level", "DEBUG"
    )
    assert checked.returncode == 0, checked.stderr


def test_the_version_is_the_changelogs_newest():
    printed = subprocess.run([*FROM_SCRATCH, "--version"], capture_output=True, text=True, check=True).stdout
    newest = (ROOT / "CHANGELOG.md").read_text().partition("\n## ")[2].split()[0]
    assert printed == f"Rawi {newest}\n"


def test_the_wheel_runs_outside_the_checkout(simulator, tmp_path):
    uv = program("uv")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path], cwd=ROOT, check=True)
    folders = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    subprocess.run([uv, "tool", "install", "--quiet", *tmp_path.glob("*.whl")], env=os.environ | folders, check=True)
    server = Server(tmp_path, simulator, [tmp_path / "bin/rawi"], DJANGO_SETTINGS_MODULE="config.settings")
    del server.env["OPENAI_API_KEY"], server.env["COMPATIBLE_SELFHOSTED_URL"]  # one SDK is enough to compile
    server.start()
    try:
        user = server.administrator()
        assert user.say("anthropic", "c", "hello").text
        assert "assistant in Rawi" in str(simulator.calls()[0]["body"])
        session = user.browser_session()
        assert "محادثة جديدة" in session.open("/chat/c", headers={"Accept-Language": "ar"}).text
        assert session.open("/static/js/chat.js").ok
        assert session.open("/admin/").text.count("css/admin.css") == 1
    finally:
        server.kill()


def test_the_benchmarks_and_the_models_own_process_load_without_django_settings():
    environment = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    subprocess.run([sys.executable, "-m", "tests.benchmarks", "--help"], cwd=ROOT, env=environment, check=True)
