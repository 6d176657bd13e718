"""A tool runs once, however its reply ends, and what is stored about it is true."""

import pytest

from tests.server.test_tools import decide, results
from tests.support.client import Turn, calls, chunks_of, sent, sim
from tests.support.processes import until


def tool_calls_of(user):
    return [part for part in user.history("c")[1]["parts"] if "toolCallId" in part]


@pytest.mark.parametrize("needs_approval", [True, False])
def test_a_retry_goes_on_from_the_stored_results(user, staff, provider, simulator, tmp_path, needs_approval):
    marks = tmp_path / "marks"
    agent = staff.new_agent(provider, tools=["tally"], confirm_tools=["tally"] if needs_approval else [])
    text = "go" + sim(tools=[[{"name": "tally", "input": {"path": str(marks)}}]], fault="error-after-tools")
    turn = user.say(agent, "c", text, message_id="q")
    if needs_approval:
        turn = Turn(list(chunks_of(decide(user, agent, "c", turn))))
    assert turn.metadata["status"] == "failed"

    retried = user.say(agent, "c", text, message_id="q", trigger="regenerate-message")
    assert (retried.metadata["status"], results(retried)) == ("complete", ["counted"])
    assert marks.read_text() == "|"
    assert "counted" in sent(simulator.calls()[-1])
    assert retried.metadata["cache"] == "hit"
    assert len(user.history("c")[1]["metadata"]["branches"]) == 2


def test_a_retry_after_a_crash_does_not_run_a_tool_that_was_running(own_server, tmp_path):
    server = own_server(RAWI_TOOL_MODULES="tests.support.tools").start()
    user = server.administrator()
    marks = tmp_path / "marks"
    step = [{"name": "block", "input": {"seconds": 600}}, {"name": "tally", "input": {"path": str(marks)}}]
    agent, text = user.new_agent(tools=["block", "tally"]), "go" + sim(tools=[step])
    with user.post(agent, "c", text, message_id="q"):
        until(marks.exists, "the call")
        server.kill()
    server.let_heartbeats_go_stale()
    server.start()
    retried = user.say(agent, "c", text, message_id="q", trigger="regenerate-message")
    assert retried.metadata["status"] == "complete"
    assert "may have had its effect" in results(retried)[0]
    assert marks.read_text() == "|"


def test_stop_does_not_call_a_synchronous_tool_cancelled_and_its_result_follows(user, staff):
    agent = staff.new_agent(tools=["block"], confirm_tools=["block"])
    turn = user.say(agent, "c", "go" + calls("block", seconds=2))
    with decide(user, agent, "c", turn):
        user.do("POST", "/chats/c/stop")
    assert "cancelled" not in str(tool_calls_of(user))
    until(lambda: tool_calls_of(user)[0].get("output") == "awake", "the result")
    assert user.history("c")[1]["metadata"]["status"] == "stopped"


def test_a_late_stop_from_a_page_leaves_a_later_reply_alone(user, agent):
    earlier = user.say(agent, "c", "one").metadata["key"]
    with user.post(agent, "c", "two" + sim(words=5000, rate=20)):
        assert user.browser_session().submit("/chat/c/stop", reply=earlier).status_code == 204
        assert user.history("c")[-1]["metadata"]["status"] == "streaming"


def test_a_fork_opens_on_the_branch_that_was_last_in_view(user, agent):
    user.say(agent, "c", "one", message_id="q")
    older_reply = user.history("c")[1]["id"]
    user.say(agent, "c", "one", message_id="q", trigger="regenerate-message")
    user.do("PATCH", "/chats/c", branch=older_reply)
    first_wording = user.history("c")[0]["metadata"]["key"]
    user.say(agent, "c", "edited", message_id="q", messageId="q")
    user.do("PATCH", "/chats/c", branch=first_wording)
    assert user.history("c")[1]["id"] == older_reply
