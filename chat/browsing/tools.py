"""The tools with which a model uses the web. Each docstring is what the model is told.

chat.tools.registry loads this by its name. The rest of the folder is imported at first use, with its HTTP library.
"""

import asyncio
from collections.abc import Iterator
from functools import partial

from chat.browsing import addresses
from chat.errors import OverLimit
from chat.providers import features
from chat.runtime import tasks, threads
from chat.tools import Caller, ToolError, tool
from chat.usage import budgets, fees
from memory import web
from memory.models import Message, Purpose
from memory.scope import Scope
from memory.values import Json

MESSAGES_AT_A_TIME = 100


@tool
async def web_search(query: str, caller: Caller) -> Json:
    """Search the web. Cite a source by putting its label, with the brackets, after the claim that rests on it."""
    from chat.browsing import services

    service = features.search_service()
    if service is None:
        raise ToolError("Web search is not set up.")
    if not query.strip():
        raise ToolError("Give a query.")
    scope = caller._scope
    try:
        await threads.query(budgets.check, scope.user, scope.agent.project)
    except OverLimit:
        raise ToolError("A spending limit has been reached.") from None
    fee = features.search_fee(by_the_provider=False)
    charge = partial(fees.record, Purpose.SEARCH, scope, fee, searches=1)
    try:
        sources = await services.search(service, query)
    except (asyncio.CancelledError, services.MayHaveBeenCharged):
        tasks.spawn(threads.query_retrying(charge))
        raise
    await threads.query_retrying(charge)
    return {"sources": sources}


@tool
async def read_page(url: str, caller: Caller, part: int = 1) -> Json:
    """Read the text of a web page or a PDF, and cite it by its label.

    `url` must be one that the user typed, or that a search or a page gave you in this chat. A long text has parts.
    """
    from chat.browsing import pages

    address = await threads.in_thread(addresses.pick, url, _given_in_the_chat(caller._scope))
    if address is None:
        raise ToolError("Only an address that the user typed, or that a search or a page gave here, can be opened.")
    reader: pages.Reader = caller._kept.setdefault(web.READ_PAGE, pages.Reader())
    return {"sources": [(await reader.read(address)).part(part)]}


def _given_in_the_chat(scope: Scope) -> Iterator[str]:
    """The running reply is among them, since it is saved before its calls are run."""
    shown = Message.objects.filter(user=scope.user, chat=scope.chat, shown=True, hidden=False).order_by("-depth")
    for start in range(0, shown.count(), MESSAGES_AT_A_TIME):
        for role, content in shown.values_list("role", "parts")[start : start + MESSAGES_AT_A_TIME]:
            yield from addresses.given_in(role, content)
