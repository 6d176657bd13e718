"""The MCP tools with which another assistant shares a user's memory. Each docstring is what its model is told."""

import asyncio
from collections.abc import Callable
from datetime import date
from functools import cache
from typing import Any, TypeVar

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError as McpToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import ToolAnnotations

from chat.errors import Refusal
from chat.notes import keeping
from chat.runtime import tasks, threads
from chat.tools import ToolError, recalling
from memory import references
from memory.models import Note
from memory.scope import Scope
from memory.values import Json, clean

CALLER = "rawi.caller"  # in the ASGI scope: the user's memory, and the name of their key

T = TypeVar("T")

_READS = ToolAnnotations(read_only_hint=True)
_server: MCPServer[Any] = MCPServer(
    "Rawi",
    instructions="The user's long-term memory: their notes, and their chats in Rawi. Search it when they refer to "
    "something that you have not seen, and add a note when they tell you a lasting fact about themselves.",
    log_level=None,
    subscriptions=False,
)


async def handle(scope: Json, receive: Any, send: Any) -> None:
    await _started().wait()
    await _server.session_manager.handle_request(scope, receive, send)


@_server.tool(annotations=_READS)
async def search_memory(ctx: Context, query: str = "", since: date | None = None, until: date | None = None) -> Json:
    """Search the user's notes and earlier chats, by key words. `since` and `until` keep to those days."""

    def search(scope: Scope, via: str) -> Json:
        arguments = {"query": clean(query)}
        found = recalling.find(scope, [arguments["query"]] if query.strip() else [], since, until)
        return references.search_results(scope, arguments, found, with_titles=True)

    return await _as_the_caller(ctx, search)


@_server.tool(annotations=_READS)
async def list_notes(ctx: Context) -> Json:
    """List all the notes about the user, newest first."""

    def list_them(scope: Scope, via: str) -> Json:
        _check_notes_are_on(scope)
        return {"notes": [_as_json(note) for note in scope.notes().current().newest_first()]}

    return await _as_the_caller(ctx, list_them)


@_server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))
async def add_note(ctx: Context, text: str) -> Json:
    """Keep a lasting note about the user. `text` is one short sentence that makes sense alone."""

    def add(scope: Scope, via: str) -> Json:
        _check_notes_are_on(scope)
        return _as_json(keeping.add(Note(user=scope.user, project_id=scope.agent.project_id, text=text, via=via)))

    return await _as_the_caller(ctx, add)


@_server.tool(annotations=ToolAnnotations(destructive_hint=True))
async def forget(ctx: Context, note: str) -> Json:
    """Delete the note with this id, when the user asks you to forget it or says that it is wrong."""

    def delete(scope: Scope, via: str) -> Json:
        _check_notes_are_on(scope)
        if not scope.notes().filter(key=clean(note)).exists():
            raise ToolError("There is no note with that id.")
        keeping.delete(scope.user, note)
        return {"forgotten": note}

    return await _as_the_caller(ctx, delete)


async def _as_the_caller(ctx: Context, work: Callable[[Scope, str], T]) -> T:
    request: Any = ctx.request_context.request
    try:
        return await threads.in_thread(work, *request.scope[CALLER])
    except (Refusal, ToolError) as error:
        raise McpToolError(str(error)) from None


def _check_notes_are_on(scope: Scope) -> None:
    if not scope.rules.reads_notes:
        raise ToolError("The user has turned notes off in Rawi.")


def _as_json(note: Note) -> Json:
    return {"id": note.key, "date": f"{note.created_at:%Y-%m-%d}", "text": note.text}


@cache
def _started() -> asyncio.Event:
    """Run the SDK's session manager for as long as the server does."""
    # Django has checked the host, and a key is needed, so no page can reach this through a visitor's browser.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    _server.streamable_http_app(stateless_http=True, json_response=True, transport_security=unchecked)
    started = asyncio.Event()

    async def run() -> None:
        async with _server.session_manager.run():
            started.set()
            await asyncio.Future()

    tasks.spawn(run())
    return started
