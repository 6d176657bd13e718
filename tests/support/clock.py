"""A clock that a test can move forward, in a server's own process and in the simulator together.

How far it is ahead is kept in a file beside the server's data, so that it outlasts a restart.
"""

import asyncio
import time
from datetime import UTC, datetime
from pathlib import Path

import requests
from django.utils import timezone

LONG_SLEEP_SECONDS = 60
_real_time = time.time
_real_sleep = asyncio.sleep
_file = Path("clock")
ahead = 0.0
simulator = ""


def install(simulator_url):
    global ahead, simulator
    simulator = simulator_url
    ahead = float(_file.read_text()) if _file.exists() else 0.0
    time.time = lambda: _real_time() + ahead
    timezone.now = lambda: datetime.fromtimestamp(time.time(), UTC)


def skip_long_sleeps():
    """For a command that would wait minutes."""

    async def sleep(seconds, result=None):
        if seconds > LONG_SLEEP_SECONDS:
            move(seconds)
            seconds = 0
        return await _real_sleep(seconds, result)

    asyncio.sleep = sleep


def move(seconds):
    global ahead
    if seconds > 0:
        requests.post(f"{simulator}/control/clock", json={"seconds": seconds}).raise_for_status()
        ahead += seconds
        _file.write_text(str(ahead))
