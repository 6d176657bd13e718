from contextlib import contextmanager
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import program

PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
A_MICROPHONE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]

expect.set_options(timeout=20_000)

in_firefox_too = pytest.mark.parametrize("browser_name", ["chromium", "firefox"])


@contextmanager
def browsers():
    """Give a function that starts the system's own Chromium or Firefox, once each."""

    @cache
    def launch(name):
        if name == "firefox":  # through WebDriver BiDi, which needs no build of Playwright's
            return playwright.firefox.launch(channel="moz-firefox", executable_path=program("firefox-esr", "firefox"))
        path = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
        return playwright.chromium.launch(executable_path=path, args=QUIET + A_MICROPHONE)

    with sync_playwright() as playwright:
        yield launch


class Visitors:
    def __init__(self, browser):
        self.browser, self.contexts, self.errors = browser, [], []

    def open(self, user, path="/", signed_in=True, **options):
        """`user` is a Client or, for a visitor, a Server."""
        url = getattr(user, "server", user).url
        # Without a graphics card, the dot that pulses under a running reply would take a core.
        defaults = {"base_url": url, "viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"}
        if self.browser.browser_type.name == "chromium":  # whose worker would hide pages' requests from a test
            defaults["service_workers"] = "block"
        context = self.browser.new_context(**defaults | options)
        self.contexts.append(context)
        if signed_in:
            context.add_cookies(
                [{"name": "sessionid", "value": user.browser_session().cookies["sessionid"], "url": url}]
            )
        context.on("weberror", lambda event: self._note(str(event.error)))
        context.on("console", self._note_if_blocked)
        page = context.new_page()
        page.goto(path)
        return page

    def _note_if_blocked(self, line):
        if "Content Security Policy" in line.text:
            self.errors.append((line.page.url, line.text))

    def _note(self, error):
        is_lost_connection = "/ws/chat" in error  # which Firefox reports as if it were a script's error
        if not is_lost_connection:
            self.errors.append(error)

    def close(self):
        for context in self.contexts:
            context.close()


def type_and_send(page, text):
    page.fill("#box", text)
    page.press("#box", "Enter")


def say(page, text):
    """Send a message, and wait until its reply has ended and the page has caught up."""
    ended = page.locator("article.assistant:not([data-status=streaming])")
    before = ended.count()
    type_and_send(page, text)
    expect(ended).to_have_count(before + 1)
    idle(page)
    return ended.last


def idle(page):
    expect(page.locator("#stop")).to_be_hidden()
