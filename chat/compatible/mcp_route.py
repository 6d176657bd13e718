"""/mcp. It checks the key, and hands the request to the MCP SDK, which is loaded only when it is first needed."""

import asyncio
from importlib import import_module
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase

from chat.accounts.credentials import Credential
from chat.agents import lookup
from chat.compatible import errors
from chat.compatible.completions import WITHOUT_A_KEY
from chat.runtime import threads
from memory.models import DEFAULT_PROJECT
from memory.scope import Scope
from memory.values import Json, clean


@errors.shaped("POST")  # it keeps no sessions, and so has nothing to stream or to end
async def serve(http: HttpRequest) -> HttpResponseBase:
    scope, via = await threads.query(_caller, http)
    server = await threads.in_thread(import_module, "chat.compatible.mcp_server")
    incoming: asyncio.Queue[Json] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": http.body})
    response = HttpResponse()

    async def send(message: Json) -> None:
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            for name, value in message.get("headers", ()):
                response[name.decode()] = value.decode()
        response.write(message.get("body", b""))

    asgi_scope: Any = http.scope  # type: ignore[attr-defined]
    await server.handle(asgi_scope | {server.CALLER: (scope, via)}, incoming.get, send)
    return response


def _caller(http: HttpRequest) -> tuple[Scope, str]:
    credential = Credential.from_headers(http.headers)
    key = credential.key()
    user = credential.user(key)
    project = lookup.get_project(user, clean(http.GET.get("project", DEFAULT_PROJECT)))
    return Scope.of_project(user, project), key.name if key else WITHOUT_A_KEY
