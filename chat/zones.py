"""Time zones, as users and models name them."""

from functools import lru_cache
from zoneinfo import ZoneInfo


@lru_cache(maxsize=1000)
def _known(name: str) -> bool:
    try:
        return bool(ZoneInfo(name))
    except (KeyError, ValueError, OSError):
        return False


def is_time_zone(name: str) -> bool:
    return len(name) <= 64 and _known(name)
