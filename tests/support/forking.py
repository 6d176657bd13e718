"""Runs `manage.py` in a real process that starts quickly.

Importing the libraries takes most of a start. So one idle process imports them once, and each command is a fork
of it. Nothing of Rawi's own is imported there, since its settings differ from one command to the next.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys

LIBRARIES = [
    "anthropic.resources.messages",
    "openai.resources.chat",
    "openai.resources.responses",
    "genai_prices.data",
    "django.contrib.admin",
    "django.db.migrations.executor",
    "django.test",
    "psycopg",
    "twisted.web.http",
    "twisted.internet.asyncioreactor",
    "autobahn.websocket.protocol",
    "jwt",
    "requests",
    "pytest",  # multiprocessing imports the main program again in each child
    __name__,
    "tests.support.freeze",
]

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(LIBRARIES)


class Forked:
    """As much of `subprocess.Popen` as the tests use. `stdout` and `stderr` are paths, which are appended to."""

    def __init__(self, script, words, cwd, env, stdout, stderr):
        arguments = (str(script), words, cwd, env, stdout, stderr)
        self._process = _context.Process(target=_run, args=arguments, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def _run(script, words, cwd, env, stdout, stderr):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    for descriptor, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    sys.argv = [script, *words]
    runpy.run_path(script, run_name="__main__")
