import re

import pytest

from tests.support import samples
from tests.support.client import code_of, file_part, fresh, sent

TABLE = "name,city\nنور,Zürich\n"


def attach(user, agent, name, data, chat="c"):
    return user.post(agent, chat, "read this", files=[file_part(name, data)], stream=False)


def test_files_reach_the_model_and_the_next_turn_reads_them_from_the_cache(user, staff, provider, simulator):
    agent = staff.new_agent(provider, sees_images=True)
    files = {
        "a.png": samples.image(),
        "b.pdf": samples.pdf("Invoice 4711"),
        "c.docx": samples.word("Dear Noor", ["x", "y"]),
    }
    user.say(agent, "c", "read these", files=[file_part(*file) for file in files.items()])
    assert all(text in sent(simulator.calls()[0]) for text in ("image/png", "Invoice 4711", r"Dear Noor\nx | y"))
    assert user.say(agent, "c", "and?").metadata["cache"] == "hit"
    assert simulator.calls()[1]["read"] == simulator.calls()[0]["total"]
    stored = user.history("c")[0]["parts"][:3]
    assert [user.ask("GET", user.server.url + part["url"]).content for part in stored] == list(files.values())


@pytest.mark.parametrize(
    "data", [TABLE.encode("utf-8-sig"), TABLE.replace("\n", "\r\n").encode(), TABLE.replace("\n", "\r").encode()]
)
def test_a_text_file_from_windows_reads_like_a_clean_one(user, agent, simulator, data):
    assert attach(user, agent, r"C:\Users\Noor\t.csv", data).ok
    assert simulator.calls()[0]["body"]["messages"][0]["content"][1]["text"].endswith(f":1]\n{TABLE}</file>")


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: b" \n", "file_empty"),
        (lambda: b"MZ\x90\0\3", "file_unsupported"),
        (lambda: samples.zipped({"xl/workbook.xml": ""}), "file_unsupported"),
        (lambda: samples.pdf("x", password="p"), "file_locked"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "file_office"),
        (lambda: samples.pdf(), "file_scan"),
        (lambda: samples.pdf("x", pages=2001), "file_pages"),
        (lambda: samples.pdf("x")[:60], "file_damaged"),
        (lambda: samples.image((11_000, 11_000), mode="1"), "file_pixels"),
        (lambda: b"word " * 1_700_000, "file_long"),
        (lambda: b"x" * 26 * 2**20, "file_too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_named_with_its_cause(user, agent, make, code):
    refused = attach(user, agent, "report", make())
    assert code_of(refused)[1] == code
    assert refused.json()["error"]["message"].startswith("report ")
    assert user.chats() == []


def test_a_20_mb_file_is_taken_over_both_transports(user, agent):
    photo = file_part("photo.jpg", samples.image((4000, 3000), "JPEG") + bytes(20 * 2**20))
    assert user.say(agent, "c", "look", files=[photo]).text
    with user.socket() as socket:
        socket.send(agent, "d", "", messages=[{"id": "m", "role": "user", "parts": [photo]}])
        assert socket.turn().text
        assert user.do("GET", "/chats/d")["title"] == "photo.jpg"


def test_a_model_that_cannot_see_refuses_images_but_can_take_over_their_chat(user, staff, agent, simulator):
    blind = staff.new_agent("selfhosted")
    assert code_of(attach(user, blind, "a.png", samples.image())) == (400, "file_blind")
    attach(user, agent, "a.png", samples.image()).json()
    user.do("PATCH", "/chats/c", agent=blind)
    assert user.say(blind, "c", "and?").text
    assert "base64" not in sent(simulator.calls()[-1])


def test_rawi_fetches_no_address(user, agent, simulator):
    remote = {"type": "file", "mediaType": "image/png", "url": f"{simulator.url}/v1/models"}
    assert code_of(user.post(agent, "c", "look", files=[remote])) == (400, "not_data_url")


def test_a_file_is_private_never_runs_and_dies_with_its_chat(user, staff, agent, server):
    secret, stranger = fresh(), staff.new_user()
    user.say(
        agent,
        "c",
        "look",
        message_id="m",
        files=[file_part("a.html", f"<script>{secret}</script>".encode(), "text/html")],
    )
    part = user.history("c")[0]["parts"][0]
    own = user.browser_session().open(part["url"])
    assert own.headers["Content-Type"] == "text/plain"
    assert own.headers["Content-Disposition"].startswith("attachment")
    assert stranger.ask("GET", server.url + part["url"]).status_code == 404
    assert code_of(stranger.post(agent, "c", "mine", files=[part])) == (400, "file_gone")
    moderator = server.make_moderator(stranger)
    assert moderator.ask("GET", server.url + part["url"]).ok
    assert server.sql(f"SELECT action, subject_id FROM ai_audit_log WHERE actor_id = {moderator.id}") == [
        ("read", user.id)
    ]
    assert user.say(agent, "c", "edited", message_id="m", messageId="m", files=[part]).text
    server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}")
    assert server.tables_holding(secret) == []


def test_a_nul_is_named_and_escapes_are_measured_before_they_are_read(user, agent, simulator):
    def escaped(payload):
        return user.post(agent, "c", "read", files=[{"type": "file", "url": f"data:text/plain,{payload}"}])

    assert "NUL byte" in escaped("a%00b").json()["error"]["message"]
    assert code_of(escaped("%20" * 12_000_000)) == (413, "file_too_large")
    assert escaped("x" + "%C3%BC" * 30_000 + " 5%").text
    assert "x" + "ü" * 30_000 + " 5%" in re.sub(r"\\n\[d\d+:\d+\]\\n", "", sent(simulator.calls()[0]))
