"""The two promises: what a release offered is still there, and what it stored opens whole."""

import gzip
import json

import pytest

from tests.promises import interface
from tests.promises.record import IMPORTED, PRICES, RELEASES, SETTINGS, shown_to
from tests.support.client import Client, sent, text_of
from tests.support.processes import until

each_release = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


def losses(old, new, path=""):
    """List what `old` holds and `new` does not. New keys are welcome."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [loss for key in old for loss in losses(old[key], new.get(key, "(gone)"), f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [loss for index in range(len(old)) for loss in losses(old[index], new[index], f"{path}/{index}")]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


@each_release
def test_every_name_that_a_release_offered_is_still_there(release):
    promised = set((release / "interface.txt").read_text().splitlines())
    assert sorted(promised - set(interface.names())) == []


@each_release
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_what_a_release_stored_opens_whole(request, own_server, simulator, release, database):
    known = json.loads((release / "known.json").read_bytes())
    server = own_server(DATABASE_URL="", **SETTINGS)
    (server.data / "rawi.sqlite3").write_bytes(gzip.decompress((release / "rawi.sqlite3.gz").read_bytes()))
    if database == "postgresql":
        server.env["DATABASE_URL"] = request.getfixturevalue("new_postgres_database")()
        moved = server.manage("move_to_postgres")
        assert moved.returncode == 0, moved.stderr
    server.start()
    staff = Client(server, known["staff"])  # by its password
    user = Client(server, known["user"])
    user.tokens = known["tokens"]
    personal, session, plain = (known["agents"][name]["slug"] for name in ("personal", "session", "plain"))

    assert losses(known["chats"], shown_to(user)) == []
    for agent in known["agents"].values():
        assert losses(agent, staff.do("GET", f"/agents/{agent['slug']}")) == []
    assert server.sql("SELECT reason FROM ai_reports") == [("A reason.",)]
    assert "zebra 0" in " ".join(user.search(personal, "zebra 0"))
    until(lambda: not server.sql("SELECT 1 FROM ai_backlogs"), "the index to be built again")
    assert "zebra 0" in " ".join(user.search(personal, "zebr"))
    file = known["chats"]["files"]["messages"][0]["parts"][0]
    assert user.ask("GET", server.url + file["url"]).content == PRICES

    # Each request still extends the release's last one. So no miss is blamed on a change.
    for chat in ("tree", "ended"):
        assert user.say(plain, chat, "go on").metadata["cache"] in ("hit", "expired", "unexplained")
    user.say(plain, "files", "go on")
    assert "Zürich" in sent(simulator.replies()[-1])
    until(lambda: user.do("GET", "/documents/search?q=zurich")["results"], "the attachment to be indexed")
    for agent, chat in ((personal, "personal"), (session, "session")):
        user.say(agent, chat, "go on")
        assert f"The summary of {chat}." in sent(simulator.replies()[-1])

    hidden_branch = known["chats"]["tree"]["messages"][0]["metadata"]["branches"][0]
    user.do("PATCH", "/chats/tree", branch=hidden_branch)
    assert user.history("tree")[-1]["parts"][1]["output"] == "42"

    waiting = known["chats"]["waiting"]["messages"][-1]
    decision = {"state": "approval-responded", "approval": waiting["parts"][-1]["approval"] | {"approved": True}}
    approved = user.say(plain, "waiting", "", messages=[waiting | {"parts": [decision]}])
    assert approved.of_type("tool-output-available")[0]["output"] == "teapot"

    assert user.upload(plain, IMPORTED).json()["skipped"] == 1


@each_release
def test_a_releases_index_answers_until_it_has_been_built_again(own_server, release):
    known = json.loads((release / "known.json").read_bytes())
    server = own_server(DATABASE_URL="", **SETTINGS)
    (server.data / "rawi.sqlite3").write_bytes(gzip.decompress((release / "rawi.sqlite3.gz").read_bytes()))
    assert server.manage("migrate").returncode == 0
    server.sql("DELETE FROM ai_backlogs")
    user = Client(server.start(), known["user"])
    assert [bool(user.search(known["agents"]["personal"]["slug"], query)) for query in ("zebras", "zebr")] == [
        True,
        False,
    ]


@each_release
def test_a_releases_export_imports_whole(user, agent, release):
    known = json.loads((release / "known.json").read_bytes())["chats"]
    counts = user.upload(agent, (release / "export.zip").read_bytes(), "export.zip").json()
    assert (counts["imported"], counts["failed"]) == (len(known), 0)
    imported = shown_to(user)
    for chat_id, stored in known.items():
        assert imported[chat_id]["chat"]["title"] == stored["chat"]["title"]
        assert list(map(text_of, imported[chat_id]["messages"])) == list(map(text_of, stored["messages"]))
