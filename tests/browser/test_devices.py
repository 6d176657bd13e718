"""Voices, the microphone, and installing on a phone."""

import io

import requests
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.client import sim

# A browser with no sound card has no voices, so these stand in for the system's.
VOICES = """
    window.spoken = [];
    window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text } };
    const voices = [['remote', 'en-US', false], ['english', 'en-GB', true], ['arabic', 'ar-SA', true]];
    Object.defineProperty(window, 'speechSynthesis', { value: {
        getVoices: () => voices.map(([name, lang, localService]) => ({ name, lang, localService, default: !localService })),
        speak: utterance => spoken.push(utterance),
        cancel: () => (spoken.length = 0),
    } });
"""


def test_a_reply_is_read_aloud_by_a_voice_of_each_paragraphs_language(user, agent, visit):
    long = "A **long** sentence goes on. " * 20
    user.say(agent, "c", "Say" + sim(text=f"{long}\n\n```\nsilent()\n```\n\n- مرحبًا بك\n- Привет", think="Unheard."))
    page = visit(user, "/healthz")
    page.add_init_script(VOICES)
    page.goto("/chat/c")
    button = page.get_by_role("button", name="Read aloud")
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#toast")).to_contain_text("no voice")
    *english, arabic = page.evaluate("spoken.map(each => [each.voice.name, each.text])")
    assert ({voice for voice, _text in english}, arabic) == ({"english"}, ["arabic", "مرحبًا بك"])
    assert ("".join(text for _voice, text in english), len(english)) == (long.replace("*", "").strip(), 3)
    page.evaluate("spoken.at(-1).onend({})")
    expect(button).not_to_have_attribute("aria-pressed", "true")
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")
    button.click()
    page.wait_for_function("() => spoken.length === 0")


def test_dictation_is_cancelled_or_fails_and_is_sent_again(full_staff, simulator, visit):
    desk = full_staff.browser_session()
    form = desk.open("/admin/memory/features/").url.removeprefix(desk.url)
    desk.submit(form, titles="on", dictation_model="openai/whisper-1")
    page = visit(full_staff.new_user(), permissions=["microphone"])
    microphone = page.get_by_role("button", name="Dictate")
    page.fill("#box", "Typed.")
    microphone.click()
    expect(page.locator("#dictation")).to_contain_text("Listening")
    page.keyboard.press("Escape")
    expect(microphone).to_have_attribute("aria-pressed", "false")

    simulator.control("rules", transcription=500)
    microphone.click()
    expect(microphone).to_have_attribute("aria-pressed", "true")
    page.wait_for_timeout(700)
    page.click("#send")
    expect(page.locator("#dictation")).to_contain_text("send this recording again")
    simulator.control("rules")
    microphone.click()
    expect(page.locator("#box")).to_have_value("Typed. Spoken words.")
    first, second = simulator.calls()
    assert first["bytes"] == second["bytes"] > 0
    desk.submit(form, titles="on")


def test_it_can_be_installed_and_says_when_it_is_offline(own_server, visit):
    server = own_server().start()
    page = visit(server.administrator(), service_workers="allow", **PHONE)
    page.context.add_cookies([{"name": "django_language", "value": "ar", "url": server.url}])
    manifest = requests.get(server.url + page.get_attribute("link[rel=manifest]", "href")).json()
    sizes = [Image.open(io.BytesIO(requests.get(server.url + icon["src"]).content)).size for icon in manifest["icons"]]
    assert (manifest["display"], sizes) == ("standalone", [(192, 192), (512, 512)])
    assert page.context.new_cdp_session(page).send("Page.getAppManifest")["errors"] == []
    page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    page.goto("/settings")
    assert page.evaluate("caches.keys()") == []
    with page.expect_download():
        page.click("a[href='/settings/export']")
    server.kill()
    page.goto("/settings")
    expect(page.locator("h1")).to_have_text("تعذّر الوصول إلى راوي")
    server.start()
    page.get_by_role("link").click()
    expect(page.locator("#instructions")).to_be_visible()
