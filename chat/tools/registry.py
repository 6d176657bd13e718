"""The tools that this process can run, by name."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings

from memory.blocks import StoredMessage, wire_name
from memory.scope import Scope
from memory.values import Json, canonical

InView = Callable[[], list[StoredMessage]]  # reads the messages that the calling model has been shown

# A site's own tool may have had one of these names before Rawi's did, and so takes its place.
GIVES_WAY = ("chat.tools.notes", "chat.tools.documents", "chat.browsing.tools")
BUILT_IN_MODULES = ("chat.tools.builtin", "chat.tools.recalling", *GIVES_WAY)


class ToolError(Exception):
    """Raise this to tell the model why a call failed. Of any other exception it learns only the type."""


@dataclass(frozen=True)
class Caller:
    """Who is asking. It comes from Rawi, and no argument of the model's can change it."""

    user_id: int
    username: str
    email: str
    tier: str
    agent: str
    chat: str
    _scope: Scope = field(repr=False)
    _in_view: InView = field(default=list, repr=False)
    _kept: Json = field(default_factory=dict, repr=False, compare=False)  # by Rawi's own tools, for one reply

    @classmethod
    def of(cls, scope: Scope, in_view: InView = list, kept: Json | None = None) -> "Caller":
        return cls(
            user_id=scope.user.pk,
            username=scope.user.username,
            email=scope.user.email,
            tier=scope.user.tier,
            agent=scope.agent.slug,
            chat=scope.chat.session_id if scope.chat else "",
            _scope=scope,
            _in_view=in_view,
            _kept={} if kept is None else kept,
        )


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Caller, Json], Awaitable[Any]]
    can_be_cancelled: bool = True  # a thread cannot
    module: str = ""  # of a Python function

    def definition(self) -> Json:
        """Return what the model is told of this tool."""
        parameters = {"type": "object", "properties": {}} | self.parameters
        definition = {"name": wire_name(self.name), "description": self.description, "parameters": parameters}
        return dict(canonical(definition))


functions: dict[str, Tool] = {}
remote: dict[str, dict[str, Tool]] = {}  # by MCP server, as each last listed them


def register(tool: Tool) -> None:
    namesake = functions.get(tool.name)
    if namesake is None or namesake.module in GIVES_WAY:
        functions[tool.name] = tool
    elif tool.module not in GIVES_WAY:
        raise ValueError(f"two tools are named {tool.name}")


def is_built_in(name: str) -> bool:
    load_modules()
    return name in functions and functions[name].module in BUILT_IN_MODULES


def available() -> dict[str, Tool]:
    load_modules()
    tools: dict[str, Tool] = {}
    for listed in list(remote.values()):  # a copy, since the event loop may add a server meanwhile
        tools |= listed
    return tools | functions


@cache
def load_modules() -> None:
    """Import the modules of tools, each of which registers its own."""
    for module in (*BUILT_IN_MODULES, *settings.RAWI_TOOL_MODULES):
        import_module(module)
