"""Lets a side call keep notes. It runs only `remember`, and only where that would need no approval."""

from chat.calls import side
from chat.tools import execution, notes
from memory import tool_calls
from memory.blocks import StoredMessage
from memory.parts import Part
from memory.references import REMEMBER
from memory.scope import Scope


def is_allowed(scope: Scope, turns: list[StoredMessage]) -> bool:
    agent = scope.agent
    runs_unasked = REMEMBER in agent.tools and REMEMBER not in agent.confirm_tools and notes.is_one(REMEMBER)
    return runs_unasked and scope.rules.writes_notes and not notes.hold_outside_text(turns)


async def use_tool(scope: Scope, turns: list[StoredMessage], call: Part) -> Part:
    if tool_calls.name_of(call) == REMEMBER and is_allowed(scope, turns):
        return await execution.run(scope, call, lambda: turns)
    return await side.no_tool(call)
