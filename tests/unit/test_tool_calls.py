"""The states of a tool call, and parts of kinds that Rawi does not know."""

import random

import pytest

from chat.streams.chunks import ChunkWriter
from memory import blocks, parts, prompt, tool_calls
from memory.blocks import StoredMessage
from memory.prompt import Preamble, Prefix
from memory.tool_calls import MOVES, State

STEPS = {
    State.AWAITING_APPROVAL: lambda call: tool_calls.ask_approval(call, "a"),
    State.DECIDED: lambda call: tool_calls.decide(call, {"id": "a", "approved": True}),
    State.SUCCEEDED: lambda call: tool_calls.succeed(call, "result"),
    State.FAILED: lambda call: tool_calls.fail(call, "reason"),
    State.DENIED: tool_calls.deny,
}
UNKNOWN = [
    {"type": "reasoning-file", "sourceId": "1", "url": "https://example.org/"},
    {"type": "data-note", "text": "words", "state": "streaming"},
    {"type": "dynamic-tool", "toolCallId": "x", "state": "input-streaming"},
]


@pytest.mark.parametrize("seed", range(20))
def test_a_call_can_be_closed_from_any_state_and_then_never_moves(seed):
    chance = random.Random(seed)
    call = tool_calls.new("t", "id", {})
    while (choices := sorted(MOVES[tool_calls.state_of(call)])) and chance.random() < 0.6:
        wanted = chance.choice(choices)
        call = STEPS[wanted](call)
        assert tool_calls.state_of(call) is wanted
    (closed,) = tool_calls.close_all([call])
    assert closed["state"] in ("output-available", "output-error", "output-denied")
    assert tool_calls.close_all([closed]) == [closed]
    for step in STEPS.values():
        with pytest.raises(ValueError, match="cannot go from"):
            step(closed)


def test_a_call_that_awaits_approval_cannot_succeed_and_closes_as_denied():
    waiting = tool_calls.ask_approval(tool_calls.new("t", "id", {}), "a")
    with pytest.raises(ValueError, match="cannot go from"):
        tool_calls.succeed(waiting, "result")
    assert tool_calls.close_all([waiting])[0]["approval"] == {"id": "a", "approved": False}


@pytest.mark.parametrize("unknown", UNKNOWN, ids=lambda part: part["type"])
@pytest.mark.parametrize("role", ["user", "assistant"])
def test_an_unknown_part_is_kept_and_changes_nothing(unknown, role):
    known = [parts.text_part("a")]
    plain, mixed = StoredMessage(role, known), StoredMessage(role, [*known, unknown])
    prefix = Prefix("own", "model", "")
    assert prompt.build(prefix, Preamble(), [mixed]).tip == prompt.build(prefix, Preamble(), [plain]).tip
    assert blocks.size(mixed) == blocks.size(plain)
    assert list(ChunkWriter().changes(mixed.parts)) == list(ChunkWriter().changes(known))
    assert tool_calls.close_all(mixed.parts) == mixed.parts
