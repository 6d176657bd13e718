"""Keeps a model's child process running, and knows how far it has come."""

import asyncio
import json
import logging
import os
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from memory.values import Json

MAX_RESTART_PAUSE_SECONDS = 60
LOGGED_DOWNLOAD_STEPS = 20

logger = logging.getLogger("rawi.local")


class Supervisor:
    def __init__(self, name: str, orders: Json) -> None:
        self.name = name
        self.key = secrets.token_urlsafe(24)
        self.state: Json = {"stage": "loading"}  # as the child last reported it
        self._orders = orders
        self._logged: object = None

    async def keep_running(self, serves_at: Callable[[str], None]) -> None:
        """Tell of each child's address, and of none when it ends. A new child resumes a download that broke."""
        pause = 2
        while True:
            await self._run_child(serves_at)
            serves_at("")
            if self.state["stage"] != "failed":
                self._set_state({"stage": "failed", "reason": "its process ended"})
            await asyncio.sleep(pause)
            pause = min(MAX_RESTART_PAUSE_SECONDS, pause * 2)

    async def _run_child(self, serves_at: Callable[[str], None]) -> None:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "chat.providers.local.child"),
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # llama.cpp may print a prompt
        )
        assert child.stdin
        assert child.stdout
        orders = self._orders | {"folder": str(settings.RAWI_DATA_DIR / "models"), "key": self.key}
        child.stdin.write(json.dumps(orders).encode() + b"\n")
        try:
            async for line in child.stdout:
                with suppress(ValueError):
                    self._set_state(json.loads(line))
                if address := self.state.pop("url", None):
                    serves_at(f"{address}/v1")
        finally:
            child.stdin.close()

    def _set_state(self, state: Json) -> None:
        """Take the child's new state, and log each stage and each step of a download."""
        self.state = state
        step = LOGGED_DOWNLOAD_STEPS * state.get("done", 0) // (state.get("total") or 1)
        progress = (state["stage"], step)
        if progress == self._logged:
            return
        self._logged = progress
        size = f" {state['done'] / 1e9:.2f} of {state['total'] / 1e9:.2f} GB" if "done" in state else ""
        reason = f": {state['reason']}. Trying again." if "reason" in state else ""
        logger.info("Built-in model %s: %s%s%s", self.name, state["stage"], size, reason)
