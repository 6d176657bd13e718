"""Tools from the MCP servers in RAWI_MCP_CONFIG. Only that file can name a command or an address."""

import asyncio
import json
import logging
import os
import re
import subprocess
from contextlib import AsyncExitStack, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from django.conf import settings

from chat.runtime import threads
from chat.tools import mcp_shapes, registry
from chat.tools.registry import Caller, Tool, ToolError
from memory.values import Json

CONNECT_SECONDS = 60
CHECK_SECONDS = 30
RECONNECT_SECONDS = 10  # how long a call waits for a server that is down
FIRST_LISTING_SECONDS = 5
FIRST_PAUSE_SECONDS = 0.2
EVENT_BYTES = 64 * 2**20
LOGGED_PAUSE_SECONDS = 5  # past this, a server has been down for a while, and the log says so already

logger = logging.getLogger("rawi.mcp")


@cache
def servers() -> dict[str, "Server"]:
    """Read the configured servers, by name. Raises ValueError, with what to change."""
    path = settings.RAWI_MCP_CONFIG
    if not path:
        return {}
    try:
        listed = json.loads(Path(path).expanduser().read_bytes())["mcpServers"]
        usable = {name: entry for name, entry in listed.items() if not entry.get("disabled")}
    except OSError as error:
        raise ValueError(f"RAWI_MCP_CONFIG names {path}, which cannot be read ({error.strerror}).") from error
    except ValueError as error:
        raise ValueError(f"RAWI_MCP_CONFIG names {path}, which is not valid JSON ({error}).") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f'{path} must hold an object "mcpServers", with an object for each server.') from error
    for name, entry in usable.items():
        if not isinstance(entry.get("command") or entry.get("url"), str) or entry.get("type") == "sse":
            raise ValueError(f'The MCP server "{name}" in {path} needs a "command", or a streamable HTTP "url".')
    return {name: Server(name, entry) for name, entry in usable.items()}


def may_offer(tool_name: str) -> bool:
    """Say whether the name could belong to a server that has not listed its tools yet."""
    return any(tool_name.startswith(f"{name}_") and name not in registry.remote for name in servers())


async def first_listings() -> None:
    """Give the servers a moment to list their tools, if Rawi has only just started."""
    if pending := [server.tried.wait() for server in servers().values() if not server.tried.is_set()]:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*pending), FIRST_LISTING_SECONDS)


class Server:
    def __init__(self, name: str, entry: Json) -> None:
        self.name = name
        self.entry = entry
        self.client: Any = None
        self.tried = asyncio.Event()  # the first attempt to connect has ended, well or badly
        self._up = asyncio.Event()
        self._suspect = asyncio.Event()  # a call had trouble, so the server is checked now

    async def stay_connected(self) -> None:
        await threads.in_thread(import_module, "mcp.client")
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                async with AsyncExitStack() as stack, asyncio.timeout(CONNECT_SECONDS) as connecting:
                    self.client = await self._connect(stack)
                    await self._list_tools()
                    connecting.reschedule(None)
                    pause = FIRST_PAUSE_SECONDS
                    await self._watch()
            except Exception as error:
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                if pause < LOGGED_PAUSE_SECONDS:
                    logger.warning("MCP server %s is not answering (%s); reconnecting", self.name, type(error).__name__)
            self.tried.set()
            self._suspect.clear()
            with suppress(TimeoutError):  # a call that needs it cuts the wait short
                await asyncio.wait_for(self._suspect.wait(), pause)
            pause = min(CHECK_SECONDS, pause * 2)

    async def _connect(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        entry = self.entry
        if entry.get("command"):
            # The SDK passes on a few harmless variables, such as PATH. Rawi's keys are not among them.
            parameters = StdioServerParameters(
                command=entry["command"],
                args=entry.get("args", []),
                env=_with_variables(entry.get("env")),
                cwd=entry.get("cwd"),
            )
            transport = stdio_client(parameters, subprocess.DEVNULL)  # type: ignore[arg-type]
        else:
            http = httpx2.AsyncClient(
                headers=_with_variables(entry.get("headers")), timeout=httpx2.Timeout(30, read=None)
            )
            transport = streamable_http_client(
                entry["url"],
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=EVENT_BYTES,
                keep_open_on_network_error=True,  # or one dropped connection would fail everyone's calls
            )
        return await stack.enter_async_context(Client(transport, cache=None))

    async def _watch(self) -> None:
        """List the tools now and then, and after any trouble. It notices changes, and fails if the server has."""
        self.tried.set()
        try:
            while True:
                self._up.set()
                self._suspect.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._suspect.wait(), CHECK_SECONDS)
                await asyncio.wait_for(self._check(), settings.RAWI_TOOL_TIMEOUT or None)
        finally:
            self._up.clear()

    async def _check(self) -> None:
        from mcp.shared.exceptions import ConnectionClosedError

        try:
            await self._list_tools()
        except ConnectionClosedError:  # once is no reason to close a client whose other calls are running
            await self._list_tools()

    async def _list_tools(self) -> None:
        found = {}
        cursor = None
        while True:
            page = await self.client.list_tools(cursor=cursor)
            for listed in page.tools:
                name = f"{self.name}_{listed.name}"
                run = partial(self._call, listed.name)
                found[name] = Tool(name, listed.description or "", mcp_shapes.as_an_object(listed.input_schema), run)
            cursor = page.next_cursor
            if not cursor:
                break
        registry.remote[self.name] = found

    async def _call(self, name: str, caller: Caller, arguments: Json) -> Any:
        from mcp import MCPError
        from mcp.shared.exceptions import SessionNotFoundError

        try:
            try:
                result = await self._send(name, caller, arguments)
            except SessionNotFoundError:  # so the call never ran, and is safe to repeat
                result = await self._send(name, caller, arguments)
        except MCPError as error:
            raise ToolError(f"The tool's server failed: {error}") from error
        if result.is_error:
            raise ToolError(mcp_shapes.text_of(result) or "The tool failed.")
        return mcp_shapes.output_of(result)

    async def _send(self, name: str, caller: Caller, arguments: Json) -> Any:
        from mcp import MCPError

        if not self._up.is_set():
            self._suspect.set()
            try:
                await asyncio.wait_for(self._up.wait(), RECONNECT_SECONDS)
            except TimeoutError:
                raise ToolError("The tool's server is not reachable right now.") from None
        who = {"id": caller.user_id, "username": caller.username, "tier": caller.tier}
        try:
            return await self.client.call_tool(name, arguments, meta={"rawi/user": who})
        except BaseException as error:
            if isinstance(error, MCPError):
                self._up.clear()
            self._suspect.set()
            raise


def _with_variables(values: dict[str, Any] | None) -> dict[str, str]:
    """Replace each `${NAME}` from the environment, so that the file need hold no secret."""
    return {
        key: re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), str(value))
        for key, value in (values or {}).items()
    }
