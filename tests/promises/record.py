"""Records a release, for the tests beside this file: `python -m tests.promises.record COMMIT`.

It runs that commit, uses it, and keeps its database, its export, what it showed and the names that it offered.
A recording is never changed afterwards.
"""

import gzip
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.support.client import calls, file_part, read_some, sim
from tests.support.processes import ROOT, Simulator, until
from tests.support.samples import chatgpt_chat, image
from tests.support.server import Server

RELEASES = Path(__file__).with_name("releases")
SETTINGS = {
    "RAWI_SECRET_KEY": "the key that the recorded releases ran with, and no secret",
    "RAWI_TOOL_MODULES": "tests.support.tools",
    "RAWI_ACCESS_TOKEN_SECONDS": 100 * 365 * 86400,
}
# With no id, so that Rawi derives one from its words.
IMPORTED = [chatgpt_chat("Imported", ["An old question", "An old answer"], id=None, conversation_id=None)]
PRICES = "city;price\nZürich;1,50\n".encode()


def shown_to(user):
    """Return every chat with its messages, as REST gives them."""
    return {chat["id"]: {"chat": chat, "messages": user.history(chat["id"])} for chat in user.chats()}


def use(server, simulator):
    """Store one of each kind of thing, and return what the tests need to know of it."""
    staff = server.administrator()
    user = staff.new_user(tier="gold", daily_token_limit=10**9)
    agents = {
        "personal": staff.new_agent(memory_mode="user", memory_window=6, tools=["search_memory"]),
        "session": staff.new_agent("openai", memory_window=6, tools=["calculator"]),
        "plain": staff.new_agent(tools=["calculator", "give"], confirm_tools=["give"]),
    }
    for chat in ("personal", "session"):
        simulator.control("rules", summary={"text": f"The summary of {chat}."})
        for number in range(5):
            user.say(agents[chat], chat, f"zebra {number}" + sim(words=5))
        stored = f"SELECT 1 FROM ai_summaries WHERE text = 'The summary of {chat}.'"
        until(lambda query=stored: server.sql(query), "the summary")
    simulator.control("rules", summary={"text": "The summary of personal."})  # this turn makes another cut
    user.say(agents["personal"], "searched", "find it" + calls("search_memory", query="zebra"))
    plain = agents["plain"]
    user.say(plain, "tree", "first" + calls("calculator", expression="6 * 7"), message_id="m1")
    reply = user.say(plain, "tree", "مرحباً بك" + sim(think="Hm."), message_id="m1", messageId="m1")
    user.do("POST", "/chats/tree/reports", message=reply.metadata["key"], reason="A reason.")
    user.do("PATCH", "/chats/tree", title="شجرة", pinned=True)
    user.say(plain, "files", "read these", files=[file_part("prices.csv", PRICES), file_part("teal.png", image())])
    user.do("PATCH", "/chats/files", archived=True)
    user.say(plain, "ended", "fail" + sim(fault="error"))
    read_some(user.post(plain, "ended", "stop" + sim(words=3000, rate=50)))
    user.do("POST", "/chats/ended/stop")
    user.say(plain, "waiting", "ask first" + calls("give", encoded='"teapot"'))
    user.upload(plain, IMPORTED).raise_for_status()
    until(lambda: not server.sql("SELECT 1 FROM ai_model_calls WHERE outcome = 'unfinished'"), "the last summary")
    server.sql("UPDATE ai_token_sessions SET expires_at = '2126-01-01 00:00:00'")
    known = {
        "staff": staff.username,
        "user": user.username,
        "tokens": user.tokens,
        "agents": {name: staff.do("GET", f"/agents/{slug}") for name, slug in agents.items()},
        "chats": shown_to(user),
    }
    return known, user.ask("GET", "/export").content


def record(commit, work, target):
    checkout = work / "checkout"
    subprocess.run(["git", "archive", "--output", work / "release.tar", commit], cwd=ROOT, check=True)
    with tarfile.open(work / "release.tar") as archive:
        archive.extractall(checkout, filter="data")
    simulator = Simulator()
    server = Server(work / "run", simulator, [sys.executable, checkout / "manage.py"], **SETTINGS).start()
    try:
        known, export = use(server, simulator)
        server.manage("backup", work / "rawi.sqlite3").check_returncode()
    finally:
        server.kill()
        simulator.stop()
    environment = os.environ | {"PYTHONPATH": str(checkout), "DJANGO_SETTINGS_MODULE": "tests.settings"}
    names = subprocess.check_output([sys.executable, Path(__file__).with_name("interface.py")], env=environment)

    target.mkdir(parents=True)
    (target / "interface.txt").write_bytes(names)
    (target / "known.json").write_text(json.dumps(known, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")
    (target / "export.zip").write_bytes(export)
    (target / "rawi.sqlite3.gz").write_bytes(gzip.compress((work / "rawi.sqlite3").read_bytes(), mtime=0))


if __name__ == "__main__":
    (release,) = sys.argv[1:]
    if (RELEASES / release).exists():
        sys.exit(f"{release} is recorded already.")
    with tempfile.TemporaryDirectory() as folder:
        record(release, Path(folder), RELEASES / release)
