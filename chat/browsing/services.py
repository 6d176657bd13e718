"""The services behind `web_search`. Their addresses are the operator's, and so may be private."""

import asyncio
import html
import json
import re
from typing import Any

import httpx2

from chat import limits
from chat.browsing import fetching
from chat.providers.features import Search
from chat.runtime import threads
from chat.tools import ToolError
from memory import web
from memory.models import SearchService
from memory.values import Json

RESULTS = 8
SNIPPET_CHARACTERS = 600
QUERY_CHARACTERS = 400  # which is the most that Brave and Tavily take

_EMPHASIS = re.compile(r"</?(?:strong|b|em)>")
_REFUSALS = {
    401: "The search service refused its key. An administrator needs to check it.",
    403: "The search service refused the request. An administrator needs to check its key or, on SearXNG, allow JSON.",
    429: "The search service is limiting requests.",
}
_UNREADABLE = "What answered is not this search service. An administrator needs to check its address."


class MayHaveBeenCharged(ToolError):
    """The service took the search, though nothing came of it."""


async def search(service: Search, query: str) -> list[Json]:
    """Return the best results, as sources. Raises ToolError."""
    verify = await threads.in_thread(fetching.certificates)
    try:
        async with (
            asyncio.timeout(limits.WEB_SECONDS),
            httpx2.AsyncClient(verify=verify, timeout=None) as client,
            client.stream(**_request(service, query[:QUERY_CHARACTERS])) as response,
        ):
            if not response.is_success:
                status = response.status_code
                raise ToolError(_REFUSALS.get(status, f"The search service answered with the status {status}."))
            answer = await fetching.body_of(response)
    except TimeoutError:
        raise MayHaveBeenCharged(f"The search service did not answer within {limits.WEB_SECONDS} seconds.") from None
    except httpx2.HTTPError:
        raise ToolError("The search service cannot be reached.") from None
    try:
        return _sources(service, json.loads(answer))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise MayHaveBeenCharged(_UNREADABLE) from None


def _request(service: Search, query: str) -> Json:
    url = f"{service.url.removesuffix('/search')}/search"
    if service.service == SearchService.TAVILY:
        headers = {"Authorization": f"Bearer {service.key}".strip()}
        return {"method": "POST", "url": url, "headers": headers, "json": {"query": query, "max_results": RESULTS}}
    if service.service == SearchService.BRAVE:
        headers = {"X-Subscription-Token": service.key, "Accept": "application/json"}
        return {"method": "GET", "url": url, "headers": headers, "params": {"q": query, "count": RESULTS}}
    # SearXNG takes a word that starts with ! or : as an order, such as to redirect to another site.
    plain = re.sub(r"(?<!\S)[!:]+", "", query)
    return {"method": "GET", "url": url, "params": {"q": plain, "format": "json"}}


def _sources(service: Search, answer: Any) -> list[Json]:
    # Brave leaves `web` out when it has found nothing.
    results = answer.get("web", {}).get("results", []) if service.service == SearchService.BRAVE else answer["results"]
    usable = {result["url"]: result for result in results if web.is_address(result.get("url"))}
    return [
        web.source(url, _plain(result.get("title")), snippet=_plain(result.get("content") or result.get("description")))
        for url, result in list(usable.items())[:RESULTS]
    ]


def _plain(text: object) -> str:
    return html.unescape(_EMPHASIS.sub("", text))[:SNIPPET_CHARACTERS] if isinstance(text, str) else ""
