import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, in_firefox_too, say
from tests.support.client import sim, text_of
from tests.support.processes import until
from tests.support.samples import chatgpt_chat, filler

MARKED = "[...CSS.highlights.get('found') ?? []].map(String)"
MARKS_IN_VIEW = """[...CSS.highlights.get('found') ?? []].filter(range => {
  const { top, bottom } = range.getBoundingClientRect(), view = scroller.getBoundingClientRect();
  return top >= view.top && bottom <= view.bottom;
}).map(String)"""


def search(page, text):
    page.keyboard.press("Control+k")
    page.keyboard.type(text)
    return page.locator("#results a")


def marked(page, wanted, script=MARKED):
    until(lambda: page.evaluate(script) == wanted, f"{wanted} to be marked")


@pytest.fixture
def forked(user, agent):
    """A long chat, whose zebras are on the branch that it does not show."""
    export = chatgpt_chat("long", ["<b>the zebras</b>" if n == 100 else f"message {n}" for n in range(200)])
    export["mapping"]["other"] = export["mapping"]["n50"] | {"id": "other"}
    user.upload(agent, [export | {"current_node": "other"}])
    return user.chats()[0]["id"]


@in_firefox_too
def test_every_hit_is_listed_by_its_own_date_and_stepped_through_on_its_very_words(user, agent, visit):
    essay = "\n\n".join(["A keeper.", *filler(70), "The **lighthouse** keeper's lighthouses.", *filler(71)])
    export = chatgpt_chat("coast", ["Who was the keeper of the lighthouse?", essay, "no", "A Lighthouse."], 1.6e9)
    export["mapping"]["n3"]["message"]["create_time"] = 1.7e9
    user.upload(agent, [export])
    page = visit(user)
    results = search(page, "keeper lighth")
    expect(results).to_have_count(3)
    assert sorted(page.locator("#results time").all_inner_texts()) == ["13 Sep 2020", "13 Sep 2020", "14 Nov 2023"]

    with page.expect_response("**/thread"):  # which the socket's arrival sets off
        results.filter(has_text="keeper's").click()
    marked(page, ["lighthouse", "keeper", "lighthouses"], MARKS_IN_VIEW)
    expect(page.locator("#matches")).to_contain_text("2 of 3")
    page.get_by_role("button", name="Next match").click()
    expect(page.locator("#matches")).to_contain_text("3 of 3")
    marked(page, ["Lighthouse"], MARKS_IN_VIEW)
    expect(page.locator("#next-match")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#matches")).to_contain_text("1 of 3")

    say(page, "thanks")
    expect(page.locator("#matches")).to_be_hidden()
    assert "?" not in page.url
    marked(page, ["keeper", "lighthouse"])


def test_a_hit_on_another_branch_says_so_and_switches_only_when_asked(user, forked, visit):
    page = visit(user, f"/chat/{forked}")
    results = search(page, "zebra")
    expect(page.locator(".snippet")).to_have_text("<b>the zebras</b>")
    expect(results).to_contain_text("Another version")
    page.keyboard.press("Enter")
    expect(page.locator("article.found")).to_be_in_viewport()
    expect(page.locator("#other-version")).to_be_visible()
    expect(page.locator("#box")).to_be_hidden()
    page.click("#to-end")
    expect(page.get_by_text("message 199")).to_be_in_viewport()
    address = page.url
    page.go_back()
    expect(page.locator("article").last).to_contain_text("message 50")
    assert len(user.history(forked)) == 51

    page.goto(address)
    page.get_by_role("button", name="Back to the current one").click()
    expect(page.locator("article").last).to_contain_text("message 50")
    expect(page.locator("#box")).to_be_focused()

    page.goto(address)
    page.get_by_role("button", name="Continue from this one").click()
    expect(page.locator("#other-version")).to_be_hidden()
    page.fill("#box", "go on")
    page.press("#box", "Enter")
    until(lambda: [text_of(each) for each in user.history(forked)[199:201]] == ["message 199", "go on"], "the turn")


def test_what_is_close_in_meaning_comes_below_and_lands_on_its_piece(own_server, visit):
    user = own_server(RAWI_EMBEDDING_MODEL="selfhosted/small").start().administrator()
    essay = "\n\n".join([*filler(70), "The [beacon](https://example.org/long/address) is **red**.", *filler(71)])
    user.upload("assistant", [chatgpt_chat("one", ["?", essay]), chatgpt_chat("two", ["a lighthouse"])])
    page = visit(user.once_embedded())
    results = search(page, "lighthouse")
    expect(page.locator("#results strong, #results h2")).to_have_text(["two", "Close in meaning", "one"])
    results.last.click()
    until(lambda: "The beacon is red" in "".join(page.evaluate(MARKS_IN_VIEW)), "the piece to be marked")

    search(page, "nothinglikeit")
    expect(page.locator("#nothing-found")).to_be_visible()


def test_a_mark_in_wide_code_is_brought_into_view_and_an_edit_ends_the_search(user, agent, visit):
    user.upload(agent, [chatgpt_chat("code", ["zebra?", f"```\n{'x = 1; ' * 60}zebra\n```"])])
    chat = user.chats()[0]["id"]
    question, reply = (each["metadata"]["key"] for each in user.history(chat))
    page = visit(user, f"/chat/{chat}?m={reply}&q=zebra", **PHONE)
    marked(page, ["zebra"])
    assert 0 < page.evaluate("[...CSS.highlights.get('found')][0].getBoundingClientRect().left") < 350

    page.goto(f"/chat/{chat}?m={question}&q=zebra")
    marked(page, ["zebra"])
    page.get_by_role("button", name="Edit").click()
    page.fill(".editor textarea", "horse?")
    page.locator(".editor [type=submit]").click()
    expect(page.locator("#matches")).to_be_hidden()
    assert "?" not in page.url


def test_a_reply_that_runs_is_followed_on_coming_down_from_a_hit(user, agent, visit):
    user.upload(agent, [chatgpt_chat("long", [f"message {n}" for n in range(200)])])
    key = user.history(chat := user.chats()[0]["id"])[20]["metadata"]["key"]
    user.post(agent, chat, "go" + sim(words=3000, rate=20)).close()
    page = visit(user, f"/chat/{chat}?m={key}")
    synced = "performance.getEntriesByType('resource').some(each => each.name.includes('before=3'))"
    until(lambda: page.evaluate(synced), "the socket's arrival")
    page.click("#to-end")
    page.click("#stop")
    assert user.settled(chat)["metadata"]["status"] == "stopped"
