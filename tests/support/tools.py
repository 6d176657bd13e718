"""Python tools for the test server, which names this module in RAWI_TOOL_MODULES."""

import asyncio
import json
import time
from pathlib import Path

from chat.tools import Caller, tool


@tool
def block(seconds: float) -> str:
    """Hold a thread."""
    time.sleep(seconds)
    return "awake"


@tool
async def linger(marker: str) -> str:
    """Wait until cancelled, and leave a file that says so."""
    try:
        await asyncio.sleep(600)
    finally:
        Path(marker).touch()  # noqa: ASYNC240
    return "never"


@tool
def give(encoded: str = '""', repeat: int = 1) -> object:
    """Return this JSON."""
    value = json.loads(encoded)
    return value * repeat if repeat > 1 else value


@tool
def crash() -> str:
    """Fail, with a secret in the exception."""
    raise RuntimeError(f"the password is hunter{1 + 1}")


@tool(name="shop.who am I?")
def who(caller: Caller) -> str:
    """Name the user."""
    return caller.username


@tool
def tally(path: str) -> str:
    """Add one mark to a file."""
    with Path(path).open("a") as file:
        file.write("|")
    return "counted"
