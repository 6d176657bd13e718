"""Fetches one page, with no cookie and no proxy, from public addresses alone."""

import asyncio
import socket
import ssl
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from ipaddress import ip_address

import httpx2
from django.conf import settings

from chat import limits
from chat.browsing import addresses
from chat.runtime import threads
from chat.tools import ToolError
from memory import web

CONNECT_SECONDS = 5
ADDRESSES_TRIED = 3
_ACCEPTED = "text/html,application/xhtml+xml,application/pdf,text/*;q=0.9,*/*;q=0.5"
_TOO_LARGE = f"The page is larger than {limits.FILE_BYTES // limits.MB} MB."


@dataclass(frozen=True)
class Fetched:
    url: str  # after its redirects
    data: bytes
    content_type: str
    charset: str | None  # as the header names it


@cache
def certificates() -> ssl.SSLContext:
    """Loading them blocks, so call this in a thread."""
    return httpx2.create_ssl_context()


async def fetch(url: str) -> Fetched:
    """Raises ToolError."""
    try:
        async with asyncio.timeout(limits.WEB_SECONDS):
            for _hop in range(limits.WEB_REDIRECTS + 1):
                page = await _get(url)
                if isinstance(page, Fetched):
                    return page
                url = page
    except (TimeoutError, httpx2.TimeoutException):
        raise ToolError(f"The page did not arrive within {limits.WEB_SECONDS} seconds.") from None
    except (httpx2.InvalidURL, ValueError):
        raise ToolError("The address, or one that it leads to, is not valid.") from None
    except (httpx2.HTTPError, OSError):
        raise ToolError("The site cannot be reached, or its certificate is not valid.") from None
    raise ToolError(f"The page redirects more than {limits.WEB_REDIRECTS} times.")


async def body_of(response: httpx2.Response) -> bytes:
    """Read an answer, up to a size that is counted after unpacking."""
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > limits.FILE_BYTES:
            raise ToolError(_TOO_LARGE)
    return bytes(data)


async def _get(url: str) -> Fetched | str:
    """Return the page, or the address that it redirects to."""
    if not web.is_address(url):
        raise ToolError("Only http and https addresses with no password can be opened.")
    target = httpx2.URL(url)
    *first, last = await _checked_addresses(target)
    for address in first:
        try:
            return await _get_from(address, target)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    return await _get_from(last, target)


async def _checked_addresses(target: httpx2.URL) -> list[str]:
    host = target.raw_host.decode()
    port = target.port or (443 if target.scheme == "https" else 80)
    found = await threads.in_thread(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
    resolved = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    is_allowed = addresses.is_listed(host, port, settings.RAWI_PRIVATE_HOSTS)
    if not (is_allowed or all(addresses.is_public(ip_address(each)) for each in resolved)):
        raise ToolError("That address is not on the public internet, so it cannot be opened.")
    return resolved[:ADDRESSES_TRIED]


async def _get_from(address: str, target: httpx2.URL) -> Fetched | str:
    """Connect to the very address that was checked, since a second lookup could give another."""
    headers = {"Host": target.netloc.decode(), "User-Agent": f"Rawi/{version('rawi')}", "Accept": _ACCEPTED}
    timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
    # A transport and not a client, which would keep cookies, and go by the environment's proxy.
    async with httpx2.AsyncHTTPTransport(verify=await threads.in_thread(certificates)) as transport:
        extensions = {"sni_hostname": target.raw_host.decode(), "timeout": timeout.as_dict()}
        request = httpx2.Request("GET", target.copy_with(host=address), headers=headers, extensions=extensions)
        response = await transport.handle_async_request(request)
        if response.has_redirect_location:
            return str(target.join(response.headers["Location"]))
        if not response.is_success:
            raise ToolError(f"The site answered with the status {response.status_code}.")
        if int(response.headers.get("Content-Length", 0)) > limits.FILE_BYTES:
            raise ToolError(_TOO_LARGE)
        content_type = response.headers.get("Content-Type", "")
        return Fetched(str(target), await body_of(response), content_type, response.charset_encoding)
