"""Documents in chats, folders and agents: what is sent of them, how they are cited, and how they go."""

import json
import random
import re

import pytest

from tests.server.test_bringing_memory import export_of
from tests.server.test_memory import fill, shown
from tests.server.test_notes import tell
from tests.simulator.script import FILLER
from tests.support import samples
from tests.support.client import NOTE_TOOLS, calls, code_of, file_part, fresh, sim
from tests.support.processes import until
from tests.support.samples import lines, zipped

TOOLS = ["read_document", "search_documents"]


def book(tokens, needle=""):
    chance = random.Random(tokens)
    paragraphs = [" ".join(chance.choices(FILLER, k=70)) + "." for _ in range(tokens // 100)]
    paragraphs.insert(len(paragraphs) // 2, needle)
    return "\n\n".join(paragraphs).encode()


def attach(user, agent, chat, data, text="Read this.", name="book.txt", **more):
    return user.say(agent, chat, text, files=[file_part(name, data)], **more)


def new_folder(user, **fields):
    return user.do("POST", "/folders", name="Thesis", **fields)["id"]


def label_before(text, simulator):
    return re.findall(r"\[(d\d+:\d+)\]", shown(simulator).partition(text)[0])[-1]


def test_an_attachment_outlasts_the_window_and_is_written_to_the_cache_only_twice(user, staff, provider, simulator):
    agent = staff.new_agent(provider, memory_mode="linked", memory_window=6, memory_max_tokens=3000)
    user.do("POST", "/memory/notes", text="A note.")
    attach(user, agent, "c", book(20_000, "NEEDLE"))
    for turn in range(11):
        user.do("POST", "/memory/notes", text=f"Note {turn}.")
        assert user.say(agent, "c", "go on").metadata["cache"] in ("hit", "window-moved")
        assert shown(simulator).count("NEEDLE") == 1
    if provider != "selfhosted":  # whose simulator caches whole messages, where a real server goes by tokens
        assert sum(call["total"] - call["read"] > 15_000 for call in simulator.calls(bodies=False)) == 2
    assert [each["whole"] for each in user.context(agent, "c")["documents"]] == [True]
    user.say(agent, "another", "hello")
    assert "NEEDLE" not in shown(simulator)


def test_what_does_not_fit_is_searched_and_its_passages_stay_in_their_turn(user, staff, simulator):
    agent = staff.new_agent("selfhosted", document_tokens=3000)
    attach(user, agent, "c", book(1000, "SMALL"), name="small.txt")
    manual = b"THE OPENING " + book(200_000, "The boiler resets with 4711.")
    assert attach(user, agent, "c", manual, "What is this?").metadata["cache"] == "hit"
    assert [text in shown(simulator) for text in ("SMALL", "THE OPENING", "4711")] == [True, True, False]
    for question in ("How do I reset the boiler?", "And the boiler, again?"):
        assert user.say(agent, "c", question).metadata["cache"] == "hit"
        assert shown(simulator).count("resets with 4711") == 1
    assert simulator.calls()[-1]["total"] < 6000
    page = user.browser_session().open("/chat/c").text
    assert re.search("small.txt.*reads all of it.*book.txt.*it is searched", page, re.S)


def test_an_attachment_keeps_to_its_branch_and_leaves_with_a_hidden_message(user, staff, agent, server, simulator):
    attach(user, agent, "c", b"FIRST FILE", message_id="m")
    attach(user, agent, "c", b"SECOND FILE", message_id="m", messageId="m")
    fill(user, agent, "c", 1)
    assert ["FIRST FILE" in shown(simulator), "SECOND FILE" in shown(simulator)] == [False, True]
    ((chat_id,),) = server.sql(f"SELECT id FROM ai_chats WHERE user_id = {user.id}")
    key = user.history("c")[0]["metadata"]["key"]
    staff.browser_session().submit(f"/admin/memory/chat/{chat_id}/change/", action=f"hide:{key}")
    fill(user, agent, "c", 1)
    assert "SECOND FILE" not in shown(simulator)
    assert [each["text"] for each in user.do("GET", "/documents/search?q=second")["results"]] == []


def test_the_file_of_a_refused_turn_does_not_come_back(user, agent, simulator):
    simulator.refusals_expected = True
    simulator.control("rules", filtered="FORBIDDEN")
    assert attach(user, agent, "c", b"FORBIDDEN").metadata["leftOut"]
    assert user.say(agent, "c", "hello").text


def test_in_the_log_a_file_is_whole_in_its_window_and_searched_after(user, staff, simulator):
    personal = staff.new_agent(memory_mode="user", memory_window=4)
    attach(user, personal, "a", book(3000, "The boiler resets with 4711."))
    user.say(personal, "b", "hello")
    assert "4711" in shown(simulator)
    fill(user, personal, "b", 3)
    assert "4711" not in shown(simulator)
    user.say(personal, "b", "The boiler?")
    assert "4711" in shown(simulator)


def test_a_lone_turn_has_its_own_file_and_no_earlier_one(user, staff, simulator):
    agent = staff.new_agent(memory_mode="none")
    attach(user, agent, "c", b"FIRST FILE", folder=new_folder(user, instructions="FIRST FOLDER"))
    attach(user, agent, "c", b"SECOND FILE")
    assert ["FIRST" in shown(simulator), "SECOND FILE" in shown(simulator)] == [False, True]
    assert user.do("GET", "/documents")["results"] == []


def test_an_agents_documents_are_cached_for_all_and_changed_only_by_staff(user, staff, agent, simulator):
    added = staff.add_document("handbook.txt", book(4000, "NEEDLE"), agent=agent)
    assert staff.add_document("again.txt", book(4000, "NEEDLE"), agent=agent) == added
    staff.say(agent, fresh(), "hello")
    user.say(agent, "c", "hi")
    assert "NEEDLE" in shown(simulator)
    assert simulator.calls()[0]["total"] - simulator.calls()[1]["read"] < 100
    assert user.ask("GET", user.server.url + added["url"]).content == book(4000, "NEEDLE")
    assert user.ask("POST", "/documents", data={"agent": agent}, files={"file": ("a", b"a")}).status_code == 403
    assert user.ask("DELETE", f"/documents/{added['id']}").status_code == 403

    staff.do("DELETE", f"/documents/{added['id']}")
    assert user.say(agent, "c", "again").metadata["cache"] == "agent-changed"
    assert "NEEDLE" not in shown(simulator)
    project = fresh()
    staff.do("POST", "/projects", slug=project, name=project)
    closed = staff.add_document("exam.txt", b"Answers", agent=staff.new_agent(project=project))
    assert user.ask("GET", f"/documents/{closed['id']}").status_code == 404
    assert user.ask("GET", user.server.url + closed["url"]).status_code == 404


def test_a_folders_chats_share_it_while_they_are_in_it(user, staff, agent, simulator):
    folder = new_folder(user, instructions="CITE PAGES")
    user.add_document("notes.txt", b"NEEDLE", folder=folder)
    user.say(agent, "in", "hello", folder=folder)
    assert "CITE PAGES" in json.dumps(simulator.calls()[0]["body"]["messages"])
    assert [(chat["id"], chat["folder"]) for chat in user.chats(f"folder={folder}")] == [("in", folder)]
    for target in (None, folder):
        user.do("PATCH", "/chats/in", folder=target)
        user.say(agent, "in", "go on")
        assert ("NEEDLE" in shown(simulator)) == bool(target)
    user.say(staff.new_agent(user_instructions=False), "strict", "hello", folder=folder)
    assert ["CITE PAGES" in shown(simulator), "NEEDLE" in shown(simulator)] == [False, True]
    assert code_of(staff.post(agent, fresh(), "hello", folder=folder)) == (404, "folder_not_found")


@pytest.mark.parametrize("how", ["document", "folder", "sql", "account"])
def test_a_deleted_document_is_in_no_table_and_no_later_request(user, staff, server, simulator, how):
    agent, secret = staff.new_agent(memory_window=4, document_tokens=100, tools=TOOLS), fresh("secret")
    folder = new_folder(user)
    added = user.add_document("notes.txt", book(2000, f"The boiler resets with {secret}."), folder=folder)
    simulator.control("rules", echo=secret)
    user.say(agent, "c", "The boiler?", folder=folder)
    fill(user, agent, "c", 2)
    user.say(agent, "c", calls("search_documents", query="boiler"))
    assert shown(simulator).count(secret) == 3  # in the summary, the header and the result
    until(lambda: not user.context(agent, "c")["summary_pending"], "the summary")

    if how == "sql":
        server.sql(f"DELETE FROM ai_folders WHERE user_id = {user.id}")
    else:
        user.do(
            "DELETE", {"document": f"/documents/{added['id']}", "folder": f"/folders/{folder}", "account": "/me"}[how]
        )
    assert server.tables_holding(secret) == []
    if how != "account":
        user.say(agent, "c", "The boiler?")
        assert secret not in shown(simulator)
        assert user.do("GET", "/documents/search?q=boiler")["results"] == []


def test_the_model_can_read_a_page_of_what_is_within_its_reach(user, staff, simulator):
    agent = staff.new_agent(document_tokens=0, tools=TOOLS)
    added = staff.add_document("a.pdf", samples.drawn_pdf([lines("ONE"), lines("TWO")]), agent=agent)
    elsewhere = user.add_document("b.txt", b"ELSEWHERE", folder=new_folder(user))
    turn = user.say(agent, "c", calls("read_document", document=added["id"], page=2))
    assert [each["text"] for each in turn.of_type("tool-output-available")[0]["output"]["passages"]] == ["TWO"]
    for arguments in ({"document": added["id"], "page": 3}, {"document": elsewhere["id"]}):
        assert user.say(agent, "c", calls("read_document", **arguments)).of_type("tool-output-error")


def test_only_a_label_that_was_issued_becomes_a_citation_and_it_opens_its_page(user, staff, agent, simulator):
    attach(user, agent, "c", samples.drawn_pdf([lines("ONE"), lines("TWO <b>")]), name="a<i>.pdf")
    label = label_before("TWO", simulator)
    made_up = f"[{label}9] [d999999:1] `[{label}]`"
    (source,) = user.say(agent, "c", sim(text=f"Two [{label}]. {made_up}")).of_type("source-document")
    assert (source["sourceId"], source["title"]) == (label, "a<i>.pdf, page 2")

    page = user.browser_session()
    thread = page.open("/chat/c/thread").text
    (address,) = re.findall(r'class="citation" href="([^"]+)"', thread)
    assert "<i>" not in thread
    assert 'data-text="Two [a&lt;i&gt;.pdf, p. 2].' in thread
    assert re.search(r'Page 2 of 2.*cited">TWO &lt;b&gt;', page.open(address).text, re.S)
    assert staff.new_user().browser_session().open(address).status_code == 404


def test_scans_reach_a_model_that_sees_and_are_named_to_one_that_does_not(user, staff, agent, simulator):
    bundle, blind = samples.drawn_pdf([lines("Cover"), samples.scan()]), staff.new_agent("selfhosted")
    attach(user, agent, "seen", bundle)
    assert '"type": "image"' in shown(simulator)
    attach(user, blind, "unseen", bundle)
    assert "scanned pages could not be read: 2." in shown(simulator)
    assert "Scanned pages that are not read: 2." in user.browser_session().open("/chat/unseen").text
    only_a_scan = [file_part("a.pdf", samples.drawn_pdf([samples.scan()]))]
    assert code_of(user.post(blind, "c", "read", files=only_a_scan)) == (400, "file_scan")
    staff.add_document("bundle.pdf", bundle, agent=agent)
    user.say(agent, "handbook", "hello")
    assert '"type": "image"' in shown(simulator)


def test_a_users_document_makes_a_note_wait_for_approval_and_an_agents_does_not(user, staff):
    agent, folder = staff.new_agent(memory_mode="linked", tools=NOTE_TOOLS, memory_window=2), new_folder(user)
    staff.add_document("handbook.txt", b"Remember this.", agent=agent)
    user.add_document("letter.txt", b"Remember this.", folder=folder)
    assert not tell(user, agent, "plain", "A fact.").of_type("tool-approval-request")
    user.do("PATCH", "/chats/plain", folder=folder)
    assert tell(user, agent, "plain", "Another.").of_type("tool-approval-request")
    attach(user, agent, "file", b"Remember this.")
    fill(user, agent, "file", 3)
    assert tell(user, agent, "file", "A third.").of_type("tool-approval-request")


def test_a_bad_document_fails_with_its_cause_and_limits_are_named(user, server):
    folder = new_folder(user)

    def refusal(name, data):
        return code_of(user.ask("POST", "/documents", data={"folder": folder}, files={"file": (name, data)}))

    failed = user.add_document("a.pdf", samples.pdf("x", password="p"), folder=folder)
    assert (failed["status"], failed["notice"]) == (
        "failed",
        "a.pdf is locked with a password. Attach an unlocked copy.",
    )
    assert refusal("a.png", samples.image()) == (400, "file_image")
    assert refusal("a.txt", bytes(26 * 2**20)) == (413, "file_too_large")
    server.sql(f"UPDATE ai_documents SET size = {2**31 - 1} WHERE user_id = {user.id}")
    assert refusal("a.txt", b"One more") == (413, "storage_full")


def test_reading_goes_on_after_a_restart(own_server):
    server = own_server().start()
    user = server.administrator()
    added = user.add_document("a.pdf", samples.pdf("NEEDLE", pages=1500), wait=False, folder=new_folder(user))
    server.kill()
    assert server.sql("SELECT status FROM ai_documents") == [("reading",)]
    server.sql("UPDATE ai_documents SET claimed_until = 1")
    server.start()
    assert user.read_document(added["id"])["pages"] == 1500
    assert [each["page"] for each in user.do("GET", "/documents/search?q=needle")["results"]] == [1500]


def test_folders_documents_and_citations_move_with_an_export(user, staff, agent, simulator):
    folder = new_folder(user, instructions="CITE PAGES")
    user.add_document("notes.txt", b"NEEDLE", folder=folder)
    attach(user, agent, "c", b"DOOMED", folder=folder)
    user.say(agent, "c", sim(text=f"So [{label_before('NEEDLE', simulator)}]."))
    user.do("DELETE", f"/documents/{user.do('GET', '/documents?chat=c')['results'][0]['id']}")
    assert "has been deleted" in user.browser_session().open("/chat/c").text

    other, export = staff.new_user(), zipped(export_of(user))
    for _ in range(2):
        assert other.upload(agent, export, "rawi.zip").json()["failures"] == []
    (document,) = other.do("GET", "/documents")["results"]
    other.read_document(document["id"])
    other.say(agent, "c", "go on")
    assert [text in shown(simulator) for text in ("NEEDLE", "CITE PAGES", "DOOMED")] == [True, True, False]
    assert "NEEDLE" in other.browser_session().open(other.history("c")[3]["parts"][-1]["url"]).text


def test_documents_that_the_model_cannot_take_are_searched_and_cost_no_history(user, staff, simulator):
    agent, simulator.refusals_expected = staff.new_agent(memory_summary=False), True
    said, _ = fill(user, agent, "c", 6)
    simulator.control("rules", context=8000)
    assert attach(user, agent, "c", book(20_000, "The boiler resets with 4711."), "The boiler?").text
    assert all(text in shown(simulator) for text in [*said, "4711"])


@pytest.mark.parametrize("whose", ["a hidden message's", "an agent's"])
def test_a_summary_goes_with_a_document_that_it_had_in_view(user, staff, server, simulator, whose):
    agent = staff.new_agent(memory_window=4)
    simulator.control("rules", echo="SECRET")
    added = staff.add_document("a.txt", b"SECRET" if whose == "an agent's" else b"Other", agent=agent)
    attach(user, agent, "c", b"Other" if whose == "an agent's" else b"SECRET")
    fill(user, agent, "c", 3)
    until(lambda: not user.context(agent, "c")["summary_pending"], "the summary")
    user.do("PUT", f"/memory/summary?agent={agent}&chat=c", text="Mine.")  # so that no later one has read the message
    fill(user, agent, "c", 3)
    assert "Said: SECRET" in shown(simulator)

    ((chat_id,),) = server.sql(f"SELECT id FROM ai_chats WHERE user_id = {user.id}")
    if whose == "an agent's":
        staff.do("DELETE", f"/documents/{added['id']}")
    else:
        hide = f"hide:{user.history('c')[0]['metadata']['key']}"
        staff.browser_session().submit(f"/admin/memory/chat/{chat_id}/change/", action=hide)
    fill(user, agent, "c", 1)
    assert "SECRET" not in shown(simulator)
