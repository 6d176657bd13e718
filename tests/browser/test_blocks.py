"""Previews and downloads. All that a preview tries to reach is a server that this test has started on loopback."""

import csv
import socket

import pytest
from playwright.sync_api import expect

from memory.web import label_of
from tests.support.browser import in_firefox_too
from tests.support.client import sim
from tests.support.processes import until


def previewed(user, agent, visit, language, code):
    user.say(agent, "c", "Show" + sim(text=f"```{language}\n{code}\n```"))
    page = visit(user, "/chat/c")
    page.get_by_role("button", name="Preview").click()
    return page, page.frame_locator("#preview iframe").frame_locator("iframe")


@in_firefox_too
def test_a_preview_runs_with_no_origin_network_or_navigation(user, agent, visit, website, browser_name):
    url = website.url
    code = f"""<img src="{url}/image"><link rel="stylesheet" href="{url}/style"><script src="{url}/script"></script>
    <iframe src="{url}/frame"></iframe><form action="{url}/form"></form><p id="tried"></p>
    <button onclick="location = '{url}/leaving'">Leave</button>
    <script>
      const tries = [() => document.cookie, () => top.document, () => parent.document, () => top.location = '{url}/top',
        () => parent.location = '{url}/parent', () => open('{url}/window').x, () => fetch('{url}/fetch'), () => fetch('/sidebar')];
      localStorage.setItem('best', 3);
      Promise.allSettled(tries.map(async each => each())).then(results => {{
        tried.textContent = [origin, localStorage.getItem('best'), results.filter(each => each.status == 'fulfilled').length];
        document.forms[0].requestSubmit();
      }});
    </script>"""
    page, frame = previewed(user, agent, visit, "html", code)
    expect(frame.locator("#tried")).to_have_text("null,3,0")
    frame.get_by_role("button").click()
    page.wait_for_timeout(500)
    assert (website.requests, page.url.endswith("/chat/c")) == ([], True)
    page.locator("#preview .row button").click()
    visit.__self__.errors.clear()  # of all that the policy has blocked
    expect(page.locator("iframe")).to_have_count(0)


@in_firefox_too
def test_not_even_a_frame_within_a_preview_can_use_webrtc(user, agent, visit, browser_name):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(1)
        calling = f"""const call = new RTCPeerConnection({{iceServers: [{{urls: 'stun:127.0.0.1:{listener.getsockname()[1]}'}}]}});
            call.createDataChannel('x'); call.setLocalDescription()"""
        code = f"""<iframe id="own" srcdoc="<script>{calling}</script>"></iframe><p id="tried"></p>
        <script>
          const inner = `<script>{calling}<\\/script>`, name = 'src' + 'doc';
          own[name] = inner;
          own.insertAdjacentHTML('afterend', `<iframe ${{name}}="${{inner}}"></iframe>`);
          document.write('<iframe src');
          document.write(`doc="${{inner}}"></iframe>`);
          try {{ {calling} }} catch {{ tried.textContent = 'Refused' }}
        </script>"""
        _page, frame = previewed(user, agent, visit, "html", code)
        expect(frame.locator("#tried")).to_have_text("Refused")
        with pytest.raises(TimeoutError):
            listener.recv(1)


@pytest.mark.parametrize(
    ("language", "code", "shown"),
    [
        ("svg", '<svg viewBox="0 0 90 20"><text y="15">A drawing</text></svg>', "svg >> text=A drawing"),
        ("mermaid", 'graph LR\n  A["خلية </script>"] --> B[Honey]', "svg >> text=Honey"),
        ("mermaid", "graph LR\n  A -->", "text=This diagram cannot be drawn."),
    ],
)
def test_a_drawing_and_a_diagram(user, agent, visit, language, code, shown):
    _page, frame = previewed(user, agent, visit, language, code)
    expect(frame.locator(shown)).to_be_visible()


def test_a_preview_takes_keys_shows_alerts_and_follows_its_own_links(user, agent, visit):
    code = """<style>#tab:not(:target) { display: none }</style><a href="#tab">Open</a><p id="tab">A tab</p>
    <script>onkeyup = ({ code }) => code == 'Space' && alert('Jumped')</script>"""
    page, frame = previewed(user, agent, visit, "html", code)
    expect(frame.get_by_role("link")).to_be_visible()
    until(lambda: frame.locator("body").evaluate("() => document.hasFocus()"), "the focus")
    page.keyboard.press("Space")
    frame.get_by_role("dialog").filter(has_text="Jumped").click()
    frame.get_by_role("link").click()
    expect(frame.locator("#tab")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#preview")).to_be_hidden()


def test_code_and_a_table_are_downloaded_and_no_cell_becomes_a_formula(user, staff, visit):
    agent, url = staff.new_agent(tools=["web_search"]), "https://a.example/"
    table = f'| الاسم | Sum |\n|---|---|\n| a, "b" | =1+1 |\n| -5 °C | @x |\n| $x^2$ | 50 [{label_of(url)}] |'
    user.say(
        agent,
        "c",
        "Show" + sim(text=f"\n\n```python\nif a < b:\n    pass\n```\n\n{table}", search={"query": "q", "urls": [url]}),
    )
    page = visit(user, "/chat/c")
    expect(page.get_by_role("button", name="Preview")).to_have_count(0)

    def downloaded(button):
        with page.expect_download() as download:
            page.get_by_role("button", name=button, exact=True).click()
        return download.value.suggested_filename, download.value.path().read_bytes().decode()

    assert downloaded("Download") == ("code.py", "if a < b:\n    pass\n")
    name, text = downloaded("Download as CSV")
    assert (name, text[0]) == ("table.csv", "\ufeff")
    assert list(csv.reader(text[1:].splitlines())) == [
        ["الاسم", "Sum"],
        ['a, "b"', "'=1+1"],
        ["-5 °C", "'@x"],
        ["x^2", "50"],
    ]
