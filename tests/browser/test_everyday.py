"""The web, shares, titles, selecting, prompts, thumbs and printing, in a browser."""

import io
import re

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from memory.web import label_of
from tests.support import samples
from tests.support.browser import say, type_and_send
from tests.support.client import file_part, noting, sim
from tests.support.processes import until


@pytest.fixture
def full_user(full_staff, simulator):
    return full_staff.new_user()


def choose(page, chat, item):
    page.locator(f"li[data-chat={chat}] [data-do=chat-menu]").click()
    page.locator("#chat-menu").get_by_role("button", name=item).click()


def listed(user, query=""):
    return sorted(chat["id"] for chat in user.chats(query))


def test_a_search_shows_as_it_runs_its_sources_link_out_and_the_chat_gets_a_title(full_user, visit, website):
    page, asked = visit(full_user), []
    page.on("request", lambda request: asked.append(request.url))
    boats = f"{website.url}/boats"
    website.may_answer.clear()
    search = [{"name": "web_search", "input": {"query": "high <water>"}}]
    type_and_send(page, "When?" + sim(tools=[search], text=f"Hire one [{label_of(boats)}]."))
    expect(page.locator("summary", has_text="Searching the web for")).to_contain_text("high <water>")
    website.may_answer.set()
    expect(page.get_by_role("list", name="Sources")).to_contain_text("<img src=x> Boats")
    expect(page.locator("#chats")).to_contain_text("A short title")
    expect(page).to_have_title("A short title · Rawi")
    page.reload()
    expect(page.locator("article.assistant .prose")).to_have_text("Hire one 1.")
    assert [url for url in asked if website.host in url] == []
    page.click(".citation")
    until(lambda: "/boats" in website.paths, "the click's request")
    assert ("/chat/" in page.url, website.requests[1].headers.get("Referer")) == (True, None)


def test_a_link_is_made_read_continued_and_revoked(user, staff, agent, visit):
    files = [file_part("a.png", samples.image())]
    user.say(agent, "c", "Look" + sim(text="```html\n<h1>Shared page</h1>\n```"), files=files)
    page = visit(user, "/chat/c")
    choose(page, "c", "Share")
    expect(page.get_by_label("Anyone with the link")).to_have_count(0)
    page.get_by_label("Include attachments").check()
    page.get_by_role("button", name="Make a link").click()
    url = page.get_by_label("Your link").input_value()

    reader = visit(staff.new_user(), url)
    reader.wait_for_function("() => document.querySelector('.file img').naturalWidth > 0")
    reader.get_by_role("button", name="Preview").click()
    expect(reader.frame_locator("iframe").frame_locator("iframe").locator("h1")).to_have_text("Shared page")
    reader.locator("#preview").get_by_role("button").click()
    reader.get_by_role("button", name="Continue this chat").click()
    reader.wait_for_url(re.compile("/chat/"))
    say(reader, "And now?")
    expect(reader.locator("article")).to_have_count(4)

    page.goto("/settings/shares")
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    assert reader.goto(url).status == 404


def test_several_chats_are_moved_archived_and_deleted_and_each_can_be_undone(user, agent, linked, visit):
    for chat in "abcd":
        user.say(agent, chat, f"chat {chat}")
    user.say(linked, "n", "I keep bees" + noting("Keeps bees", "I keep bees"))
    folder = user.do("POST", "/folders", name="Box")["id"]
    user.do("PATCH", "/chats/d", folder=user.do("POST", "/folders", name="Old")["id"])
    page = visit(user, "/chat/d")
    page.clock.install()

    def select_and(action, first, *others):
        choose(page, first, "Select several")
        for chat in others:
            page.locator(f"li[data-chat={chat}] .select").check()
        page.locator("#selection").get_by_role("button", name=action).click()

    select_and("Move", "a", "d")
    page.get_by_role("button", name="Box").click()
    expect(page.locator("#undo")).to_contain_text("Chats moved: 2")
    assert listed(user, f"folder={folder}") == ["a", "d"]
    page.get_by_role("button", name="Undo").click()
    until(
        lambda: [user.do("GET", f"/chats/{chat}")["folder"] not in (None, folder) for chat in "ad"] == [False, True],
        "it",
    )

    expect(page.locator("#chats > ul > li[data-chat=a]")).to_be_visible()
    choose(page, "c", "Select several")
    page.locator("li[data-chat=c] a").click(click_count=2)
    page.locator("li[data-chat=a] a").click(modifiers=["Shift"])
    user.do("PATCH", "/chats/b", title="Renamed elsewhere")
    expect(page.get_by_role("checkbox", name="Renamed elsewhere")).to_be_checked()
    page.locator("#selection").get_by_role("button", name="Archive").click()
    until(lambda: listed(user, "archived=true") == ["a", "b", "c"], "them to be archived")
    page.get_by_role("button", name="Undo").click()
    until(lambda: listed(user, "archived=true") == [], "them to be back")

    select_and("Delete", "a", "b")
    expect(page.locator("li[data-chat=a]")).to_be_hidden()
    page.get_by_role("button", name="Undo").click()
    select_and("Delete", "a")
    expect(page.locator("#undo")).to_be_visible()
    assert len(listed(user)) == 5
    # Since only the page's clock moves on.
    user.server.sql(f"UPDATE ai_chats SET updated_at = '2026-01-01 00:00:00' WHERE user_id = {user.id}")
    page.click("#box")
    page.clock.run_for(9000)
    until(lambda: listed(user) == ["b", "c", "d", "n"], "the moment to pass")

    select_and("Delete", "n", "b")
    page.get_by_label("Keep the notes").check()
    page.click("#confirm .destroy")
    expect(page.locator("#undo")).to_be_visible()
    page.goto("/settings")
    until(lambda: listed(user) == ["c", "d"], "leaving the page to delete them")
    assert len(user.notes()) == 1


def test_select_all_reaches_every_chat_and_a_deletion_survives_signing_out_but_spares_a_new_message(user, agent, visit):
    user.upload(agent, [samples.chatgpt_chat(f"Old {number}", ["Question", "Answer"]) for number in range(90)])
    for chat in ("open", "wanted"):
        user.say(agent, chat, "hello")
    page = visit(user, "/settings")
    page.context.set_offline(True)
    choose(page, "open", "Select several")
    expect(page.locator("#toast")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    choose(page, "open", "Select several")
    page.get_by_role("button", name="Select all").click()
    expect(page.locator("#selection")).to_contain_text("Selected: 92")
    page.locator("#selection").get_by_role("button", name="Delete").click()
    page.hover("#undo")
    page.wait_for_timeout(300)
    user.say(agent, "wanted", "from another tab")
    page.click("[popovertarget=account-menu]")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url(re.compile("/accounts/login/"))
    assert listed(user) == ["wanted"]


def test_a_suggestion_and_a_saved_prompt_fill_the_box_and_a_thumb_stays(user, staff, visit):
    agent = staff.new_agent(description="Knows <b>bees", suggestions=["How do bees dance?"])
    user.do("POST", "/prompts", name="Résumé", text="Improve this: ")
    page = visit(user, "/settings/prompts")
    page.get_by_label("Name", exact=True).fill("Summarise")
    page.get_by_label("Text", exact=True).fill("Summarise\nthis:")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".listed")).to_have_count(2)

    page.goto(f"/?agent={agent}")
    expect(page.locator("#welcome")).to_contain_text("Knows <b>bees")
    page.get_by_role("button", name="How do bees dance?").click()
    expect(page.locator("#box")).to_have_value("How do bees dance?")
    for typed, keys, text in (
        ("/sum", ["ArrowDown", "Enter"], "Summarise\nthis:"),
        ("/resu", ["Enter"], "Improve this: "),
    ):
        page.fill("#box", typed)
        expect(page.locator("#prompt-menu").get_by_role("option")).to_have_count(len(keys))
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("#box")).to_have_value(text)
    reply = say(page, "/etc/hosts is what?")

    reply.get_by_role("button", name="Good reply").click()
    expect(reply.get_by_role("button", pressed=True)).to_have_accessible_name("Good reply")
    other = visit(user, page.url)
    other.get_by_role("button", name="Bad reply").click()
    expect(reply.get_by_role("button", pressed=True)).to_have_accessible_name("Bad reply")
    reply.get_by_role("button", name="Bad reply").click()
    expect(other.locator("article").get_by_role("button", pressed=True)).to_have_count(0)


def test_a_chat_prints_whole_and_without_its_controls(user, agent, visit):
    def printed():
        pages = PdfReader(io.BytesIO(page.pdf())).pages
        return len(pages), " ".join(" ".join(each.extract_text().split()) for each in pages)

    texts = [f"turn{number}x " + "word " * 60 for number in range(39)] + ["```\n" + "wide " * 60 + "end\n```"]
    user.upload(agent, [samples.chatgpt_chat("Long talk", texts)])
    chat = user.chats()[0]["id"]
    page = visit(user, f"/chat/{chat}", color_scheme="dark")
    count, text = printed()
    assert (count > 2, "Long talk" in text, "turn20x" in text, "wide end" in text) == (True,) * 4
    assert not any(words in text for words in ("New chat", "Write a message", "Copy", "Memory"))
    page.add_init_script("window.print = () => (window.wasAskedToPrint = true)")
    choose(page, f"'{chat}'", "Print")
    page.wait_for_function("() => window.wasAskedToPrint")
    assert all(f"turn{number}x" in printed()[1] for number in (0, 38))
