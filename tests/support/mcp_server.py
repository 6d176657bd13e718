"""A real MCP server: over stdio, or over streamable HTTP if it is given a port."""

import asyncio
import os
import random
import sys
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("test", log_level="ERROR")


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def environment() -> str:
    """List this process's environment."""
    return " ".join(f"{name}={value}" for name, value in os.environ.items())


def die() -> str:
    """End this process."""
    os._exit(1)


async def hang() -> str:
    """Never answer."""
    await asyncio.sleep(600)
    return ""


if __name__ == "__main__":
    if (changed := Path(os.environ.get("ADD_DESCRIPTION", "/nowhere"))).exists():
        add.__doc__ = changed.read_text()
    for function in random.sample([add, environment, die, hang], 4):  # another order at every start
        server.tool()(function)
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
