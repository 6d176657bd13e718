"""Runs one of Rawi's modules in a process of its own, for work that a user's text could make spin or swell."""

import os
import subprocess
import sys
from pathlib import Path


def start(module: str) -> subprocess.Popen[bytes]:
    """Start it with pipes for its input and output. It gets none of Rawi's keys, and writes nothing to the log."""
    passed_on = {name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=passed_on | {"PYTHONPATH": str(Path(__file__).parents[2])},
    )
