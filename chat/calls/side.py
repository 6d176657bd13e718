"""The one way to call a model for something other than a reply.

A side call has the agent's own tools and settings, and adds one instruction to turns that were sent before. So it
reads them from the cache. Side calls differ only in that instruction and in their purpose.
"""

from dataclasses import dataclass, field

from chat.agents import versions
from chat.calls import making
from chat.calls.call import Call
from chat.calls.draft import Draft
from chat.runtime import threads
from memory import parts, prompt
from memory.blocks import StoredMessage
from memory.cache import PreviousRequest
from memory.models import Agent, Chat, Purpose, User
from memory.prompt import Preamble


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


@dataclass(frozen=True)
class Answer:
    text: str  # empty if the model gave no usable answer
    call: Call


async def ask(side_call: SideCall) -> Answer:
    """Make the call. Raises ProviderError, or OverLimit if a budget is spent."""
    call = await threads.query(_admit, side_call)
    draft = Draft()
    await making.run(call, draft)
    written = draft.snapshot()
    # What comes before a tool call only announces it.
    is_usable = call.report.finish != "content-filter" and not any(map(parts.is_tool, written))
    return Answer(parts.text_of(written) if is_usable else "", call)


def _admit(side_call: SideCall) -> Call:
    instruction = StoredMessage("user", [parts.text_part(side_call.instruction)])
    prefix = versions.record_prefix(side_call.agent)
    call = Call(
        purpose=side_call.purpose,
        user=side_call.user,
        agent=side_call.agent,
        chat=side_call.chat,
        prompt=prompt.build(prefix, side_call.preamble, [*side_call.turns, instruction]),
        previous=side_call.previous,
        will_be_extended=False,
    )
    making.admit(call)
    return call
