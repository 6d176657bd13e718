"""Other people's clients: the AI SDK, schemathesis, and the examples in the docs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.test_tools import results
from tests.support.client import PASSWORD, calls, sent
from tests.support.processes import ROOT, program, until


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


@pytest.fixture(scope="module")
def node_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    run(program("npm"), "install", "--prefix", ".", "--silent", "ai@7.1.5", "zod@4", "ws@8", cwd=folder)
    shutil.copy(Path(__file__).with_name("stock_client.mjs"), folder)
    return folder


@pytest.mark.parametrize("over", ["http", "websocket"])
def test_the_stock_ai_sdk_client(user, staff, node_folder, over):
    agent = staff.new_agent(tools=["calculator", "current_time"], confirm_tools=["current_time"])
    run(program("node"), "stock_client.mjs", user.server.url, agent, user.tokens["access"], over, cwd=node_folder)
    assert len(user.history(user.chats()[0]["id"])) == 12


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(own_server, tmp_path):
    server = own_server().start()
    staff = server.administrator()
    staff.say("anthropic", "c", "hello")
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.slug" = "anthropic"\n"path.id" = "c"\n"query.agent" = "assistant"\n'
    )
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    phases = "coverage,fuzzing" if os.environ.get("FUZZ_API") else "fuzzing"  # the first takes minutes
    report = run(
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/schema", "--checks", checks),
        *("--seed", "7", "--max-examples", "8", "--phases", phases, "--suppress-health-check", "all"),
        *(
            "--header",
            f"Authorization: {staff.headers['Authorization']}",
            "--exclude-name",
            "DELETE /api/v1/chats/{id}",
            "--exclude-name",
            "DELETE /api/v1/chats",
        ),
        cwd=tmp_path,
    )
    assert int(re.search(r"(\d+) generated", report)[1]) > 300
    assert " ERROR " not in server.log


def test_the_schema_has_no_warnings(server):
    checked = server.manage("spectacular", "--validate", "--fail-on-warn", "--file", os.devnull)
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("language", ["bash", "python"])
def test_the_api_examples(user, simulator, language):
    environment = os.environ | {"RAWI": user.server.url, "RAWI_USER": user.username, "RAWI_PASSWORD": PASSWORD}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    program("curl")
    command = ["bash", "-euo", "pipefail"] if language == "bash" else [sys.executable]
    printed = run(*command, "-c", "\n".join(examples("api.md", language)), env=environment)
    assert simulator.calls()[-1]["answer"][:60] in printed
    assert len(simulator.calls()) == 2


def test_the_readmes_two_lines_and_the_example_for_openais_client(user, simulator):
    key = user.new_key()
    (two_lines,) = examples("../README.md", "python")
    filled_in = two_lines.replace("http://127.0.0.1:8000", user.server.url).replace("rawi-...", key)
    for script, address in (
        (f"from openai import OpenAI\n{filled_in}", ""),
        (*examples("openai.md", "python"), user.server.url),
    ):
        printed = run(sys.executable, "-c", script, env=os.environ | {"RAWI": address, "RAWI_KEY": key})
    assert printed.split()[-1] == str(simulator.calls()[1]["total"])
    assert [len(user.history(chat["id"])) for chat in user.chats()] == [4, 2]


def test_the_schemas_examples_work_as_they_stand(user):
    operation = user.ask("GET", f"{user.server.url}/api/schema").json()["paths"]["/api/v1/agents/{slug}/chat"]["post"]
    (slug,) = operation["parameters"][0]["examples"].values()
    for example in operation["requestBody"]["content"]["application/json"]["examples"].values():
        assert '"status":"complete"' in user.ask(
            "POST", f"/agents/{slug['value']}/chat", json=example["value"]
        ).text.replace(" ", "")


def test_the_orders_example_both_ways(own_server, simulator, tmp_path):
    as_function, as_server = examples("tools.md", "python")
    (tmp_path / "shop_tools.py").write_text(as_function)
    (tmp_path / "shop_server.py").write_text(as_server)
    config = json.loads(examples("tools.md", "json")[0])
    config["mcpServers"] = {"shop": config["mcpServers"]["shop"] | {"command": sys.executable, "cwd": str(tmp_path)}}
    (tmp_path / "mcp.json").write_text(json.dumps(config))
    server = own_server(
        PYTHONPATH=tmp_path, RAWI_TOOL_MODULES="shop_tools", RAWI_MCP_CONFIG=tmp_path / "mcp.json"
    ).start()
    staff = server.administrator()
    staff.do("POST", "/users", username="customer", password=PASSWORD)
    customer = type(staff)(server, "customer")
    for name in ("my_orders", "shop_my_orders"):
        agent = staff.new_agent(tools=[name])
        until(lambda: results(staff.say(agent, name, "orders?" + calls(name))), "the tool")  # noqa: B023
        assert "teapot" not in str(results(staff.say(agent, name, "orders?" + calls(name, username="customer"))))
        assert "teapot" in str(results(customer.say(agent, name, "my orders?" + calls(name))))
        again = customer.say(agent, name, "what were they again?")
        assert again.metadata["cache"] == "hit"
        assert results(again) == []
        assert "teapot" in sent(simulator.calls()[-1])
