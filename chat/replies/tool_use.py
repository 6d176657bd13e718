"""Answers the tool calls that a reply's model has asked for."""

import asyncio
import secrets
from functools import partial

from chat.calls.draft import Draft
from chat.replies.context import Context
from chat.runtime import tasks
from chat.tools import execution, notes
from memory import clients, history, references, tool_calls
from memory.models import Message
from memory.parts import Part
from memory.scope import Scope
from memory.tool_calls import State
from memory.values import Json

PARALLEL_CALLS = 16


class ToolUse:
    def __init__(self, scope: Scope, question: Message, draft: Draft) -> None:
        self._scope = scope
        self._in_view = partial(history.up_to, scope, question)
        self._draft = draft
        self._kept: Json = {}
        self._slots = asyncio.Semaphore(PARALLEL_CALLS)
        self.left_running: list[asyncio.Task[Part]] = []  # the calls that Stop could not end

    async def answer_open_calls(self, request: Context | None) -> bool:
        """Run the open calls that this request led to, in parallel. Return True if some must wait.

        They wait for the user's approval, or for the OpenAI client whose tools they are.
        """
        has_a_client = self._scope.agent.asking is not None
        must_wait = False
        async with asyncio.TaskGroup() as group:
            for index, part in enumerate(self._draft.parts):
                match tool_calls.state_of(part):
                    case _ if tool_calls.is_the_providers(part):
                        pass
                    case State.REQUESTED if has_a_client and clients.is_call(part):
                        must_wait = True
                    case State.REQUESTED if has_a_client and self._needs_approval(tool_calls.name_of(part), request):
                        self._draft.replace(index, tool_calls.fail(part, tool_calls.NEEDS_APPROVAL))
                    case State.REQUESTED if self._needs_approval(tool_calls.name_of(part), request):
                        self._draft.replace(index, tool_calls.ask_approval(part, secrets.token_hex(8)))
                        must_wait = True
                    case State.DECIDED if tool_calls.lacks_approval(part):
                        self._draft.replace(index, tool_calls.deny(part))
                    case State.REQUESTED | State.DECIDED:
                        group.create_task(self._answer(index, part))
        return must_wait

    def _needs_approval(self, name: str, request: Context | None) -> bool:
        if name in self._scope.agent.confirm_tools:
            return True
        changes_notes = notes.is_one(name) and name in self._scope.agent.tools and self._scope.rules.writes_notes
        if not changes_notes or request is None:
            return False
        return notes.hold_outside_text(request.preamble, request.with_reply(self._draft.parts))

    async def _run(self, call: Part) -> Part:
        return references.without_noted_words(await execution.run(self._scope, call, self._in_view, self._kept))

    async def _answer(self, index: int, call: Part) -> None:
        async with self._slots:
            running = tasks.spawn(self._run(call))
            can_be_cancelled = execution.can_be_cancelled(call)
            try:
                self._draft.replace(index, await (running if can_be_cancelled else asyncio.shield(running)))
            except asyncio.CancelledError:
                reason = tool_calls.CANCELLED if can_be_cancelled else tool_calls.LEFT_RUNNING
                self._draft.replace(index, tool_calls.fail(call, reason))
                if not can_be_cancelled:
                    self.left_running.append(running)
                raise
