"""A real MCP server, over each transport."""

import json
import subprocess
import sys

import pytest

from tests.server.test_tools import results
from tests.support.client import Turn, calls, chunks_of, fresh
from tests.support.processes import ROOT, free_port, listening, until

COMMAND = [sys.executable, str(ROOT / "tests/support/mcp_server.py")]


@pytest.fixture
def http_server():
    port, started = free_port(), []

    def start(command=COMMAND):
        started.append(subprocess.Popen([*command, str(port)]))
        until(lambda: listening(port), "the MCP server")
        return f"http://127.0.0.1:{port}/mcp"

    yield start
    for process in started:
        process.kill()
        process.wait()


def rawi_with(own_server, tmp_path, entry):
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": entry}}), "utf-8-sig")
    server = own_server(RAWI_MCP_CONFIG=config, RAWI_TOOL_TIMEOUT=8, SHOP_TOKEN="passed-on").start()
    user = server.administrator()
    agent = user.new_agent(tools=["shop_add", "shop_environment", "shop_die", "shop_hang"], memory_window=100)
    until(lambda: results(user.say(agent, "warm", "go" + calls("shop_add", a=1, b=1))) == ["2"], "the tools", 60)
    return server, user, lambda name, **given: user.say(agent, "c", "go" + calls(f"shop_{name}", **given))


def test_stdio(own_server, tmp_path):
    description = tmp_path / "description"
    entry = {
        "command": COMMAND[0],
        "args": COMMAND[1:],
        "env": {"TOKEN": "${SHOP_TOKEN}", "WORD": "pa$$w$HOME", "ADD_DESCRIPTION": str(description)},
    }
    _, _, use = rawi_with(own_server, tmp_path, entry)
    (environment,) = results(use("environment"))
    assert "WORD=pa$$w$HOME" in environment
    assert "TOKEN=passed-on" in environment
    assert "simulated-key" not in environment
    assert "RAWI_" not in environment
    assert use("add", a="x").of_type("tool-output-error")
    assert "did not answer" in results(use("hang"))[0]
    assert use("die").of_type("tool-output-error")
    again = use("add", a=20, b=22)
    assert (results(again), again.metadata["cache"], use("add", a=1, b=1).metadata["cache"]) == (["42"], "hit", "hit")
    description.write_text("Add two whole numbers.")
    use("die")
    assert "agent-changed" in [use("add", a=1, b=1).metadata["cache"] for _ in range(2)]


def test_streamable_http_keeps_its_prefix_while_it_is_down(own_server, tmp_path, http_server):
    server, _, use = rawi_with(own_server, tmp_path, {"url": http_server()})
    assert results(use("add", a=20, b=22)) == ["42"]
    assert use("die").of_type("tool-output-error")
    server.kill()
    server.start()
    while_down = use("add", a=1, b=2)
    assert while_down.of_type("tool-output-error")
    assert while_down.metadata["cache"] == "hit"
    http_server()
    back = until(lambda: results(turn := use("add", a=1, b=2)) == ["3"] and turn, "the reconnection", 60)
    assert back.metadata["cache"] in ("hit", "window-moved")


def test_a_server_that_does_all_that_the_protocol_allows(own_server, tmp_path, http_server):
    url = http_server([sys.executable, str(ROOT / "tests/support/awkward_mcp_server.py")])
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"shop": {"url": url}}}))
    user = own_server(RAWI_MCP_CONFIG=config).start().administrator()
    agent = user.new_agent(tools=[f"shop_{name}" for name in ("report", "large", "drop", "hold", "release", "expire")])

    def use(name):
        return results(user.say(agent, fresh(), "go" + calls(f"shop_{name}")))

    (report,) = until(lambda: use("report"), "the tools", 60)
    assert report == 'Found one.\nReport: https://example.org/report\n{"total":4711}'
    assert "of 2,000,000 characters" in use("large")[0]
    holding = user.post(agent, "held", "go" + calls("shop_hold"))
    assert "server failed" in use("drop")[0]
    assert use("release") == ["release done"]
    assert results(Turn(list(chunks_of(holding)))) == ["hold done"]
    assert (use("expire"), use("report")) == (["expire done"], [report])
