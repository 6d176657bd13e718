"""The ASGI application. Run it with the `serve` command, which also starts what replies depend on."""

import ipaddress
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from channels.routing import URLRouter
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.urls import path, re_path

from chat.socket.consumer import ChatSocket
from config import health, waiting

Send = Callable[[dict[str, Any]], Awaitable[None]]


async def _no_such_socket(scope: dict[str, Any], receive: Any, send: Send) -> None:
    await send({"type": "websocket.close"})


_http = ASGIHandler()
_sockets = URLRouter([path("ws/chat", ChatSocket.as_asgi()), re_path("", _no_such_socket)])  # type: ignore[arg-type]


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    if scope["type"] == "websocket":
        return await _sockets(scope, receive, send)
    if scope["path"] == "/healthz":  # before the host check, since a load balancer asks by address
        return await health.answer(send)
    # With an https address, TLS ends in front of Rawi.
    scheme = "https" if settings.SECURE_SSL_REDIRECT else "http"
    as_the_client_sees_it: Any = scope | {"scheme": scheme, "client": (client_address(scope), 0)}
    if line := waiting.line_for(scope):
        return await waiting.in_turn(line, _http, as_the_client_sees_it, receive, send)
    await _http(as_the_client_sees_it, receive, send)


def client_address(scope: dict[str, Any]) -> str:
    """Return the nearest address that is not a trusted proxy. Anything further along the header could be forged."""
    forwarded = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for")
    address = ipaddress.ip_address(scope["client"][0])
    with suppress(ValueError):
        for hop in reversed(forwarded.decode("latin-1").split(",")):
            if not _is_trusted_proxy(address):
                break
            address = ipaddress.ip_address(hop.strip())
    return str(address)


def _is_trusted_proxy(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    plain = getattr(address, "ipv4_mapped", None) or address  # an IPv6 socket reports ::ffff:10.0.0.1
    return any(plain in network for network in settings.RAWI_TRUSTED_PROXIES)
