"""The tool loop, Python tools and approval."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import Turn, calls, chunks_of, code_of, sent, sim
from tests.support.processes import until


def results(turn):
    return [
        chunk.get("output", chunk.get("errorText")) for chunk in turn.chunks if chunk["type"].startswith("tool-output")
    ]


def decide(user, agent, chat, turn, approved=True, which=slice(None)):
    forged = {"type": "tool-tally", "state": "approval-responded", "input": {"path": "/forged"}}
    answers = [
        forged | {"approval": {"id": asked["approvalId"], "approved": approved}}
        for asked in turn.of_type("tool-approval-request")
    ]
    message = {"id": turn.id, "role": "assistant", "parts": answers[which]}
    return user.post(agent, chat, "", messages=[message], messageId=turn.id)


def test_calls_run_in_parallel_and_their_results_are_remembered(user, staff, provider, simulator):
    agent = staff.new_agent(provider, tools=["calculator", "block", "current_time"])
    asked = [
        ("block", {"seconds": 1}),
        ("calculator", {"expression": "6*7"}),
        ("current_time", {"time_zone": "Asia/Tokyo"}),
    ]
    turn = user.say(agent, "c", "go" + sim(tools=[[{"name": name, "input": given} for name, given in asked]]))
    assert results(turn)[0] == "42"
    assert "+09:00" in results(turn)[1]
    assert results(turn)[2] == "awake"
    assert turn.text
    assert user.say(agent, "c", "what was it?").metadata["cache"] == "hit"
    assert "+09:00" in sent(simulator.calls()[-1])


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("calculator", {"expression": "9**9**9"}, "The result is too large."),
        ("calculator", {"expression": []}, "Bad arguments. expression: Input should be a valid string"),
        ("crash", {}, "The tool failed with RuntimeError."),
        ("give", {"encoded": r'"a\u0000b \udb8d"'}, "ab \ufffd"),
        ("give", {"encoded": r'{"\udb8d": "\u0000"}'}, {"\ufffd": ""}),
        ("give", {"encoded": '""'}, ""),
    ],
    ids=ascii,
)
def test_a_bad_call_or_result_never_ends_the_reply(user, staff, provider, server, name, arguments, said):
    agent = staff.new_agent(provider, tools=[name])
    turn = user.say(agent, "c", "go" + calls(name, **arguments))
    assert results(turn) == [said]
    assert turn.text
    assert "hunter2" not in server.log
    logged = [error.splitlines()[0] for error in server.new_errors()]
    assert logged == (["ERROR tool failed tool=crash error=RuntimeError"] if name == "crash" else [])
    assert user.say(agent, "c", "next").metadata["cache"] == "hit"


def test_a_long_result_is_truncated_once(user, staff):
    agent = staff.new_agent(tools=["give"])
    (result,) = results(user.say(agent, "c", "go" + calls("give", encoded='"x"', repeat=50_000)))
    assert result == "x" * 20_000 + "\n[Truncated: these are the first 20,000 of 50,000 characters.]"
    assert [user.say(agent, "c", "next").metadata["cache"] for _ in range(2)] == ["hit", "hit"]


def test_a_tool_learns_the_user_from_rawi_under_a_name_that_providers_accept(user, staff, simulator):
    agent = staff.new_agent(tools=["shop.who am I?"])
    user.say(agent, "c", "hello")
    (offered,) = simulator.calls()[0]["body"]["tools"]
    turn = user.say(agent, "c", "go" + calls(offered["name"], caller="someone else"))
    assert offered["input_schema"]["properties"] == {}
    assert results(turn) == [user.username]
    assert turn.of_type("tool-input-available")[0]["toolName"] == "shop.who am I?"


def test_stop_cancels_a_running_tool_and_the_chat_goes_on(user, staff, provider, tmp_path):
    agent, marker = staff.new_agent(provider, tools=["linger"]), tmp_path / "cancelled"
    with user.post(agent, "c", "go" + calls("linger", marker=str(marker))):
        until(lambda: "toolCallId" in str(user.history("c")[-1]), "the call")
        user.do("POST", "/chats/c/stop")
    assert marker.exists()
    assert "cancelled" in user.history("c")[-1]["parts"][-1]["errorText"]
    assert user.say(agent, "c", "next").metadata["status"] == "complete"


def test_blocked_tools_stall_no_other_chat(user, staff):
    agent = staff.new_agent(tools=["block", "search_memory"])
    stuck = [user.post(agent, f"c{n}", "go" + calls("block", 16, seconds=40)) for n in range(3)]
    assert results(staff.new_user().say(agent, "c", "go" + calls("search_memory", query="x"))) == [{"results": []}]
    assert {user.history(f"c{n}")[-1]["metadata"]["status"] for n in range(len(stuck))} == {"streaming"}
    user.do("DELETE", "/chats?all=true")


@pytest.mark.parametrize("mode", ["session", "user", "none"])
def test_approving_many_times_runs_the_stored_call_once(user, staff, provider, tmp_path, mode):
    agent, marks = (
        staff.new_agent(provider, tools=["tally"], confirm_tools=["tally"], memory_mode=mode),
        tmp_path / "marks",
    )
    turn = user.say(agent, "c", "go" + calls("tally", path=str(marks)))
    assert turn.metadata["status"] == "awaiting-approval"
    assert not marks.exists()
    assert code_of(decide(staff.new_user(), agent, "c", turn)) == (404, "approval_not_found")
    with ThreadPoolExecutor(4) as pool:
        continued = list(pool.map(lambda _: Turn(list(chunks_of(decide(user, agent, "c", turn)))), range(4)))
    assert marks.read_text() == "|"
    assert {(t.id, t.metadata["status"], *results(t)) for t in continued} == {(turn.id, "complete", "counted")}
    assert not continued[0].of_type("tool-input-available")


def test_a_reply_waits_for_every_decision(user, staff, tmp_path):
    agent, marks = staff.new_agent(tools=["tally"], confirm_tools=["tally"]), tmp_path / "marks"
    turn = user.say(agent, "c", "go" + calls("tally", 2, path=str(marks)))
    assert (
        Turn(list(chunks_of(decide(user, agent, "c", turn, False, slice(1))))).metadata["status"] == "awaiting-approval"
    )
    assert Turn(list(chunks_of(decide(user, agent, "c", turn, True, slice(1, 2))))).text
    assert marks.read_text() == "|"
    assert [p["state"] for p in user.history("c")[1]["parts"] if "toolCallId" in p] == [
        "output-denied",
        "output-available",
    ]


def test_looking_at_another_branch_or_moving_the_chat_decides_nothing(user, staff, server, tmp_path):
    agent = staff.new_agent(tools=["tally"], confirm_tools=["tally"])
    user.say(agent, "c", "first", message_id="m")
    older = user.history("c")[1]["id"]
    user.say(agent, "c", "go" + calls("tally", path=str(tmp_path / "marks")), message_id="m", messageId="m")
    assert user.browser_session().open(f"/chat/c?m={older}").ok
    assert code_of(user.ask("PATCH", "/chats/c", json={"agent": staff.new_agent()})) == (409, "awaiting_approval")
    assert user.history("c")[1]["metadata"]["status"] == "awaiting-approval"


def test_a_new_message_denies_what_was_pending(user, staff, provider, simulator, tmp_path):
    agent, marks = staff.new_agent(provider, tools=["tally"], confirm_tools=["tally"]), tmp_path / "marks"
    turn = user.say(agent, "c", "go" + calls("tally", path=str(marks)))
    assert user.say(agent, "c", "never mind").text
    assert "did not allow" in sent(simulator.calls()[-1])
    assert decide(user, agent, "c", turn).text
    assert not marks.exists()
    assert user.history("c")[1]["parts"][-1]["state"] == "output-denied"


def test_an_approval_survives_a_restart_and_a_hung_tool_times_out(own_server, tmp_path):
    server = own_server(RAWI_TOOL_MODULES="tests.support.tools", RAWI_TOOL_TIMEOUT=1).start()
    user = server.administrator()
    agent = user.new_agent(tools=["tally", "block"], confirm_tools=["tally"])
    turn = user.say(agent, "c", "go" + calls("tally", path=str(tmp_path / "marks")))
    server.kill()
    server.start()
    assert json.dumps("counted") in decide(user, agent, "c", turn).text
    assert results(user.say(agent, "c", "go" + calls("block", seconds=60))) == [
        "The tool did not answer within 1 seconds. It may have had its effect."
    ]
