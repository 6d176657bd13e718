"""The chat page in Chromium, against Daphne."""

import re

from playwright.sync_api import expect

from tests.support import samples
from tests.support.browser import idle, in_firefox_too, say, type_and_send
from tests.support.client import PASSWORD, calls, sent, sim
from tests.support.processes import until


def test_a_newcomer_from_the_printed_link_to_a_chat(own_server, visit):
    server = own_server().start()
    link = until(lambda: re.search(r"/setup/\w+", server.log), "the link")[0]
    page = visit(server, link, signed_in=False)
    page.get_by_label("Username").fill("noor")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()
    page.wait_for_url("/")
    expect(say(page, "Hello" + sim(text="**Hi**")).locator("strong")).to_have_text("Hi")
    assert page.request.get("/admin/").url.endswith("/admin/")
    assert page.request.get(link).status == 404


def test_the_sidebar_and_a_second_browser_that_follows_it(user, agent, visit):
    page, other = visit(user, f"/?agent={agent}"), visit(user, "/usage")
    say(page, "first chat")
    address, row = page.url, page.locator("#chats li", has_text="chat")
    expect(other.locator("#chats a")).to_have_text(["first chat"])

    def choose(name):
        row.get_by_role("button").click()
        page.locator("#chat-menu").get_by_role("button", name=name, exact=True).click()

    choose("Rename")
    page.keyboard.type("my chat\n")
    expect(other.locator("#chats a")).to_have_text(["my chat"])
    choose("Pin")
    expect(other.locator("#chats h2")).to_have_text(["Pinned"])
    page.go_back()
    expect(page.locator("#welcome")).to_be_visible()
    other.goto(address)
    expect(other.locator("article")).to_have_count(2)
    choose("Archive")
    expect(row).to_have_count(0)
    page.select_option("#filter", "archived")
    choose("Delete")
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    expect(other).to_have_url("/")
    assert user.chats() == []


@in_firefox_too
def test_a_reload_and_a_second_tab_pick_the_reply_up_and_stop_keeps_it(user, agent, visit, simulator):
    page = visit(user, f"/?agent={agent}")
    type_and_send(page, "go" + sim(words=3000, rate=30))
    opening = " ".join(until(simulator.calls, "the call")[0]["answer"].split()[:25])
    expect(page.locator(".prose")).to_contain_text(opening)
    page.reload()
    other = visit(user, page.url)
    for tab in (page, other):
        expect(tab.locator(".prose p").nth(1)).to_be_attached()
        expect(tab.locator(".prose")).to_have_text(re.compile(f"^{opening}"))
    other.click("#stop")
    expect(page.locator(".ended")).to_be_visible()
    idle(other)
    assert page.inner_text(".prose") == other.inner_text(".prose")


def test_a_refused_message_stays_in_the_box_and_a_draft_survives_a_reload(user, agent, visit):
    page = visit(user, f"/?agent={agent}")
    type_and_send(page, "  ")
    expect(page.locator("#refusal")).to_have_text("The message is blank.")
    type_and_send(page, "x " * 100_001)
    expect(page.locator("#refusal")).to_contain_text("too long")
    assert len(page.input_value("#box")) == 200_002
    page.fill("#box", "one")
    page.press("#box", "Shift+Enter")
    page.keyboard.type("two")
    page.reload()
    expect(page.locator("#box")).to_have_value("one\ntwo")


def test_the_enter_that_confirms_ime_input_does_nothing_else(user, agent, visit):
    user.say(agent, "c", "hello")
    page = visit(user, "/chat/c")

    def confirm(selector):
        page.fill(selector, "にほん")
        for mark in ({"isComposing": True}, {"keyCode": 229}):
            page.dispatch_event(selector, "keydown", {"key": "Enter", **mark})
        expect(page.locator(selector)).to_have_value("にほん")

    confirm("#box")
    page.get_by_role("button", name="Edit").click()
    confirm(".editor textarea")
    page.locator("#chats button").click()
    page.get_by_role("button", name="Rename").click()
    confirm("#chats input")
    page.keyboard.press("Escape")
    page.keyboard.press("Control+k")
    confirm("#search input")
    assert len(user.history("c")) == 2
    assert user.chats()[0]["title"] == "hello"


def test_a_message_typed_during_a_reply_is_queued(user, agent, visit):
    page = visit(user, f"/?agent={agent}")
    type_and_send(page, "one" + sim(words=80, rate=40))
    type_and_send(page, "two")
    expect(page.locator("#queue li")).to_have_text("two")
    expect(page.locator("article.assistant[data-status=complete]")).to_have_count(2)
    expect(page.locator("#queue li")).to_have_count(0)


@in_firefox_too
def test_edit_regenerate_retry_and_copy(user, agent, visit, simulator):
    page = visit(user, f"/?agent={agent}", permissions=["clipboard-read", "clipboard-write"])
    expect(say(page, "fail" + sim(fault="error")).locator(".notice")).to_contain_text("failed while")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".assistant .branches")).to_have_text("2/2")
    idle(page)
    simulator.control("answers", **{"some code": "```python\nif x:\n\tx = '<b>'\n```"})
    page.get_by_role("button", name="Edit").click()
    page.fill(".editor textarea", "some code")
    page.keyboard.press("Enter")
    expect(page.locator(".user .branches")).to_have_text("2/2")
    idle(page)
    page.click(".copy-code")
    assert page.evaluate("navigator.clipboard.readText()") == "if x:\n\tx = '<b>'"
    page.evaluate("window.held = navigator.clipboard; delete Navigator.prototype.clipboard")  # as on plain HTTP
    page.locator(".user [data-do=copy]").click()
    assert page.evaluate("held.readText()") == "some code"
    page.get_by_role("button", name="Previous version").click()
    expect(page.locator(".branches")).to_have_text(["1/2", "2/2"])


def test_the_page_catches_up_after_the_server_was_away(own_server, visit):
    server = own_server().start()
    page = visit(server.administrator())
    type_and_send(page, "go" + sim(words=3000, rate=50))
    expect(page.locator(".prose p").nth(1)).to_be_attached()
    server.kill()
    type_and_send(page, "typed while it was down")
    server.start()
    expect(page.locator(".notice", has_text="The server stopped before")).to_be_visible()
    expect(page.locator("article.assistant[data-status=complete]")).to_have_count(1)
    expect(page.locator("article")).to_have_count(4)


def test_approval_survives_a_reload(user, staff, visit, tmp_path):
    agent, marks = staff.new_agent(tools=["tally"], confirm_tools=["tally"]), tmp_path / "marks"
    page = visit(user, f"/?agent={agent}")
    for decision, outcome in [("Deny", "tally denied"), ("Approve", "tally")]:
        say(page, "go" + calls("tally", path=str(marks)))
        page.reload()
        expect(page.locator(".approval pre")).to_contain_text(str(marks))
        assert not marks.exists()
        page.get_by_role("button", name=decision).click()
        expect(page.locator("article").last).to_have_attribute("data-status", "complete")
        expect(page.locator("article").last.locator("summary")).to_have_text(outcome)
    assert marks.read_text() == "|"


@in_firefox_too
def test_attachments_are_picked_pasted_or_dropped_and_a_refusal_keeps_the_draft(user, agent, visit, simulator):
    page = visit(user, f"/?agent={agent}")
    files = {"a.png": samples.image(), "scan.pdf": samples.pdf()}
    page.set_input_files("#picker", [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])
    page.evaluate("""() => {
        const carrying = name => { const data = new DataTransfer(); data.items.add(new File([name], `${name}.txt`)); return data; };
        box.dispatchEvent(Object.assign(new Event('paste'), { clipboardData: carrying('pasted') }));
        document.dispatchEvent(new DragEvent('drop', { dataTransfer: carrying('dropped') }));
    }""")
    type_and_send(page, "read these")
    expect(page.locator("#refusal")).to_contain_text("scan.pdf has no text")
    page.locator("#files li", has_text="scan.pdf").get_by_role("button").click()
    say(page, page.input_value("#box"))
    expect(page.locator(".file img")).to_have_js_property("naturalWidth", 64)
    assert all(text in sent(simulator.calls()[0]) for text in ("pasted", "dropped", "read these"))


def test_an_agent_that_keeps_nothing_says_so(user, staff, visit):
    page = visit(user, f"/?agent={staff.new_agent(memory_mode='none')}")
    for text in ("one", "two"):
        say(page, text)
    expect(page.locator(".small-print")).to_contain_text("one message at a time")
    expect(page.locator("article")).to_have_count(4)
    assert user.chats() == []
    assert "/chat/" not in page.url


def test_the_window_line_the_memory_panel_and_the_footer(user, staff, visit, simulator):
    agent, other = staff.new_agent(memory_window=4), staff.new_agent("openai")
    simulator.control("rules", summary={"text": "She likes tea."})
    page = visit(user, f"/?agent={agent}")
    for n in range(4):
        reply = say(page, f"turn {n}")
    expect(page.locator("#cut")).to_contain_text("limit of messages")
    expect(page.locator("#cut + article")).to_contain_text("turn 2")
    expect(reply.locator("footer")).to_contain_text(
        re.compile(r"tokens · \d+% from cache · \$0\.\d+ · saved[\s\S]*left the window"), use_inner_text=True
    )
    expect(page.locator("#total")).to_contain_text("$")
    page.click("#open-memory")
    expect(page.locator("#summary")).to_have_value("She likes tea.")
    expect(page.locator("#memory")).not_to_contain_text("Answer plainly")
    page.fill("#summary", "She likes coffee.")
    with page.expect_response("**/memory?*"):
        page.get_by_role("button", name="Save").click()
    page.keyboard.press("Escape")
    page.click("#agent")
    with page.expect_event("load"):
        page.click(f"[value={other}]")
    say(page, "and?")
    assert simulator.replies()[-1]["path"] == "/v1/responses"
    assert "She likes coffee." in sent(simulator.replies()[-1])


def test_settings_import_theme_language_and_erasure(user, visit, tmp_path):
    page = visit(user, "/settings")
    (export := tmp_path / "export.zip").write_bytes(
        samples.zipped({"conversations.json": '[{"mapping": 7, "title": "<b>"}]'})
    )
    page.set_input_files("#import-file", export)
    page.get_by_role("button", name="Import chats").click()
    expect(page.locator("#import output")).to_contain_text("Failed: 1.\n<b>: ")
    page.get_by_role("button", name="Dark").click()
    page.get_by_role("button", name="العربية").click()
    expect(page.locator("html[dir=rtl][data-theme=dark] h1")).to_have_text("الإعدادات")
    page.get_by_role("button", name="حذف الحساب").click()
    page.locator("#confirm [value=yes]").click()
    expect(page).to_have_url(re.compile("/accounts/login/"))
    assert user.server.sql(f"SELECT id FROM ai_users WHERE id = {user.id}") == []


def test_an_edit_far_up_a_long_chat_keeps_the_order_and_other_edits_are_not_lost(user, agent, visit):
    user.upload(agent, [samples.chatgpt_chat("long", [f"m{n}" for n in range(60)])])
    page = visit(user, f"/chat/{user.chats()[0]['id']}")
    for original, text in [("m50", "half an edit"), ("m38", "edited")]:
        page.locator(f"[data-text={original}]").get_by_role("button", name="Edit").click()
        page.keyboard.press("Control+a")
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    expect(page.locator("#box")).to_have_value("half an edit")
    idle(page)
    texts = page.locator("article").evaluate_all("all => all.map(article => article.dataset.text)")[:-1]
    assert texts == [*(f"m{n}" for n in range(39 - len(texts), 38)), "edited"]


def test_another_tab_cannot_erase_a_draft(user, agent, visit):
    page = visit(user, f"/?agent={agent}")
    page.fill("#box", "mine")
    other = page.context.new_page()
    other.goto(page.url)
    say(other, "something else")
    page.reload()
    expect(page.locator("#box")).to_have_value("mine")


def test_a_queued_message_denies_no_call_and_does_not_follow_a_stop(user, staff, visit):
    agent = staff.new_agent(tools=["calculator"], confirm_tools=["calculator"])
    page = visit(user, f"/?agent={agent}")
    type_and_send(
        page,
        "go" + sim(prefill=1.5, tools=[[{"name": "calculator", "input": {"expression": "1"}}]], words=3000, rate=30),
    )
    type_and_send(page, "queued")
    expect(page.locator(".approval")).to_be_visible()
    idle(page)
    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".prose")).to_be_visible()
    page.click("#stop")
    expect(page.locator(".ended")).to_be_visible()
    expect(page.locator("#box")).to_have_value("queued")
    assert len(user.history(user.chats()[0]["id"])) == 2


def test_stop_while_the_files_are_being_read_stops_the_reply(user, agent, visit):
    page = visit(user, f"/?agent={agent}")
    page.evaluate("""() => {
      const read = FileReader.prototype.readAsDataURL;
      FileReader.prototype.readAsDataURL = function (file) { window.goOn = () => read.call(this, file); };
    }""")
    page.set_input_files("input[type=file]", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"zebras"})
    type_and_send(page, "go" + sim(words=3000, rate=20))
    until(lambda: page.evaluate("'goOn' in window"), "the reading to begin")
    page.keyboard.press("Escape")
    page.evaluate("goOn()")
    expect(page.locator("article.assistant")).to_have_attribute("data-status", "stopped")


def test_a_reload_picks_the_reply_up_when_its_script_comes_late(user, agent, visit):
    def hold_back(route):
        route.request.frame.page.wait_for_timeout(500)
        route.continue_()

    page = visit(user, "/usage")
    page.route("**/js/chat.js", hold_back)
    with user.post(agent, "c", "go" + sim(words=3000, rate=100)):
        page.goto("/chat/c")
        so_far = page.locator(".prose p").count()
        expect(page.locator(".prose p").nth(so_far + 1)).to_be_attached()
