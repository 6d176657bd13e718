"""Rendering, scrolling, weight and access for everyone."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import PHONE, idle, in_firefox_too, say, type_and_send
from tests.support.client import NOTE_TOOLS, calls, noting, sim
from tests.support.samples import chatgpt_chat

RICH = r"""## Heading

**$1.50** or $4, and \(x^2\).

\[x^2\]

Django هو إطار عمل رائع.

- عنصر

```python
def f(): return "a line of code that is far too long to fit on the screen of a phone"  # 1
```

| a | b |
|---|---|
| 1 | [link](https://example.org) |

![picture](https://images.example/a.png) <img src=x onerror="document.title='ran'">
"""
FROM_END = "scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight"
WCAG = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"],
    "preload": False,  # it would add style sheets that the Content-Security-Policy blocks
    "resultTypes": ["violations"],  # describing every element that passes takes most of axe's time
}
COLOURS_ONLY = WCAG | {"runOnly": ["color-contrast", "link-in-text-block"]}  # the rules that a theme can break


@in_firefox_too
def test_maths_prices_direction_and_nothing_that_runs_or_loads(user, agent, visit):
    page, fetched = visit(user, f"/?agent={agent}"), []
    page.on("request", lambda request: fetched.append(request.url))
    reply = say(page, "show" + sim(text=RICH, rate=100))
    expect(reply.locator("math")).to_have_count(2)
    expect(reply.locator("strong")).to_have_text("$1.50")
    for selector, flow in [("p:has-text('Django')", "rtl"), ("li", "rtl"), ("pre", "ltr")]:
        expect(reply.locator(selector)).to_have_css("direction", flow)
    assert reply.locator("img").count() == 0
    assert all(url.startswith(user.server.url) for url in fetched)


def test_a_selection_survives_and_a_screen_reader_hears_the_answer_once(user, agent, visit):
    page = visit(user, f"/?agent={agent}")
    page.evaluate("""() => {
        const status = document.querySelector('#status');
        window.heard = [];
        new MutationObserver(() => heard.push(status.textContent)).observe(status, { childList: true });
    }""")
    type_and_send(page, "go" + sim(words=130, rate=40))
    expect(page.locator(".prose")).to_have_text(re.compile(".{20}"))
    chosen = page.evaluate("""() => {
        const text = document.querySelector('.prose p').firstChild;
        getSelection().setBaseAndExtent(text, 2, text, 15);
        return getSelection().toString();
    }""")
    idle(page)
    assert page.evaluate("getSelection().toString()") == chosen
    assert len(chosen) == 13
    assert page.evaluate("heard.filter(Boolean)") == ["Replying…", page.inner_text(".prose")]
    assert page.locator("#scroller [aria-live], #scroller [role=log]").count() == 0


@in_firefox_too
def test_the_view_follows_until_the_reader_scrolls_up(user, agent, visit):
    page = visit(user, f"/?agent={agent}")
    type_and_send(page, "go" + sim(think="thought\n\n" * 30, words=9000, rate=250))
    paragraphs = page.locator(".parts > .prose p")
    expect(paragraphs.nth(9)).to_be_attached()
    for _ in range(2):  # unfolding and folding the reasoning moves the layout, and is no scrolling
        page.evaluate("document.querySelector('article details').toggleAttribute('open')")
        expect(paragraphs.nth(paragraphs.count() + 2)).to_be_attached()
        assert page.evaluate(FROM_END) < 5
    for key in ["Shift+Enter", "a"] * 3:  # nor is a box that grows
        page.keyboard.press(key)
    expect(paragraphs.nth(paragraphs.count() + 2)).to_be_attached()
    assert page.evaluate(FROM_END) < 5
    page.mouse.move(700, 300)
    page.mouse.wheel(0, -400)
    expect(page.locator("#to-end")).to_be_visible()
    expect(paragraphs.nth(paragraphs.count() + 3)).to_be_attached()
    top = page.evaluate("scroller.scrollTop")
    expect(paragraphs.nth(paragraphs.count() + 2)).to_be_attached()
    assert page.evaluate("scroller.scrollTop") == top
    page.click("#to-end")
    expect(paragraphs.nth(paragraphs.count() + 2)).to_be_attached()
    assert page.evaluate(FROM_END) < 5
    page.keyboard.press("Escape")
    expect(page.locator(".ended")).to_be_attached()


def test_a_long_history_loads_on_scroll_and_streaming_touches_only_the_reply(user, agent, visit):
    long = chatgpt_chat("long", [f"message {n}\n\n```python\nx = {n}\n```" for n in range(1000)], 1.75e9)
    user.upload(agent, [long, *(chatgpt_chat(f"old {n}", ["a"]) for n in range(100))])
    page = visit(user, f"/chat/{user.chats()[0]['id']}")
    expect(page.locator("article")).to_have_count(30)
    page.evaluate("scroller.scrollTop = 0; chats.scrollTop = 1e5")
    expect(page.locator("article")).to_have_count(60)
    expect(page.locator("article").nth(30)).to_be_in_viewport()
    expect(page.locator("#chats li").nth(79)).to_be_attached()
    page.evaluate("""() => {
        window.touched = 0;
        const watcher = new MutationObserver(changes => { touched += changes.length; });
        for (const old of document.querySelectorAll('article')) watcher.observe(old, { subtree: true, childList: true, characterData: true });
    }""")
    say(page, "one more" + sim(rate=100))
    assert page.evaluate("touched") == 0


def test_a_cold_chat_page_is_light(user, agent, visit):
    for _ in range(3):
        user.say(agent, "c", "show" + sim(text=RICH))
    page, finished = visit(user, "/healthz"), []
    page.on("requestfinished", lambda request: finished.append(request))
    page.goto("/chat/c", wait_until="networkidle")
    finished = [request for request in finished if request.resource_type != "font"]  # for formulas, and not waited for
    weight = sum(request.sizes()["responseBodySize"] + request.sizes()["responseHeadersSize"] for request in finished)
    print(f"{len(finished) + 1} requests with the socket, {weight:,} bytes")
    assert len(finished) + 1 <= 20
    assert weight <= 60_000
    assert all(r.url.startswith(user.server.url) for r in finished)


def test_everything_in_a_chat_works_by_keyboard(user, agent, visit):
    user.say(agent, "c", "hello")
    page, reached = visit(user, "/chat/c"), set()
    for _ in range(30):
        page.keyboard.press("Shift+Tab")
        reached.add(page.evaluate("document.activeElement.dataset.do"))
    assert {"search", "chat-menu", "memory", "copy", "edit", "regenerate", "report", "attach"} <= reached
    page.keyboard.press("Control+Slash")
    expect(page.locator("#shortcuts")).to_be_visible()


def faults(page, options=WCAG):
    found = Axe().run(page, options=options).response["violations"]
    return [f"{page.url}: {fault['id']} at {node['target']}" for fault in found for node in fault["nodes"][:3]]


@pytest.mark.parametrize(
    "looks",
    [{}, PHONE | {"locale": "ar"}, PHONE | {"color_scheme": "dark"}],
    ids=["light", "phone-arabic", "phone-dark"],
)
def test_no_page_breaks_wcag_overflows_or_has_small_targets(user, staff, server, visit, looks):
    agent = staff.new_agent(
        memory_mode="user",
        model_choice=True,
        tools=["calculator", "tally", "web_search", *NOTE_TOOLS],
        confirm_tools=["tally"],
        memory_window=4,
    )
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=10**6, monthly_cost_limit=5)
    for steer in (
        sim(text=f"{RICH}\n\n```svg\n<svg/>\n```", think="Hm."),
        sim(search={"query": "x" * 80, "urls": [f"https://a.example/{'x' * 200}"]}),
        noting("y" * 80, "xxx"),
        calls("search_memory", query="x" * 80),
        calls("calculator", expression="1"),
        sim(fault="error"),
        calls("tally", path="x"),
    ):
        user.say(agent, "c", "x" * 80 + steer)
    folder = user.do("POST", "/folders", name="y" * 100)["id"]
    user.add_document("z" * 200, b"Text.", folder=folder)
    user.do("PATCH", "/chats/c", folder=folder, effort="high")
    user.do("POST", "/keys", name="k" * 100)
    user.do("POST", "/prompts", name="p" * 60, text="t" * 500)
    shared = user.do("POST", "/chats/c/share", attachments=True)["url"]
    found = []

    def inspect(page):
        found.extend(faults(page, COLOURS_ONLY if "color_scheme" in looks else WCAG))
        assert page.get_attribute("html", "dir") == ("rtl" if "locale" in looks else "ltr")
        assert page.evaluate(
            "[...document.querySelectorAll('html, #scroller, .sheet, dialog')].every(e => e.scrollWidth <= e.clientWidth)"
        )
        if "is_mobile" in looks:
            small = """[...document.querySelectorAll('a, button, input, select, textarea, summary')].filter(e => {
                const { width, height } = (e.closest('label, li:has(> .select)') ?? e).getBoundingClientRect();
                const isInASentence = e.closest('.prose :is(p, td), p.hint');
                return e.checkVisibility({ visibilityProperty: true }) && !isInASentence && Math.min(width, height) < 43.9;
            }).map(e => e.outerHTML.slice(0, 90))"""
            found.extend(page.evaluate(small))

    page = visit(server, "/healthz", signed_in=False, **looks)
    for path in ("/accounts/login/", "/accounts/signup/", "/accounts/inactive/", "/accounts/password/reset/"):
        page.goto(path)
        inspect(page)
    page = visit(user, "/healthz", **looks)
    for path in (
        "/",
        "/settings",
        "/settings/keys",
        "/settings/prompts",
        "/settings/shares",
        shared,
        "/usage",
        "/chat/c/usage",
        "/notes",
        f"/folders/{folder}",
        "/?temporary=1",
        "/chat/unknown",
        "/accounts/password/change/",
        "/accounts/logout/",
        f"/chat/c?q=xxx&m={user.history('c')[0]['metadata']['key']}",
    ):
        page.goto(path)
        inspect(page)
    page.set_input_files("#picker", {"name": f"{'long ' * 30}.txt", "mimeType": "", "buffer": b"a"})
    for opener, opened in [
        ("#open-memory", "#summary"),
        ("#agent", "#agent-menu"),
        ("#model", "#model-menu"),
        ("[data-do=remember] >> nth=0", "#to-remember"),
        ("[data-do=report] >> nth=0", "#reason"),
        (".preview-code", "#preview iframe"),
    ]:
        page.click(opener)
        expect(page.locator(opened)).to_be_visible()
        inspect(page)
        page.keyboard.press("Escape")
    page.fill("#box", "/")
    expect(page.locator("#prompt-menu")).to_be_visible()
    inspect(page)
    if "is_mobile" in looks:
        expect(page.locator("#sidebar")).to_be_hidden()
        page.click("#open-sidebar")
        expect(page.locator("#sidebar")).to_be_in_viewport(ratio=1)
        inspect(page)
    for action, opened in (("share", "#share [type=submit]"), ("select", "#selection")):
        page.click("[data-do=chat-menu]")
        page.click(f"[data-do={action}]")
        expect(page.locator(opened)).to_be_visible()
        inspect(page)
        page.keyboard.press("Escape")
    assert not found, found


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_no_staff_page_breaks_wcag(user, staff, agent, server, visit, theme):
    user.say(agent, "c", "show" + sim(text=RICH))
    ((chat,),) = server.sql(f"SELECT id FROM ai_chats WHERE user_id = {user.id}")
    page = visit(staff, color_scheme=theme)
    found = []
    lists = [f"memory/{name}/" for name in ("chat", "report", "user", "agent", "auditentry", "modelcall", "apikey")]
    forms = [f"memory/{name}/1/change/" for name in ("agent", "user", "project")]
    forms += ["memory/rule/add/", "auth/group/add/"]
    if theme == "dark":  # only the colours differ, and one of Django's lists or forms has those of all
        lists, forms = lists[:2], forms[:1]
    for path in (
        "",
        "dashboard/",
        *lists,
        *forms,
        f"memory/chat/{chat}/change/",
        f"memory/chat/notes/{user.id}/",
        "memory/agent/1/versions/",
        "memory/agent/1/documents/",
        "memory/storedprovider/add/",
        "memory/knownmodel/of/selfhosted/",
        "memory/embedding/",
        "memory/features/",
        "memory/user/import/",
        "../api/docs",
    ):
        page.goto(f"/admin/{path}", wait_until="networkidle" if "api" in path else "load")
        found += faults(page, WCAG if theme == "light" else COLOURS_ONLY)
    expect(page.get_by_text("/api/v1/memory/search")).to_be_visible()
    assert not found, found
