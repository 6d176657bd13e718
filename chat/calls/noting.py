"""Lets a side call keep notes. It runs only `remember`, and only where that would need no approval."""

from functools import partial

from chat.calls import side
from chat.tools import execution, notes
from memory import tool_calls
from memory.blocks import StoredMessage
from memory.models import Message
from memory.parts import Part
from memory.prompt import Preamble
from memory.references import REMEMBER
from memory.scope import Scope


def is_allowed(scope: Scope, preamble: Preamble, turns: list[StoredMessage]) -> bool:
    agent = scope.agent
    runs_unasked = REMEMBER in agent.tools and REMEMBER not in agent.confirm_tools and notes.is_one(REMEMBER)
    return runs_unasked and scope.rules.writes_notes and not notes.hold_outside_text(preamble, turns)


async def use_tool(scope: Scope, preamble: Preamble, turns: list[StoredMessage], call: Part) -> Part:
    if tool_calls.name_of(call) == REMEMBER and is_allowed(scope, preamble, turns):
        return await execution.run(scope, call, partial(_quotable, turns))
    return await side.no_tool(call)


def _quotable(turns: list[StoredMessage]) -> list[StoredMessage]:
    """Leave out the messages whose note the user has removed, since nobody would see it being made again."""
    in_view = Message.objects.filter(pk__in=[turn.message_id for turn in turns])
    disowned = set(in_view.filter(disowned=True).values_list("pk", flat=True))
    return [turn for turn in turns if turn.message_id not in disowned]
