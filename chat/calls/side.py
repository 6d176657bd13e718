"""The one way to call a model for something other than a reply.

A side call has the agent's own tools and settings, and adds one instruction to turns that were sent before. So it
reads them from the cache. Side calls differ only in that instruction and in their purpose.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from chat.agents import versions
from chat.calls import making
from chat.calls.call import Call
from chat.calls.draft import Draft
from chat.runtime import threads
from memory import parts, prompt, tool_calls
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.models import Agent, Chat, Purpose, User
from memory.parts import Part
from memory.prompt import Preamble, Prompt
from memory.tool_calls import State


async def no_tool(call: Part) -> Part:
    return tool_calls.fail(call, "This tool cannot be used now. Do what the last message asks, without it.")


@dataclass(frozen=True, kw_only=True)
class SideCall:
    purpose: Purpose
    instruction: str
    agent: Agent
    user: User | None = None  # who pays
    chat: Chat | None = None
    preamble: Preamble = field(default_factory=Preamble)
    turns: list[StoredMessage] = field(default_factory=list)
    previous: PreviousRequest | None = None  # the request that sent those turns
    use_tool: Callable[[Part], Awaitable[Part]] = no_tool
    max_steps: int = 1  # the most model calls, if the model keeps calling tools

    def prompt(self, so_far: list[Part]) -> Prompt:
        instruction = StoredMessage("user", [parts.text_part(self.instruction)])
        messages = [*self.turns, instruction, StoredMessage("assistant", so_far)]
        return prompt.build(versions.record_prefix(self.agent), self.preamble, messages)


@dataclass(frozen=True)
class Answer:
    text: str  # empty if the model gave no usable answer
    call: Call  # the last


async def ask(side_call: SideCall) -> Answer:
    """Make the call. Raises ProviderError, or OverLimit if a budget is spent."""
    draft = Draft()
    for _step in range(side_call.max_steps):
        first_part = len(draft.parts)
        call = await threads.query(_admit, side_call, draft.snapshot())
        await making.run(call, draft)
        written = draft.snapshot()[first_part:]
        if call.report.finish == "content-filter":
            break
        if not any(map(parts.is_tool, written)):  # what comes before a tool call only announces it
            return Answer(parts.text_of(written), call)
        for index, part in enumerate(draft.parts):
            if tool_calls.state_of(part) is State.REQUESTED:
                draft.replace(index, await side_call.use_tool(part))
    return Answer("", call)


def _admit(side_call: SideCall, so_far: list[Part]) -> Call:
    call = Call(
        purpose=side_call.purpose,
        user=side_call.user,
        agent=side_call.agent,
        chat=side_call.chat,
        prompt=side_call.prompt(so_far),
        previous=side_call.previous,
        will_be_extended=False,
    )
    making.admit(call)
    return call
