"""The tools that this process can run, by name."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings

from memory.parts import Json, canonical
from memory.prompt import wire_name
from memory.scope import Scope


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

    @classmethod
    def of(cls, scope: Scope) -> "Caller":
        user, chat = scope.user, scope.chat.session_id if scope.chat else ""
        return cls(user.pk, user.username, user.email, user.tier, scope.agent.slug, chat, scope)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Caller, Json], Awaitable[Any]]

    def definition(self) -> Json:
        parameters = {"type": "object", "properties": {}} | self.parameters
        return dict(
            canonical({"name": wire_name(self.name), "description": self.description, "parameters": parameters})
        )


functions: dict[str, Tool] = {}
remote: dict[str, dict[str, Tool]] = {}  # by MCP server, as each last listed them


def available() -> dict[str, Tool]:
    load_modules()
    return {name: tool for tools in list(remote.values()) for name, tool in tools.items()} | functions


@cache
def load_modules() -> None:
    for module in ("chat.tools.builtin", *settings.RAWI_TOOL_MODULES):
        import_module(module)
