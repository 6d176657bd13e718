"""Notes, instructions and summaries on their way out of Rawi and into it."""

import io
import json
import re
import zipfile

from tests.server.test_memory import fill, shown
from tests.server.test_notes import add, tell, texts
from tests.support.client import NOTE_TOOLS, fresh, sent
from tests.support.processes import until
from tests.support.samples import chatgpt_chat, zipped


def export_of(user):
    with zipfile.ZipFile(io.BytesIO(user.ask("GET", "/export").content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_memory_comes_back_with_an_import_and_a_second_adds_nothing(user, staff, linked, agent, simulator):
    personal, short = staff.new_agent(memory_mode="user"), staff.new_agent(memory_window=4)
    old = add(user, "Lives in Irbid.")
    tell(user, linked, "c", "Lives in Amman.", replaces=old["id"])
    add(user, "يحب الشاي")
    user.do("PATCH", "/me", instructions="In rhyme.")
    user.say(linked, "t", "PASSING", temporary=True)
    fill(user, short, "long", 4)
    until(lambda: not user.context(short, "long")["summary_pending"], "the summary")
    user.do("PUT", f"/memory/summary?agent={short}&chat=long", text="OF THE CHAT")
    user.do("PUT", f"/memory/summary?agent={personal}", text="OF THE LOG")
    files = export_of(user)
    assert b"PASSING" not in b"".join(files.values())

    other = staff.new_user()
    for notes in (2, 0):
        counts = other.upload(agent, zipped(files), "rawi.zip", own_agents="true").json()
        assert (counts["notes"], counts["failures"]) == (notes, [])
    assert {chat["id"]: chat["agent"] for chat in other.chats()} == {"c": linked, "long": short}
    assert other.notes() == user.notes()
    assert other.history("c")[1]["parts"] == user.history("c")[1]["parts"]
    for where in ((short, "long"), (personal,)):
        theirs, ours = other.context(*where), user.context(*where)
        assert [theirs[name] == ours[name] for name in ("summary", "messages", "instructions")] == [True] * 3
    other.say(short, "long", "go on")
    assert "OF THE CHAT" in shown(simulator)
    other.do("POST", f"/memory/notes/{other.notes('q=amman')[0]['id']}/undo")
    assert sorted(texts(other)) == ["Lives in Irbid.", "يحب الشاي"]


def test_an_import_overwrites_nothing_and_says_what_it_left(user, staff, linked):
    tell(user, linked, "c", "A fact.")
    user.do("PATCH", "/me", instructions="The old ones.")
    files = export_of(user)
    user.do("PATCH", "/me", instructions="The new ones.")
    user.do("PATCH", f"/memory/notes/{user.notes()[0]['id']}", text="Reworded.")
    (failure,) = user.upload(linked, zipped(files), "rawi.zip").json()["failures"]
    assert "other instructions" in failure["reason"]
    assert (texts(user), user.do("GET", "/me")["instructions"]) == (["Reworded."], "The new ones.")

    (failure,) = staff.new_user().upload(linked, files["memory.json"], "memory.json").json()["failures"]
    assert failure == {"chat": "A fact.", "reason": "The chat that it belongs to is not here."}


def test_a_bad_entry_fails_alone_and_cannot_forge_a_receipt(user, staff, linked):
    tell(user, linked, "c", "A fact.")
    files = export_of(user)
    memory = json.loads(files["memory.json"])
    (good,) = memory["notes"]
    changes = [{"text": "x" * 501}, {"text": 7}, {"lineage": "<b>"}, {"source": good["source"] | {"quote": "unsaid"}}]
    memory["notes"] += [good | {"id": f"n000000{n}", "lineage": f"n000000{n}"} | bad for n, bad in enumerate(changes)]
    memory["notes"] += [None, {"id": []}]
    memory["summaries"] = [{"text": "A summary.", "chat": "c", "message": "none"}, 5]
    other = staff.new_user()
    counts = other.upload(linked, zipped(files | {"memory.json": json.dumps(memory)}), "rawi.zip").json()
    assert (counts["imported"], counts["notes"], counts["failed"]) == (1, 1, 8)
    assert texts(other) == ["A fact."]


def test_a_long_entry_is_split_and_a_list_that_does_not_fit_adds_nothing(user):
    page, sentences = user.browser_session(), [f"Sentence {n} goes on for a while." for n in range(40)]
    page.submit("/notes/change", action="paste", text=" ".join(sentences))
    assert " ".join(reversed(texts(user))) == " ".join(sentences)
    refused = page.submit("/notes/change", action="paste", text="\n".join(f"Fact {n}" for n in range(1000)))
    assert (refused.status_code, len(user.notes())) == (400, 3)


def test_imported_chats_are_read_for_notes_only_once_the_cost_was_shown(user, staff, simulator):
    agent = staff.new_agent(memory_mode="linked", tools=NOTE_TOOLS)
    private = chatgpt_chat("private", ["PRIVATE bees", "Noted."], is_do_not_remember=True)
    user.upload(agent, [chatgpt_chat("bees", ["I keep bees", "THE REPLY"]), private])
    page = user.browser_session()
    offer = page.open("/notes/reading").text
    assert re.search(r"Chats: 1\..*Cost: about .*\$0\.\d", offer, re.S)
    assert simulator.calls() == []

    keep = {"name": "remember", "input": {"text": "Keeps bees.", "quote": "keep bees"}}
    simulator.control("rules", summary={"tools": [[keep]]})
    page.submit("/notes/reading", action="begin", chat=[*re.findall(r'"chat" value="(\w+)', offer), fresh()])
    until(lambda: "have been read" in page.open("/notes/reading").text, "the reading")
    (note,) = user.notes()
    assert (note["text"], note["created_at"][:4]) == ("Keeps bees.", "2023")
    (call,) = simulator.calls()
    assert [text in sent(call) for text in ("I keep bees", "THE REPLY", "PRIVATE")] == [True, False, False]
