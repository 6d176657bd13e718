"""The real settings, but with quick password hashing, since tests make hundreds of users."""

import os
import signal
import sys

from config.settings import *  # noqa: F403
from tests.support import clock

if not os.environ.get("RAWI_TEST_REAL_HASHER"):
    PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher", *PASSWORD_HASHERS]  # noqa: F405

# So that a test of a locked database need not wait as long as a real site does.
if seconds := os.environ.get("RAWI_TEST_SQLITE_TIMEOUT"):
    DATABASES["default"]["OPTIONS"]["timeout"] = float(seconds)  # noqa: F405

if simulator_url := os.environ.get("RAWI_TEST_CLOCK"):
    clock.install(simulator_url)
    ROOT_URLCONF = "tests.support.clock_urls"
    if "check_cache" in sys.argv:
        clock.skip_long_sleeps()


def _save_coverage_and_die(*_):
    try:
        if measuring := sys.modules["coverage"].Coverage.current():
            measuring.save()
    finally:
        os.kill(os.getpid(), signal.SIGKILL)


signal.signal(signal.SIGUSR1, _save_coverage_and_die)  # see Server.kill
