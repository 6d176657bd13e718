"""What staff change stays changed, and Rawi says what really happened."""

import re
from importlib import import_module
from types import SimpleNamespace

import pytest
from allauth.account.models import EmailAddress
from django.apps import apps
from django.contrib.auth.models import Group
from django.core import mail
from django.db import connection

from chat.agents import editing
from chat.replies import stopping
from memory.models import Agent, AuditEntry, Message, Project, Report, Status, User
from tests.staff.conftest import signed_in
from tests.staff.test_admin import act, form_of
from tests.support.client import user_message


def opened(client, url):
    """The fields that the page would post."""
    marks = re.search(r'name="opened_with" value="(.*?)"', client.get(url).text)[1]
    return form_of(client, url) | {"opened_with": marks}


def edit_user(client, user, **changes):
    url = f"/admin/memory/user/{user.pk}/change/"
    return client.post(url, opened(client, url) | changes)


def reset_mails_to(address):
    mail.outbox = []
    signed_in(None).post("/accounts/password/reset/", {"email": address})
    return len(mail.outbox)


def send(user, agent):
    body = {"id": "c", "messages": [user_message("hello")]}
    return signed_in(user).post(f"/api/v1/agents/{agent}/chat", body, "application/json").json()["error"]


def test_a_form_that_was_opened_earlier_asks_before_it_undoes_a_suspension(cast):
    desk, url = signed_in(cast.administrator), f"/admin/memory/user/{cast.owner.pk}/change/"
    stale = opened(desk, url) | {"tier": "gold"}
    act(desk, "user", "suspend", cast.owner)
    for _ in range(2):  # saving again is no answer
        page = desk.post(url, stale).text
        assert "Active is now: off" in page
        hidden, overwrite = re.findall(r'name="opened_with" value="(.*?)"', page)
        stale["opened_with"] = hidden
    assert User.objects.filter(pk=cast.owner.pk, is_active=False, tier="standard").exists()
    assert desk.post(url, stale | {"opened_with": [hidden, overwrite]}).status_code == 302
    assert User.objects.filter(pk=cast.owner.pk, is_active=True, tier="gold").exists()


def test_a_form_that_was_opened_earlier_does_not_undo_a_restored_prompt(cast):
    agent, desk = Agent.objects.get(slug="anthropic"), signed_in(cast.administrator)
    first_prompt, url = agent.system_prompt, f"/admin/memory/agent/{agent.pk}/change/"
    agent.system_prompt = "A bad prompt."
    editing.save(agent)
    stale = opened(desk, url)
    assert desk.post(url, stale).status_code == 302
    editing.restore(agent.versions.get(number=1))
    assert "System prompt is now" in desk.post(url, stale).text
    assert Agent.objects.get(pk=agent.pk).system_prompt == first_prompt


def test_a_replaced_address_gets_no_reset(cast):
    User.objects.filter(pk=cast.owner.pk).update(email="old@example.org")
    EmailAddress.objects.create(user=cast.owner, email="old@example.org", primary=True)
    assert reset_mails_to("old@example.org") == 1
    edit_user(signed_in(cast.administrator), cast.owner, email="new@example.org")
    assert not EmailAddress.objects.exists()
    EmailAddress.objects.create(user=cast.owner, email="older@example.org")
    assert [reset_mails_to(f"{name}@example.org") for name in ("old", "older", "new")] == [0, 0, 1]


def test_the_migration_removes_only_addresses_that_were_replaced(cast):
    User.objects.update(email="Own@example.org")
    for user, address, primary in [
        (cast.owner, "old", True),
        (cast.stranger, "own", True),
        (cast.stranger, "spare", False),
    ]:
        EmailAddress.objects.create(user=user, email=f"{address}@example.org", primary=primary)
    migration = import_module("memory.migrations.0004_replaced_addresses")
    migration.forget_replaced_addresses(apps, SimpleNamespace(connection=connection))
    assert sorted(EmailAddress.objects.values_list("email", flat=True)) == ["own@example.org", "spare@example.org"]


@pytest.mark.parametrize("by_form", [False, True])
def test_reinstating_revives_no_session_or_token(cast, by_form):
    desk, old = signed_in(cast.administrator), signed_in(cast.owner)
    act(desk, "user", "suspend", cast.owner)
    assert old.get("/api/v1/me").json()["error"]["code"] == "suspended"
    edit_user(desk, cast.owner, is_active=True) if by_form else act(desk, "user", "activate", cast.owner)
    assert (old.get("/api/v1/me").status_code, old.get("/settings").status_code) == (401, 302)
    new = signed_in(User.objects.get(pk=cast.owner.pk))
    act(desk, "user", "activate", cast.owner)  # which changes nothing now
    assert (new.get("/api/v1/me").status_code, new.get("/settings").status_code) == (200, 200)


def test_a_name_is_taken_in_any_letter_case(cast):
    desk = signed_in(cast.administrator)
    assert "already exists" in edit_user(desk, cast.owner, username="STRANGER").text
    assert edit_user(desk, cast.owner, username="Owner").status_code == 302


def test_a_password_may_not_be_the_username(cast):
    same = {"username": "noor-of-amman", "password": "Noor-of-Amman", "password1": "Noor-of-Amman"}
    assert "be your username" in signed_in(cast.administrator).post("/api/v1/users", same, "application/json").text
    assert "be your username" in signed_in(None).post("/accounts/signup/", same).text


def test_signing_in_does_not_lead_into_the_chat_of_whoever_came_before(cast):
    for user, lands_on in [(cast.stranger, "/"), (cast.owner, "/chat/c")]:
        user.set_password("a long password")
        user.save()
        given = {"login": user.username, "password": "a long password", "next": "/chat/c"}
        assert signed_in(None).post("/accounts/login/", given).url == lands_on


def test_showing_a_reply_again_leaves_its_open_report_open(cast):
    Message.objects.update(hidden=True)
    act(signed_in(cast.moderator), "report", "unhide", cast.report)
    assert not Report.objects.get().resolved


@pytest.mark.parametrize(
    ("model", "action"), [("chat", "unlock"), ("chat", "stop"), ("report", "unhide"), ("user", "activate")]
)
def test_an_action_that_changed_nothing_says_so_and_is_not_recorded(cast, model, action):
    desk = signed_in(cast.moderator)
    act(desk, model, action, {"chat": cast.chat, "report": cast.report, "user": cast.owner}[model])
    assert not AuditEntry.objects.exists()
    page = desk.get("/admin/").text
    assert "Nothing changed" in page
    assert "Done for" not in page


def test_each_way_to_see_a_user_is_audited(cast):
    desk, user_id = signed_in(cast.administrator), cast.owner.pk
    for body in ({}, {"is_active": True}):
        desk.patch(f"/api/v1/users/{user_id}", body, "application/json")
    for page in ("history", "delete"):
        desk.get(f"/admin/memory/user/{user_id}/{page}/")
    assert list(AuditEntry.objects.values_list("action", "subject")) == [("view", user_id)] * 4


def test_refusals_name_their_cause(cast):
    User.objects.filter(pk=cast.stranger.pk).update(daily_token_limit=0)
    assert "limit of 0" in send(cast.stranger, "anthropic")["message"]

    project = Project.objects.create(slug="class", name="Class")
    project.groups.add(Group.objects.create(name="Pupils"))
    Agent.objects.filter(slug="anthropic").update(project=project)
    assert "no longer in a group" in send(cast.owner, "anthropic")["message"]
    assert "no longer in a group" in signed_in(cast.owner).get("/chat/c").text
    assert send(cast.stranger, "anthropic") == send(cast.stranger, "nonesuch")

    desk = signed_in(cast.administrator)
    one = desk.get(f"/admin/memory/project/{project.pk}/delete/").text
    several = desk.post("/admin/memory/project/", {"action": "delete_selected", "_selected_action": project.pk}).text
    for page in (one, several):
        assert "it still has agents" in page
        assert "protected related" not in page

    assert "used already" in signed_in(None).get("/accounts/password/reset/key/1-set-password/").text


def test_stop_ends_a_reply_that_has_reached_an_approval_since_it_was_read(cast):
    Message.objects.filter(pk=cast.reply.pk).update(status=Status.AWAITING_APPROVAL)
    stopping.stop_if_running(cast.reply)
    assert Message.objects.get(pk=cast.reply.pk).status == Status.STOPPED
