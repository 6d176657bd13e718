import re

from playwright.sync_api import expect

from tests.support.browser import say
from tests.support.client import fresh, sim


def test_a_report_from_the_user_to_the_audit_log(user, staff, agent, server, visit, simulator):
    rude, reason, moderator = fresh("rude"), fresh("reason"), server.make_moderator(staff.new_user())
    simulator.control("answers", **{"insult me": rude})
    page = visit(user, f"/?agent={agent}")
    say(page, "hello" + sim(think="Hm."))
    say(page, "insult me").get_by_role("button", name="Report this reply").click()
    page.fill("#reason", reason)
    page.get_by_role("button", name="Send report").click()
    expect(page.locator("#toast")).to_contain_text("Thank you")

    desk = visit(moderator, "/admin/")
    desk.get_by_role("link", name="Open reports").click()
    desk.locator("tr", has_text=reason).get_by_role("link").click()
    desk.locator("article", has_text=rude).get_by_role("button", name="Hide").click()
    expect(page.get_by_text("A moderator has hidden this message.")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text(rude)
    assert rude not in page.content()
    desk.get_by_role("button", name="Suspend the user").click()
    expect(page).to_have_url(re.compile("/accounts/login/"))

    desk.goto(f"/admin/memory/auditentry/?q={moderator.username}")
    assert {"list-reports", "read", "hide", "suspend"} <= set(desk.locator("td.field-action").all_inner_texts())
    assert rude not in str(server.sql("SELECT * FROM ai_audit_log"))
