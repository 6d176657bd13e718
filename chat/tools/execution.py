"""Runs one tool call. Whatever goes wrong becomes that call's result."""

import asyncio
import logging
from typing import Any

from django.conf import settings

from chat.tools import registry
from chat.tools.registry import Caller, InView, ToolError
from memory import tool_calls
from memory.parts import Part
from memory.scope import Scope
from memory.values import Json, canonical, to_json

logger = logging.getLogger("rawi.tools")


async def run(scope: Scope, call: Part, in_view: InView = list, kept: Json | None = None) -> Part:
    """Return the call with its output, or with its error."""
    name = tool_calls.name_of(call)
    if name not in scope.agent.tools:
        return tool_calls.fail(call, "There is no such tool.")
    tool = registry.available().get(name)
    if tool is None:
        return tool_calls.fail(call, "The tool is not available right now.")
    time_limit = asyncio.timeout(settings.RAWI_TOOL_TIMEOUT or None)
    try:
        async with time_limit:
            output = await tool.run(Caller.of(scope, in_view, kept), call["input"])
        output = "" if output is None else canonical(output)
        return tool_calls.succeed(call, _truncated(output))
    except ToolError as error:
        return tool_calls.fail(call, _truncated(str(error)))
    except (Exception, SystemExit) as error:
        if time_limit.expired():
            too_slow = f"The tool did not answer within {settings.RAWI_TOOL_TIMEOUT:g} seconds."
            return tool_calls.fail(call, f"{too_slow} {tool_calls.OUTCOME_UNKNOWN}")
        logger.exception("tool failed", extra={"fields": {"tool": name}})
        return tool_calls.fail(call, f"The tool failed with {type(error).__name__}.")


def can_be_cancelled(call: Part) -> bool:
    tool = registry.available().get(tool_calls.name_of(call))
    return tool is None or tool.can_be_cancelled


def _truncated(output: Any) -> Any:
    """Cut a long result. It is cut once, here, so that every later request repeats the same bytes."""
    text = output if isinstance(output, str) else to_json(output)
    limit = settings.RAWI_TOOL_RESULT_LIMIT
    if not limit or len(text) <= limit:
        return output
    return f"{text[:limit]}\n[Truncated: these are the first {limit:,} of {len(text):,} characters.]"
