"""Answers the tool calls that a reply's model has asked for."""

import asyncio
import secrets

from chat.calls.draft import Draft
from chat.runtime import tasks
from chat.tools import execution
from memory import tool_calls
from memory.parts import Part
from memory.scope import Scope
from memory.tool_calls import State

PARALLEL_CALLS = 16


class ToolUse:
    def __init__(self, scope: Scope, draft: Draft) -> None:
        self._scope = scope
        self._draft = draft
        self._slots = asyncio.Semaphore(PARALLEL_CALLS)
        self.left_running: list[asyncio.Task[Part]] = []  # the calls that Stop could not end

    async def answer_open_calls(self) -> bool:
        """Run the draft's open calls in parallel. Return True if some must wait for the user's approval."""
        needs_approval = False
        async with asyncio.TaskGroup() as group:
            for index, part in enumerate(self._draft.parts):
                match tool_calls.state_of(part):
                    case State.REQUESTED if tool_calls.name_of(part) in self._scope.agent.confirm_tools:
                        self._draft.replace(index, tool_calls.ask_approval(part, secrets.token_hex(8)))
                        needs_approval = True
                    case State.DECIDED if tool_calls.lacks_approval(part):
                        self._draft.replace(index, tool_calls.deny(part))
                    case State.REQUESTED | State.DECIDED:
                        group.create_task(self._answer(index, part))
        return needs_approval

    async def _answer(self, index: int, call: Part) -> None:
        async with self._slots:
            running = tasks.spawn(execution.run(self._scope, call))
            can_be_cancelled = execution.can_be_cancelled(call)
            try:
                self._draft.replace(index, await (running if can_be_cancelled else asyncio.shield(running)))
            except asyncio.CancelledError:
                reason = tool_calls.CANCELLED if can_be_cancelled else tool_calls.LEFT_RUNNING
                self._draft.replace(index, tool_calls.fail(call, reason))
                if not can_be_cancelled:
                    self.left_running.append(running)
                raise
