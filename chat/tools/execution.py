"""Runs the calls that a model has asked for. Whatever goes wrong becomes that call's result."""

import asyncio
import logging
import secrets
from typing import TYPE_CHECKING, Any

from django.conf import settings

from chat.tools import registry
from chat.tools.registry import Caller, ToolError
from memory import parts
from memory.parts import Part
from memory.scope import Scope

if TYPE_CHECKING:
    from chat.calls.draft import Draft

PARALLEL_CALLS = 16

logger = logging.getLogger("rawi.tools")


async def run_calls(scope: Scope, draft: "Draft") -> bool:
    """Answer the draft's open calls, in parallel. True if some must wait for the user's approval."""
    slots, waiting = asyncio.Semaphore(PARALLEL_CALLS), False

    async def answer(index: int, part: Part) -> None:
        async with slots:
            draft.replace(index, await _result(scope, part))

    async with asyncio.TaskGroup() as group:
        for index, part in enumerate(draft.parts):
            if part.get("state") == "input-available" and parts.tool_name(part) in scope.agent.confirm_tools:
                draft.replace(index, part | {"state": "approval-requested", "approval": {"id": secrets.token_hex(8)}})
                waiting = True
            elif part.get("state") == "approval-responded" and not part["approval"]["approved"]:
                draft.replace(index, parts.denied(part))
            elif part.get("state") in ("input-available", "approval-responded"):
                group.create_task(answer(index, part))
    return waiting


async def _result(scope: Scope, part: Part) -> Part:
    name = parts.tool_name(part)
    if name not in scope.agent.tools:
        return parts.with_error(part, "There is no such tool.")
    if (tool := registry.available().get(name)) is None:
        return parts.with_error(part, "The tool is not available right now.")
    limit = asyncio.timeout(settings.RAWI_TOOL_TIMEOUT or None)
    try:
        async with limit:
            output = await tool.run(Caller.of(scope), part["input"])
        return parts.with_output(part, _within_limit(parts.canonical("" if output is None else output)))
    except ToolError as error:
        return parts.with_error(part, _within_limit(str(error)))
    except (Exception, SystemExit) as error:
        if limit.expired():
            return parts.with_error(part, f"The tool did not answer within {settings.RAWI_TOOL_TIMEOUT:g} seconds.")
        logger.exception("tool failed", extra={"fields": {"tool": name}})
        return parts.with_error(part, f"The tool failed with {type(error).__name__}.")


def _within_limit(output: Any) -> Any:
    """Cut once, here, so that every later request repeats the same bytes."""
    text, limit = output if isinstance(output, str) else parts.to_json(output), settings.RAWI_TOOL_RESULT_LIMIT
    if not limit or len(text) <= limit:
        return output
    return f"{text[:limit]}\n[Truncated: these are the first {limit:,} of {len(text):,} characters.]"
