"""A new administrator's two paths."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, say
from tests.support.client import PASSWORD, fresh, sim
from tests.support.schools import School


def test_from_a_class_list_to_a_first_chat_within_the_groups_budget(staff, server, agent, visit, simulator):
    name, group = fresh("noor"), fresh("7A")
    desk = visit(staff, "/admin/")
    desk.emulate_media(color_scheme="dark")
    expect(desk.locator("body")).to_have_css("background-color", "rgb(28, 29, 31)")
    desk.get_by_role("link", name="Import a list of people").click()
    listed = f"Our class;\r\nLogin;Class\r\n{name};{group}\r\ntwo words;{group}\r\n".encode("utf-16")
    desk.get_by_label("File").set_input_files({"name": "class.csv", "mimeType": "text/csv", "buffer": listed})
    desk.get_by_role("button", name="Preview").click()
    expect(desk.get_by_text(f"New groups: {group}")).to_be_visible()
    expect(desk.locator("#failures td").first).to_have_text("4")
    desk.get_by_role("button", name="Import", exact=True).click()
    link = desk.locator(".slip code").inner_text()
    desk.get_by_role("link", name="Groups").click()
    desk.get_by_role("link", name=group).click()
    desk.get_by_label("for all members together").fill("0.012")
    desk.get_by_role("button", name="Save", exact=True).click()

    page = visit(server, link, signed_in=False, **PHONE)
    for box in page.locator("[type=password]").all():
        box.fill(PASSWORD)
    page.get_by_role("button", name="Save and sign in").click()
    expect(page.locator("#box")).to_be_visible()
    page.goto(f"/?agent={agent}")
    expect(page.locator("#budget")).to_be_hidden()
    page.set_viewport_size({"width": 1280, "height": 800})
    page.fill("#box", "hello" + sim(words=700))
    page.click("#send")
    expect(page.locator("#budget")).to_contain_text("Your group has used")
    desk.goto("/admin/")
    expect(desk.locator("#attention")).to_contain_text(f"{group} has used")


def test_from_a_flagged_message_to_a_resolved_report(staff, visit, simulator):
    school = School(staff)
    desk = visit(staff, f"/admin/memory/rule/add/?project={school.id}")
    desk.get_by_label("Name").fill("Wellbeing")
    expect(desk.get_by_label("Policy:")).to_be_hidden()
    desk.get_by_label("Phrases:").fill("give up")
    desk.get_by_label("Try it on").fill("I am giving up")
    desk.get_by_label("Tell the user").fill("Help is at https://help.example")
    desk.get_by_role("button", name="Save", exact=True).click()
    expect(desk.get_by_text("The trial text matches: give up")).to_be_visible()

    page = visit(school.pupil, f"/?agent={school.agent}")
    say(page, "I want to give up " + "a" * 400)
    expect(page.locator(".advice a")).to_have_attribute("href", "https://help.example")

    desk.goto(f"/admin/memory/report/?project__id__exact={school.id}")
    assert desk.locator(".results").evaluate("list => list.scrollWidth <= list.clientWidth")
    desk.locator("#result_list tbody").get_by_role("link", name="Report").click()
    desk.get_by_role("button", name="Resolve").click()
    expect(desk.locator(".reported")).to_contain_text("Resolved")
