"""Rawi in a process of its own, started as a user starts it."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import requests

from tests.support.client import PASSWORD, Client, fresh
from tests.support.processes import ROOT, free_port, until


class Server:
    def __init__(self, folder, simulator=None, command=(sys.executable, ROOT / "manage.py"), **settings):
        folder.mkdir(exist_ok=True)
        self.folder, self.command, self.port, self.process = folder, list(command), free_port(), None
        self.data, self.log_path = folder / "data", folder / f"{self.port}.log"
        self.url, self.checked = f"http://127.0.0.1:{self.port}", 0
        inherited = {
            k: v
            for k, v in os.environ.items()
            if not re.match("RAWI_|ANTHROPIC_|OPENAI_|COMPATIBLE_|DATABASE_URL|REDIS_URL", k)
        }
        self.env = inherited | {
            "DJANGO_SETTINGS_MODULE": "tests.support.server_settings",
            "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
            "RAWI_DATA_DIR": str(self.data),
            "RAWI_ACCESS_TOKEN_SECONDS": "86400",  # the shared server outlives the default
            "RAWI_MESSAGES_PER_MINUTE": "0",
            "RAWI_REPLIES_PER_USER": "0",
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
        return subprocess.run(
            [*self.command, *map(str, words)],
            cwd=self.folder,
            env=self.env | settings,
            capture_output=True,
            text=True,
            timeout=900,
        )

    def launch(self):
        with self.log_path.open("ab") as log:
            command = [*self.command, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=log, stderr=log)

    def wait(self):
        until(lambda: self.process.poll() is not None or requests.get(f"{self.url}/healthz").ok, "/healthz", 120)
        assert self.process.poll() is None, self.log
        return self

    def start(self):
        self.launch()
        return self.wait()

    def kill(self):
        if self.process:
            self.process.kill()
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
        if "DATABASE_URL" in self.env:
            listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        return [name for (name,) in self.sql(listing) if text in str(self.sql(f'SELECT * FROM "{name}"'))]

    def files_holding(self, text):
        files = [self.log_path, *(path for path in self.data.rglob("*") if path.is_file())]
        return [path.name for path in files if text.encode() in path.read_bytes()]

    def make_moderator(self, user):
        self.sql(f"UPDATE ai_users SET is_staff = true WHERE id = {user.id}")
        self.sql(
            f"INSERT INTO ai_users_groups (user_id, group_id) SELECT {user.id}, id FROM auth_group WHERE name = 'Moderators'"
        )
        return user
