"""Answers the tool calls that a reply's model has asked for."""

import asyncio
import secrets

from chat.calls.draft import Draft
from chat.tools import execution
from memory import tool_calls
from memory.parts import Part
from memory.scope import Scope
from memory.tool_calls import State

PARALLEL_CALLS = 16


async def answer_open_calls(scope: Scope, draft: Draft) -> bool:
    """Run the draft's open calls in parallel. Return True if some must wait for the user's approval."""
    slots = asyncio.Semaphore(PARALLEL_CALLS)
    needs_approval = False

    async def run(index: int, call: Part) -> None:
        async with slots:
            draft.replace(index, await execution.run(scope, call))

    async with asyncio.TaskGroup() as group:
        for index, part in enumerate(draft.parts):
            match tool_calls.state_of(part):
                case State.REQUESTED if tool_calls.name_of(part) in scope.agent.confirm_tools:
                    draft.replace(index, tool_calls.ask_approval(part, secrets.token_hex(8)))
                    needs_approval = True
                case State.DECIDED if tool_calls.lacks_approval(part):
                    draft.replace(index, tool_calls.deny(part))
                case State.REQUESTED | State.DECIDED:
                    group.create_task(run(index, part))
    return needs_approval
