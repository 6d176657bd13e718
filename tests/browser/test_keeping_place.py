"""Nothing typed or chosen is lost."""

import pytest
from playwright.sync_api import expect

from tests.support import samples
from tests.support.browser import PHONE, idle, in_firefox_too, say, type_and_send
from tests.support.client import sim


def long_chat(user, agent, messages):
    user.upload(agent, [samples.chatgpt_chat("long", [f"m{n}" for n in range(messages)])])
    return user.chats()[0]["id"]


@in_firefox_too
def test_an_edit_survives_a_reload_and_stays_in_view(user, agent, visit):
    chat = long_chat(user, agent, 30)
    page = visit(user, f"/chat/{chat}")
    page.locator("[data-text=m26]").get_by_role("button", name="Edit").click()
    page.keyboard.type(" and more")
    user.say(agent, chat, "from elsewhere" + sim(words=600))
    expect(page.locator("article")).to_have_count(32)
    expect(page.locator(".editor")).to_be_in_viewport()
    page.reload()
    expect(page.locator(".editor textarea")).to_have_value("m26 and more")
    expect(page.locator(".editor")).to_be_in_viewport()
    page.get_by_role("button", name="Cancel").click()
    page.reload()
    expect(page.locator(".editor")).to_have_count(0)
    expect(page.locator("#box")).to_have_value("")


def test_version_arrows_stay_under_the_pointer(user, agent, visit):
    chat = long_chat(user, agent, 90)
    edited = user.history(chat)[10]["id"]
    user.say(agent, chat, "edited" + sim(words=900), message_id=edited, messageId=edited)
    page = visit(user, f"/chat/{chat}")
    back = page.get_by_role("button", name="Previous version")
    back.evaluate("arrow => arrow.scrollIntoView({block: 'center'})")
    top = back.bounding_box()["y"]
    back.click()
    expect(page.locator(".branches")).to_have_text("1/2")
    expect(page.get_by_role("button", name="Next version")).to_be_focused()
    assert back.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_the_esc_that_closes_search_stops_nothing(user, agent, visit):
    page = visit(user, f"/?agent={agent}")
    type_and_send(page, "go" + sim(words=60, rate=30))
    page.keyboard.press("Control+k")
    page.keyboard.press("Escape")
    expect(page.locator("#search")).to_be_hidden()
    idle(page)
    expect(page.locator("article.assistant")).to_have_attribute("data-status", "complete")


def test_the_sidebar_keeps_its_place_far_down_and_shows_a_new_chat(user, agent, visit):
    user.upload(agent, [samples.chatgpt_chat(f"chat {n}", ["a"], began=1.7e9 - n) for n in range(130)])
    page = visit(user, f"/?agent={agent}")
    row = page.locator("#chats a", has_text="chat 100")
    while not row.count():
        page.evaluate("chats.scrollTop = chats.scrollHeight")
    row.evaluate("row => row.scrollIntoView({block: 'center'})")
    top = row.bounding_box()["y"]
    row.click()
    expect(row).to_have_attribute("aria-current", "page")
    user.say(agent, "new", "one more")
    expect(page.locator("#chats a").first).to_have_text("one more")
    assert row.bounding_box()["y"] == pytest.approx(top, abs=2)

    page.select_option("#filter", "archived")
    page.get_by_role("link", name="New chat").click()
    expect(page.locator("#welcome")).to_be_visible()
    say(page, "the newest")
    expect(page.locator("#chats a").first).to_have_text("the newest")


@in_firefox_too
def test_a_phone_shows_the_agents_name_and_all_of_a_long_formula(user, staff, visit):
    agent = staff.new_agent(name="Homework helper")
    formula = " + ".join(f"a_{n} x^{n}" for n in range(10))
    user.say(agent, "c", "go" + sim(text=f"So $f(x) = {formula}$ holds."))
    page = visit(user, "/chat/c", **PHONE | {"viewport": {"width": 320, "height": 640}})
    for whole in ("#agent bdi", "math", "#scroller"):
        assert page.locator(whole).evaluate("element => element.scrollWidth - element.clientWidth") <= 1, whole


def test_a_hidden_first_message_leaves_the_tabs_title(user, agent, staff, visit):
    user.say(agent, "c", "rude words")
    page = visit(user, "/chat/c")
    expect(page).to_have_title("rude words · Rawi")
    ((chat_id,),) = user.server.sql(f"SELECT id FROM ai_chats WHERE user_id = {user.id}")
    key = user.history("c")[0]["metadata"]["key"]
    staff.browser_session().submit(f"/admin/memory/chat/{chat_id}/change/", action=f"hide:{key}")
    expect(page).to_have_title("Rawi")
    page.locator("article [data-do=regenerate]").click()
    expect(page.locator("#refusal")).to_contain_text("hidden this question")
