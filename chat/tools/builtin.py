"""The tools that Rawi ships. Each docstring is what the model is told, so changing one makes new agent versions."""

from datetime import datetime
from zoneinfo import ZoneInfo

from chat.tools import ToolError, arithmetic, tool
from chat.zones import is_time_zone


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
