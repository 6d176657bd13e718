"""The tools that Rawi ships. Each docstring is what the model is told, so changing one makes new agent versions."""

from datetime import datetime
from zoneinfo import ZoneInfo

from chat import limits
from chat.tools import Caller, ToolError, arithmetic, tool
from chat.zones import is_time_zone
from memory import search
from memory.values import Json

SEARCH_RESULTS = 8


@tool
async def calculator(expression: str) -> str:
    """Work out arithmetic exactly, such as `1234 * 5678` or `sqrt(2) ** 3`."""
    value = arithmetic.evaluate(expression)
    return str(value) if isinstance(value, int) else f"{value:.15g}"


@tool
async def current_time(time_zone: str = "UTC") -> str:
    """The date and time now, in an IANA time zone such as `UTC`."""
    if not is_time_zone(time_zone):
        raise ToolError("That is not an IANA time zone, such as UTC or Asia/Amman.")
    now = datetime.now(ZoneInfo(time_zone))
    return f"{now:%A} {now.isoformat(timespec='seconds')} ({time_zone})"


@tool
def search_memory(query: str, caller: Caller) -> Json:
    """Search what was said earlier and is no longer in view. Give the key words that it would have held."""
    query = query[: limits.QUERY_CHARACTERS]
    # Keys and no text, so that deleting a message or a note removes it here too.
    found = {"messages": [message.key for message in search.recall(caller._scope, query, SEARCH_RESULTS)]}
    if notes := search.among_notes(caller._scope.notes().current(), query):
        found["notes"] = [note.key for note in notes[:SEARCH_RESULTS]]
    return found
