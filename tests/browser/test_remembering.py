"""Notes, the Memory panel and temporary chats in the browser."""

from playwright.sync_api import expect

from tests.server.test_memory import fill
from tests.server.test_notes import add, tell, texts
from tests.support.browser import say
from tests.support.client import calls, noting, sim
from tests.support.openai_client import Talk
from tests.support.processes import until


def test_the_pages_start_with_the_agent_that_knows_its_user(user, visit):
    page = visit(user)
    expect(page.locator("#agent")).to_have_text("Rawi")
    say(page, "I keep bees" + noting("Keeps bees.", "keep bees"))
    assert texts(user) == ["Keeps bees."]


def test_a_receipt_with_undo_and_the_memory_page_in_a_second_tab(user, linked, visit):
    old = add(user, "Lives in Irbid.")
    page, notes = visit(user, f"/?agent={linked}"), visit(user, "/notes")
    reply = say(page, "We have  moved" + noting("Lives in <b>Amman</b>.", "have moved", replaces=old["id"]))
    expect(reply.locator(".receipt")).to_contain_text("Remembered: Lives in <b>Amman</b>.")
    assert reply.locator(".receipt").bounding_box()["y"] > reply.locator(".prose").bounding_box()["y"]
    expect(notes.locator("#notes .plain")).to_have_text(["Lives in <b>Amman</b>."])

    reply.get_by_role("button", name="Undo").click()
    expect(reply.locator(".receipt")).to_have_text("This note has been removed.")
    expect(notes.locator("#notes .plain")).to_have_text(["Lives in Irbid."])


def test_a_note_links_to_its_words_and_a_search_to_its_chats(user, linked, visit):
    tell(user, linked, "c", "A fact.")
    user.do("PATCH", "/chats/c", title="The move")
    page = visit(user, "/notes")
    page.get_by_role("link", name="I moved").click()
    marked = "[...CSS.highlights.get('found') ?? []].map(String).join()"
    page.wait_for_url("/chat/c")
    until(lambda: page.evaluate(marked) == "I moved", "the quote to be marked")

    page.goto(f"/?agent={linked}")
    say(page, "When?" + calls("search_memory", query="moved")).get_by_role("link", name="The move").click()
    expect(page.locator("article.found")).to_be_visible()


def test_the_memory_page_adds_edits_searches_and_deletes_and_loses_no_typing(user, visit):
    page = visit(user, "/notes")
    box, listed = page.get_by_label("Something to remember"), page.locator("#notes .plain")
    box.fill("x" * 501)
    box.press("Enter")
    expect(page.locator("#add output")).to_contain_text("500 characters")
    expect(box).to_have_value("x" * 501)
    box.fill("Keeps bees.")
    box.press("Enter")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Edit the note").fill("Keeps wasps.")
    add(user, "Has a dog.")
    expect(listed).to_have_count(2)
    page.keyboard.press("Enter")
    expect(listed).to_have_text(["Has a dog.", "Keeps wasps."])

    page.get_by_label("Search notes").fill("was")
    expect(listed).to_have_text(["Keeps wasps."])
    page.locator("#notes").get_by_role("button", name="Delete").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    until(lambda: texts(user) == ["Has a dog."], "the deletion")
    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).not_to_be_checked()
    expect(page.locator("#notes-are-off")).to_be_visible()


def test_remember_this_needs_no_tools_and_the_delete_dialog_offers_to_keep_it(user, staff, visit):
    page = visit(user, f"/?agent={staff.new_agent(memory_mode='linked')}")
    say(page, "I keep bees")
    page.get_by_role("button", name="Remember this").click()
    expect(page.locator("#to-remember")).to_have_value("I keep bees")
    page.locator("#remember").get_by_role("button", name="Save").click()
    expect(page.locator("article.user .receipt")).to_contain_text("Remembered: I keep bees")

    page.locator("#chats li").get_by_role("button").click()
    page.locator("#chat-menu").get_by_role("button", name="Delete").click()
    expect(page.locator("#confirm li")).to_have_text(["I keep bees"])
    page.get_by_label("Keep the notes").check()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    page.wait_for_url("/")
    assert (user.chats(), texts(user)) == ([], ["I keep bees"])


def test_a_temporary_chat_is_marked_survives_a_reload_and_leaves_no_draft(user, visit):
    page = visit(user)
    page.fill("#box", "HUSH at first")
    page.get_by_role("link", name="Temporary chat").click()
    expect(page.locator("#is-temporary")).to_be_visible()
    expect(page.locator("#box")).to_have_value("HUSH at first")
    say(page, "HUSH" + sim(words=3))
    page.fill("#box", "HUSH again")
    page.reload()
    expect(page.locator("#is-temporary")).to_be_visible()
    expect(page.locator("#box")).to_have_value("HUSH again")
    expect(page.locator("article")).to_have_count(2)
    assert "HUSH" not in page.evaluate("JSON.stringify(localStorage)") + page.title()
    assert user.chats() == []

    address = page.url
    page.get_by_role("button", name="Delete it now.").click()
    page.locator("#confirm").get_by_role("button", name="Delete").click()
    page.wait_for_url("/?temporary=1")
    assert page.request.get(address).status == 404


def test_the_panel_waits_for_a_summary_and_a_failed_save_keeps_the_text(user, staff, simulator, visit):
    agent = staff.new_agent(memory_window=4)
    fill(user, agent, "c", 2)
    page = visit(user, "/chat/c")
    simulator.control("rules", summary={"text": "THE NEW ONE", "prefill": 3})
    say(page, "third")
    page.click("#open-memory")
    expect(page.locator("#memory")).to_contain_text("A newer summary is being written.")
    expect(page.locator("#summary")).to_have_value("THE NEW ONE")

    page.fill("#summary", "Mine.")
    page.keyboard.press("Escape")
    page.click("#open-memory")
    expect(page.locator("#summary")).to_be_visible()
    page.route("**/memory?*", lambda route: route.abort(), times=1)
    page.locator("#memory").get_by_role("button", name="Save").click()
    expect(page.locator("#memory-notice")).to_contain_text("cannot be reached")
    page.locator("#memory").get_by_role("button", name="Save").click()
    expect(page.locator("#memory-notice")).to_have_text("Saved.")
    assert user.context(agent, "c")["summary"] == "Mine."


def test_saving_instructions_notices_a_change_made_elsewhere(user, visit):
    page = visit(user, "/settings")
    page.get_by_label("Instructions", exact=True).fill("In rhyme.")
    user.do("PATCH", "/me", instructions="In prose.")
    page.locator("#instructions").get_by_role("button", name="Save").click()
    expect(page.locator("#instructions output")).to_contain_text("replace these: In prose.")
    page.locator("#instructions").get_by_role("button", name="Save").click()
    expect(page.locator("#instructions output")).to_have_text("Saved.")
    assert user.do("GET", "/me")["instructions"] == "In rhyme."


def test_a_pasted_list_is_shown_as_it_will_be_stored_before_it_is_added(user, visit):
    page = visit(user, "/notes")
    page.get_by_text("Paste a list").click()
    page.fill("#pasted", "Allergic to:\n- Nuts & <seeds>")
    page.get_by_role("button", name="Add as notes").click()
    expect(page.locator("#pasted")).to_have_value("Allergic to: Nuts & <seeds>")
    assert texts(user) == []
    page.get_by_role("button", name="Add as notes").click()
    expect(page.locator("#notes .plain")).to_have_text(["Allergic to: Nuts & <seeds>"])


def test_typing_is_reported_without_its_words_and_the_total_leads_to_its_parts(user, staff, server, visit):
    agent = staff.new_agent(cache_ttl="auto", memory_window=2)
    page = visit(user, f"/?agent={agent}")
    say(page, "hello")
    with page.expect_response(lambda response: "/presence" in response.url and "chat=&" not in response.url) as told:
        page.type("#box", "a secret")
    assert (told.value.status, told.value.request.post_data) == (204, "typing=true")
    ((typing_at,),) = server.sql("SELECT max(typing_at) FROM ai_warm_chats")
    assert typing_at > 0
    say(page, "and again")
    say(page, "and once more")
    page.click("#total a")
    expect(page.locator("tbody th")).to_contain_text(["Replies", "Summaries"])


def test_a_key_from_settings_to_a_marked_chat_and_its_revocation(user, agent, visit):
    user.say(agent, "own", "My own chat")
    page = visit(user, "/settings")
    page.get_by_role("link", name="API keys").click()
    page.fill("#key-name", "My editor")
    page.get_by_role("button", name="Make a key").click()
    client = user.openai(page.input_value("#secret"))
    Talk(client, agent).ask("From the editor")
    expect(page.locator("#chats li", has_text="From the editor")).to_contain_text("My editor")
    page.goto("/settings/keys")
    expect(page.locator("#secret")).to_have_count(0)
    page.select_option("#filter", "no-apps")
    expect(page.locator("#chats li a")).to_have_text(["My own chat"])
    expect(page.locator("#keys")).to_contain_text("Last used")
    page.get_by_role("button", name="Revoke").click()
    page.locator("#confirm").get_by_role("button", name="Revoke").click()
    expect(page.locator("#keys")).to_have_count(0)
    assert user.do("GET", "/keys")["results"] == []
