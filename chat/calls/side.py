"""The one way to call a model for something other than a reply.

A side call has the agent's own tools and settings, and adds one instruction to turns that were sent before. So it
reads them from the cache. Side calls differ only in that instruction and in their purpose. Screening alone
brings a prefix of its own, since no agent's prompt or history may sway it.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from chat.agents import versions
from chat.calls import making
from chat.calls.call import Call
from chat.calls.draft import Draft
from chat.runtime import threads
from chat.usage.budgets import BudgetIsHeld
from memory import parts, prompt, tool_calls
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.models import Agent, Chat, Purpose, User
from memory.parts import Part
from memory.prompt import Preamble, Prefix, Prompt
from memory.tool_calls import State

ANNOUNCEMENT_CHARACTERS = 200


async def no_tool(call: Part) -> Part:
    return tool_calls.fail(call, "This tool cannot be used now. Do what the last message asks, without it.")


@dataclass(frozen=True, kw_only=True)
class SideCall:
    purpose: Purpose
    instruction: str
    agent: Agent
    user: User | None = None  # who pays
    chat: Chat | None = None
    prefix: Prefix | None = None  # in place of the agent's
    preamble: Preamble = field(default_factory=Preamble)
    turns: list[StoredMessage] = field(default_factory=list)
    previous: PreviousRequest | None = None  # the request that sent those turns
    use_tool: Callable[[Part], Awaitable[Part]] = no_tool
    max_steps: int = 1  # the most model calls, if the model keeps calling tools

    def prompt(self, so_far: list[Part]) -> Prompt:
        instruction = StoredMessage("user", [parts.text_part(self.instruction)])
        messages = [*self.turns, instruction, StoredMessage("assistant", so_far)]
        return prompt.build(self.prefix or versions.record_prefix(self.agent), self.preamble, messages)


@dataclass(frozen=True)
class Answer:
    text: str  # empty if the model gave no usable answer
    call: Call  # the last


async def ask(side_call: SideCall) -> Answer:
    """Make the call. Raises ProviderError, or OverLimit if a budget is spent."""
    draft = Draft()
    beside_calls = ""  # the longest text that came with tool calls
    for steps_left in reversed(range(side_call.max_steps)):
        first_part = len(draft.parts)
        call = await _admit_in_turn(side_call, draft.snapshot())
        await making.run(call, draft)
        written = draft.snapshot()[first_part:]
        text = parts.text_of(written)
        if call.report.finish == "content-filter":
            break
        if not (call.report.is_paused or any(map(tool_calls.needs_an_answer, written))):
            # A few words before a call only announce it. Many are the answer, which a mere "Done." then follows.
            answered_earlier = len(beside_calls) > ANNOUNCEMENT_CHARACTERS > len(text)
            return Answer(beside_calls if answered_earlier else text, call)
        beside_calls = max(beside_calls, text, key=len)
        use_tool = no_tool if steps_left == 1 else side_call.use_tool  # so that the last step answers
        for index, part in enumerate(draft.parts):
            if tool_calls.needs_an_answer(part) and tool_calls.state_of(part) is State.REQUESTED:
                draft.replace(index, await use_tool(part))
    return Answer("", call)


async def _admit_in_turn(side_call: SideCall, so_far: list[Part]) -> Call:
    while True:
        try:
            return await making.unless_cancelled(threads.query(_admit, side_call, so_far))
        except BudgetIsHeld:
            await making.wait_while_held(side_call.user, side_call.agent)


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
