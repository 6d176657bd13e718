"""Rawi in a process of its own."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psycopg
import requests

from tests.support import OWN_SETTINGS
from tests.support.client import PASSWORD, Client, fresh
from tests.support.forking import Forked
from tests.support.processes import ROOT, free_port, until

MANAGE = ROOT / "manage.py"
FROM_SCRATCH = (sys.executable, MANAGE)
MEASURING_COVERAGE = "COVERAGE_PROCESS_CONFIG" in os.environ


class Server:
    def __init__(self, folder, simulator=None, command=None, **settings):
        """With no `command`, its processes are forked. Give FROM_SCRATCH to test or measure the start itself."""
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.command = command
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data = folder / "data"
        self.log_path = folder / f"{self.port}.log"
        self.process = None
        self.checked = 0  # how much of the log `new_errors` has read
        inherited = {name: value for name, value in os.environ.items() if not OWN_SETTINGS.match(name)}
        self.env = inherited | {
            "DJANGO_SETTINGS_MODULE": "tests.support.server_settings",
            "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
            "RAWI_DATA_DIR": str(self.data),
            "RAWI_ACCESS_TOKEN_SECONDS": "86400",  # the shared server outlives the default
            "RAWI_MESSAGES_PER_MINUTE": "0",
            "RAWI_REPLIES_PER_USER": "0",
            "RAWI_TITLES": "0",  # or each chat in a browser would make a call that its test does not expect
        }
        if simulator:
            self.env |= {"ANTHROPIC_BASE_URL": simulator.url, "ANTHROPIC_API_KEY": "simulated-key"}
            self.env |= {"OPENAI_BASE_URL": f"{simulator.url}/v1", "OPENAI_API_KEY": "simulated-key"}
            self.env["COMPATIBLE_SELFHOSTED_URL"] = f"{simulator.url}/v1"
        self.env |= {name: str(value) for name, value in settings.items()}

    @property
    def log(self):
        return self.log_path.read_text()

    def new_errors(self):
        """The errors logged since the last call, each with its stack."""
        with self.log_path.open() as log:
            log.seek(self.checked)
            fresh_lines, self.checked = log.read(), log.tell()
        return re.findall(r"^\S+ ((?:ERROR|CRITICAL) .*(?:\n .*)*)", fresh_lines, re.MULTILINE)

    def manage(self, *words, **settings):
        """Run a command to its end."""
        with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
            process = self._spawn(words, self.env | settings, Path(stdout.name), Path(stderr.name))
            try:
                return subprocess.CompletedProcess(words, process.wait(900), stdout.read(), stderr.read())
            finally:
                process.send_signal(signal.SIGKILL)

    def launch(self):
        self.log_path.touch()
        self.process = self._spawn(["serve", "--port", self.port], self.env, self.log_path, self.log_path)

    def _spawn(self, words, env, stdout, stderr):
        words = [str(word) for word in words]
        if self.command is None:
            return Forked(MANAGE, words, self.folder, env, stdout, stderr)
        with stdout.open("ab") as out, stderr.open("ab") as errors:
            return subprocess.Popen([*self.command, *words], cwd=self.folder, env=env, stdout=out, stderr=errors)

    def wait(self):
        until(lambda: self.process.poll() is not None or requests.get(f"{self.url}/healthz").ok, "/healthz", 120)
        assert self.process.poll() is None, self.log
        return self

    def start(self):
        self.launch()
        return self.wait()

    def kill(self):
        """End it as `kill -9` does. While coverage is measured, it first saves that."""
        if self.process:
            self.process.send_signal(signal.SIGUSR1 if MEASURING_COVERAGE else signal.SIGKILL)
            self.process.wait()

    def administrator(self):
        name = fresh("admin")
        made = self.manage("createsuperuser", "--noinput", "--username", name, "--email", "")
        assert made.returncode == 0, made.stderr
        return Client(self, name)

    def connect(self):
        if url := self.env.get("DATABASE_URL"):
            return psycopg.connect(url)
        return sqlite3.connect(self.data / "rawi.sqlite3", timeout=20)

    def sql(self, statement):
        with closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else []
            connection.commit()
            return rows

    def tables_holding(self, text):
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
        if self.env.get("DATABASE_URL"):
            listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        return [name for (name,) in self.sql(listing) if text in str(self.sql(f'SELECT * FROM "{name}"'))]

    def files_holding(self, text):
        files = [self.log_path, *(path for path in self.data.rglob("*") if path.is_file())]
        return [path.name for path in files if text.encode() in path.read_bytes()]

    def pass_time(self, seconds):
        """Move its virtual clock and the simulator's, and have the keep-alives sent that fall due on the way."""
        requests.get(f"{self.url}/test/clock", {"seconds": seconds}).raise_for_status()

    def let_heartbeats_go_stale(self):
        """Stand in for the seconds after which a killed process's replies are taken for dead."""
        self.sql("UPDATE ai_messages SET heartbeat = heartbeat - 10 WHERE status = 'streaming'")

    def moderate(self, staff, user, chat, action):
        """Press a button of the chat's page in the admin, such as `hide:KEY` or `lock`."""
        ((pk,),) = self.sql(f"SELECT id FROM ai_chats WHERE user_id = {user.id} AND session_id = '{chat}'")
        assert staff.browser_session().submit(f"/admin/memory/chat/{pk}/change/", action=action).ok

    def make_moderator(self, user):
        self.sql(f"UPDATE ai_users SET is_staff = true WHERE id = {user.id}")
        self.sql(
            f"INSERT INTO ai_users_groups (user_id, group_id) SELECT {user.id}, id FROM auth_group WHERE name = 'Moderators'"
        )
        return user
