import psutil
from playwright.sync_api import expect

from tests.support.browser import idle, say, type_and_send
from tests.support.client import PASSWORD, sim
from tests.support.processes import free_port, until


def test_from_a_fresh_start_to_a_chosen_models_answer_with_no_terminal(own_server, simulator, visit):
    server = own_server(hosted=False, HF_ENDPOINT=f"http://127.0.0.1:{free_port()}").start()
    link = until(lambda: server.log.partition("administrator: ")[2].split(), "the link")[0]
    page = visit(server, link, signed_in=False)
    page.fill("[name=username]", "first")
    page.fill("[name=password1]", PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="go on with the built-in model").click()
    page.locator("#local-model").get_by_role("link", name="Add a provider").click()

    page.get_by_label("Another compatible server").check()
    page.get_by_label("Address").fill(f"{simulator.url}/v1")
    for key, outcome in (("wrong", "refused this key"), ("sesame", "It works")):
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Test").click()
        expect(page.locator(".testing output")).to_contain_text(outcome)
    page.get_by_role("button", name="Save").click()
    page.get_by_label("Offer anthropic/claude-routed").check()
    page.get_by_role("button", name="Save and chat").click()

    expect(page.locator("#local-model")).to_have_count(0)
    expect(say(page, "hello").locator(".by")).to_have_text("simulated")
    assert simulator.calls()[-1]["key"] == "sesame"
    until(
        lambda: not [each for each in psutil.Process(server.process.pid).children() if each.status() != "zombie"],
        "the child's end",
    )

    page.get_by_role("button", name="Regenerate with…").click()
    page.get_by_role("button", name="Claude, routed").filter(has_text="About $0.0096").click()
    expect(page.locator(".by")).to_have_text("Claude, routed")
    expect(page.locator(".branches")).to_contain_text("2/2")
    idle(page)
    page.click("#model")
    page.get_by_role("button", name="High").click()
    expect(page.locator("#model bdi")).to_have_text("Claude, routed · High")

    page.goto("/")
    expect(page.locator("#model bdi")).to_have_text("Claude, routed · High")
    page.click("#model")
    page.get_by_role("button", name="Low").click()
    say(page, "again")
    assert [simulator.calls()[-1]["body"][name] for name in ("model", "reasoning_effort")] == [
        "anthropic/claude-routed",
        "low",
    ]
    assert server.new_errors() == []


def test_a_reply_says_what_it_waits_for_also_after_a_reload(user, agent, simulator, visit):
    page = visit(user, f"/?agent={agent}")
    expect(page.locator("#model")).to_be_hidden()
    type_and_send(page, "go" + sim(fault="429"))
    expect(page.locator("#waiting")).to_contain_text("limiting requests")
    page.reload()
    expect(page.locator("#waiting")).to_contain_text("limiting requests")
    simulator.control("rules", limit_is_lifted=True)
    expect(page.locator("article.assistant")).to_have_attribute("data-status", "complete")
    expect(page.locator("#waiting")).to_be_hidden()
