"""An action happens once, and every tab tells the truth about it, whatever becomes of its connection."""

import os
import random
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser import idle, say, type_and_send
from tests.support.client import calls, sim, text_of
from tests.support.network import Line
from tests.support.processes import until

ENDLESS = "go" + sim(words=5000, rate=30)
SEEDS = int(os.environ.get("FUZZ_TABS", "2"))


@pytest.fixture
def line(server):
    with Line(server.port) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()
        proxy.cut()


@pytest.fixture
def page(user, agent, visit, line):
    """A chat of one turn, reached over the line."""
    user.say(agent, "c", "first")
    return visit(user, f"{line.url}/chat/c")


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def questions(user):
    return [text_of(message).partition(" @sim")[0] for message in user.history("c") if message["role"] == "user"]


def shown_by(tab):
    return tab.locator("article").evaluate_all("all => all.map(({dataset}) => [dataset.key, dataset.text])")


def act_at_random(tab, line, chance, word, given_back):
    """Do one thing, and return whether it typed the word as a new message."""
    action = chance.choice(["send", "send", "send", "stop", "edit", "reload", "cut"])
    if action == "send":
        # In one step, since a Stop may put words back into the box at any moment.
        send = "text => { const before = box.value; box.value = text; composer.requestSubmit(); return before; }"
        given_back.append(tab.evaluate(send, f" {word}" + sim(words=chance.choice([1, 10, 25]), rate=40)))
    elif action == "stop":
        tab.focus("#box")
        tab.keyboard.press("Escape")
    elif action == "edit":
        # In one step, since the other tab may replace the message at any moment.
        tab.evaluate(
            """word => {
              [...document.querySelectorAll('[data-do=edit]')].at(-1).click();
              const editor = [...document.querySelectorAll('.editor')].at(-1);
              editor.querySelector('textarea').value = word;
              editor.requestSubmit();
              editor.reset();
            }""",
            f"edit-{word}",
        )
    elif action == "reload":
        tab.reload()
    else:
        line.cut()
    return action == "send"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_two_tabs_end_up_showing_the_stored_chat_with_each_message_once(user, page, line, seed):
    chance, tabs, typed, given_back = random.Random(seed), [page, second_tab(page)], [], []
    for step in range(24):
        if act_at_random(chance.choice(tabs), line, chance, word := f"<{step}>", given_back):
            typed.append(f" {word}")
        page.wait_for_timeout(chance.choice([0, 30, 150, 400]))

    def have_settled():
        page.wait_for_timeout(100)
        stored = [[message["metadata"]["key"], text_of(message)] for message in user.history("c")]
        are_busy = [tab.locator("#stop:visible, #sending:visible, #queue li").count() for tab in tabs]
        return not any(are_busy) and [shown_by(tab) for tab in tabs] == [stored, stored]

    until(have_settled, "both tabs to show the stored chat", 40)
    stored = str(user.server.sql(f"SELECT parts FROM ai_messages WHERE role = 'user' AND user_id = {user.id}"))
    in_boxes = " ".join([*given_back, *(tab.input_value("#box") for tab in tabs)])
    # Each is either stored once, or was put back into a box by Stop.
    assert [word for word in typed if stored.count(word) + (word in in_boxes) != 1] == []


def test_a_queue_belongs_to_its_tab_and_stop_in_another_gives_it_back(user, page):
    type_and_send(page, ENDLESS)
    type_and_send(page, "queued")
    expect(page.locator("article")).to_have_count(4)
    other = second_tab(page)
    expect(other.locator("#box")).to_have_value("")
    page.reload()
    expect(page.locator("#queue li")).to_have_text("queued")
    other.click("#stop")
    expect(page.locator("#box")).to_have_value("queued")
    assert questions(user) == ["first", "go"]


def test_the_queue_of_a_closed_tab_is_in_the_box_of_the_next(user, page):
    other = second_tab(page)
    type_and_send(other, ENDLESS)
    type_and_send(other, "queued")
    expect(other.locator("article")).to_have_count(4)
    other.goto("about:blank")
    expect(second_tab(page).locator("#box")).to_have_value("queued")


def test_a_turn_that_a_tab_has_missed_is_not_forked(user, agent, page, line):
    idle(page)
    line.go_silent()
    user.say(agent, "c", "from elsewhere")
    type_and_send(page, "mine")
    expect(page.locator("#sending")).to_have_text("mine Waiting to be sent")
    expect(page.locator("article")).to_have_count(6)  # long before the 40 s after which silence alone would tell
    expect(page.locator("#sending")).to_be_hidden()
    assert questions(user) == ["first", "from elsewhere", "mine"]


def test_stop_pressed_offline_is_delivered_later(user, page, line):
    type_and_send(page, ENDLESS)
    expect(page.locator("[data-status=streaming] .prose")).to_be_visible()
    with line.down():
        page.click("#stop")
        expect(page.locator("#toast")).to_contain_text("cannot be reached")
    expect(page.locator(".ended")).to_be_visible()
    assert user.history("c")[-1]["metadata"]["status"] == "stopped"


def test_stop_reaches_a_reply_that_the_tab_has_not_heard_of(user, page, line):
    idle(page)
    page.get_by_role("button", name="Edit").click()
    page.fill(".editor textarea", ENDLESS)
    page.evaluate("""() => {
      const send = WebSocket.prototype.send;
      WebSocket.prototype.send = function (frame) {
        if (frame.includes('"send"')) this.onmessage = null;
        send.call(this, frame);
      };
    }""")
    page.keyboard.press("Enter")
    until(lambda: user.history("c")[-1]["metadata"]["status"] == "streaming", "the reply")
    page.click("#stop")
    line.cut()
    expect(page.locator(".ended")).to_be_visible()


def test_a_refused_edit_goes_into_the_box_when_its_message_is_replaced(user, agent, staff, page):
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=0)
    page.get_by_role("button", name="Edit").click()
    page.fill(".editor textarea", "mine")
    page.keyboard.press("Enter")
    expect(page.locator("#refusal")).to_be_visible()
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=None)
    first = user.history("c")[0]["id"]
    user.say(agent, "c", "theirs", message_id=first, messageId=first)
    expect(page.locator("#box")).to_have_value("mine")


def test_a_queued_message_is_in_the_box_once_after_going_back(page):
    type_and_send(page, ENDLESS)
    type_and_send(page, "queued")
    expect(page.locator("article")).to_have_count(4)
    address = page.url
    page.goto(address.replace("/chat/c", "/usage"))
    page.context.new_page().goto(address)
    page.go_back()
    expect(page.locator("#stop")).to_be_visible()
    expect(page.locator("#box")).to_have_value("queued")


def test_a_waiting_message_does_not_bring_a_deleted_chat_back(user, page, line):
    with line.down():
        expect(page.locator("#toast")).to_be_visible()
        type_and_send(page, "typed offline")
        user.do("DELETE", "/chats/c")
    page.wait_for_url(f"{line.url}/")
    expect(page.locator("#box")).to_have_value("typed offline")
    assert user.chats() == []


def test_approvals_say_where_they_stand_and_regenerate_warns_of_a_repeat(user, staff, visit, tmp_path):
    agent, marks = staff.new_agent(tools=["tally"], confirm_tools=["tally"]), tmp_path / "marks"
    page = visit(user, f"/?agent={agent}")
    say(page, "go" + calls("tally", 2, path=str(marks)))
    page.get_by_role("button", name="Approve").first.click()
    expect(page.locator("summary")).to_have_text("tally approved, and waiting for your other decisions")
    idle(page)
    page.get_by_role("button", name="Deny").click()
    expect(page.locator("summary")).to_have_text(["tally", "tally denied"])
    idle(page)
    page.locator("article [data-do=regenerate]").click()
    expect(page.locator("#repeat")).to_contain_text("ran tally with your approval")
    page.locator("#repeat").get_by_role("button", name="Regenerate").click()
    expect(page.locator(".approval")).to_have_count(2)
    assert marks.read_text() == "|"


def test_signing_out_leaves_no_way_back_into_the_chat(page):
    other = second_tab(page)
    other.get_by_role("button", name="Edit").click()
    other.keyboard.type(" secret")
    page.fill("#box", "secret")
    page.click("[popovertarget=account-menu]")
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(page.url.partition("/chat")[0].partition("/accounts")[0] + "/accounts/login/")
    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()
    assert "secret" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
