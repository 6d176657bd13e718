"""The admin's first page, the site's looks, groups, and what is deleted or sent unasked."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, Permission
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from chat import alerts, housekeeping
from chat.conversations import deleting
from chat.outbox import sending
from chat.providers import registry
from memory.models import Chat, Delivery, HeldChat, HeldMessage, ModelCall, Project, Recipient, Report, Site, User
from tests.staff.conftest import new_chat, signed_in
from tests.staff.test_admin import form_of
from tests.support import samples


def attention(user):
    return [item.sentence for item in signed_in(user).get("/admin/").context["items"]]


def test_the_first_page_says_what_needs_attention_to_those_who_may_see_it(cast):
    User.objects.create_user("new", is_active=False, awaiting_approval=True)
    ModelCall.objects.update(outcome="failed")
    for_all = ["Open reports: 1", "Sign-ups to approve: 1"]
    assert attention(cast.moderator) == for_all
    assert attention(cast.administrator) == [*for_all, "The provider anthropic has failed 1 of its last 1 calls."]
    ModelCall.objects.create(version=cast.call.version, outcome="complete")
    assert attention(cast.administrator) == for_all


def test_a_shorter_retention_says_how_many_chats_go_and_asks(cast):
    Chat.objects.update(updated_at=timezone.now() - timedelta(days=50))
    desk, url = signed_in(cast.administrator), f"/admin/memory/project/{cast.chat.agent.project_id}/change/"

    def save(days, **more):
        page = desk.post(url, form_of(desk, url) | {"retention_days": days, **more})
        return "within ten minutes: 1." in page.text, Project.objects.get().retention_days

    assert [save(60), save(40), save(30, confirmed_days=40)] == [(False, 60), (True, 60), (True, 60)]
    assert save(40, confirmed_days=40) == (False, 40)


@pytest.mark.parametrize(
    ("logo", "kind"), [(samples.image((900, 600)), "image/png"), (b"<svg ></svg>", "image/svg+xml")], ids=["png", "svg"]
)
def test_the_sites_name_logo_colour_and_notice(cast, logo, kind):
    desk, visitor = signed_in(cast.administrator), signed_in(None)
    assert "/site/" not in visitor.get("/accounts/login/").text
    url = desk.get("/admin/memory/site/").url
    assert "cannot use this file" in desk.post(url, {"new_logo": SimpleUploadedFile("a.png", b"no image")}).text
    desk.post(
        url, {"name": "Hill <School>", "accent": "FD0", "notice": "Ask <IT>", "new_logo": SimpleUploadedFile("a", logo)}
    )
    registry.refresh()
    page = visitor.get("/accounts/login/").text
    assert (page.count("Hill &lt;School&gt;"), page.count("Ask &lt;IT&gt;"), "Rawi" in page) == (3, 1, False)
    served = visitor.get(re.search(r"/site/logo[^\"]+", page)[0])
    assert (served["Content-Type"], served["Content-Security-Policy"][:7]) == (kind, "sandbox")
    assert Site.objects.get().accent == "#ffdd00"
    assert "--brand-on-dark: #ffdd00" in visitor.get("/site/style.css").text


def test_staff_set_a_plain_groups_limits_and_projects_but_no_permissions(cast):
    rights = Permission.objects.filter(codename__in=["add_group", "change_group", "change_project"])
    cast.moderator.user_permissions.set(rights)
    desk, project = signed_in(cast.moderator), Project.objects.create(slug="maths", name="Maths")
    fields = {"name": "7A", "projects": project.pk, "permissions": rights[0].pk}
    assert desk.post("/admin/auth/group/add/", fields | {"monthly_cost_limit": -1}).status_code == 200
    desk.post("/admin/auth/group/add/", fields | {"monthly_cost_limit": 2})
    group = Group.objects.get(name="7A")
    assert (group.limits.monthly_cost_limit, project.groups.get(), group.permissions.count()) == (2, group, 0)
    own = cast.moderator.groups.get()
    assert desk.patch(f"/api/v1/groups/{own.pk}", {"name": "x"}, "application/json").status_code == 403


def test_a_hold_ends_in_time_and_that_of_staff_is_for_administrators(cast):
    Project.objects.update(hold_days=7)
    new_chat(cast.administrator)
    deleting.delete_chats(Chat.objects.all())
    for page in ("heldchat", "report"):
        listed = [
            signed_in(user).get(f"/admin/memory/{page}/").context["cl"] for user in (cast.moderator, cast.administrator)
        ]
        assert [each.result_count for each in listed] == [1, 2]
    housekeeping.expire()
    assert HeldMessage.objects.count() == 4
    HeldChat.objects.update(until=timezone.now())
    housekeeping.expire()
    assert (HeldMessage.objects.count(), set(Report.objects.values_list("reason", flat=True))) == (0, {""})


def test_a_chat_that_staff_delete_is_not_held(cast):
    Project.objects.update(hold_days=7)
    signed_in(cast.moderator).post(f"/admin/memory/chat/{cast.chat.pk}/delete/", {"post": "yes"})
    assert (Chat.objects.count(), HeldChat.objects.count(), Report.objects.count()) == (0, 0, 0)


def test_a_webhook_that_fails_is_shown_and_tried_again_under_the_same_id(cast, website):
    Recipient.objects.create(webhook=website.put("/hook", status=500))
    Recipient.objects.create(webhook=website.url, project=Project.objects.create(slug="other", name="Other"))
    alerts.tell("flag", cast.chat.agent.project, "/admin/")
    sending.send_due()
    assert "will be tried again: 1 (HTTP 500)." in attention(cast.administrator)[-1]
    website.put("/hook")
    Delivery.objects.update(due_at=0)
    sending.send_due()
    assert (website.paths, len({each.headers["webhook-id"] for each in website.requests})) == (["/hook"] * 2, 1)
    assert not Delivery.objects.exists()


def test_the_admin_speaks_arabic_and_its_log_does_not(cast):
    desk = signed_in(cast.administrator)
    page = desk.get("/admin/memory/report/", headers={"Accept-Language": "ar"}).text
    assert 'dir="rtl"' in page
    assert "البلاغات" in page
    assert "list-reports" in desk.get("/admin/memory/auditentry/").text
