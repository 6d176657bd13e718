import csv
import io
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, Permission
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from chat import audit
from chat.agents import editing, ready_made
from chat.providers.chat_completions import ChatCompletions
from chat.usage import budgets, lifetimes
from memory import index
from memory.models import Agent, AuditEntry, Chat, ModelCall, Project, User, Window
from tests.staff.conftest import new_chat, signed_in


def act(client, model, action, *targets):
    return client.post(
        f"/admin/memory/{model}/", {"action": action, "_selected_action": [t.pk for t in targets], "post": "yes"}
    )


def form_of(client, url):
    form = client.get(url).context["adminform"].form
    return {field.name: field.value() for field in form if field.value() not in (None, False)}


@pytest.mark.parametrize("model", ["chat", "report", "user", "agent", "project", "auditentry", "modelcall"])
def test_each_list_takes_a_fixed_number_of_queries(cast, model):
    client, counts = signed_in(cast.administrator), []
    client.get("/admin/")  # the first visit records the device
    for turn in range(2):
        for n in range(1 + 9 * turn):
            person = User.objects.create_user(name := f"p{turn}{n}")
            audit.record(person, "read", new_chat(person).chat, person.pk)
            editing.save(
                Agent(slug=name, name=name, provider="openai", project=Project.objects.create(slug=name, name=name))
            )
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/admin/memory/{model}/").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_reading_is_a_permission_of_its_own_and_is_audited(cast):
    index.add_messages(cast.owner, [(cast.reply.pk, [{"type": "text", "text": "zebras"}])])
    client, transcript = signed_in(cast.moderator), f"/admin/memory/chat/{cast.chat.pk}/change/"
    assert b"SECRET WORDS" in client.get(transcript).content
    assert [
        len(client.get(f"/admin/memory/chat/?q={q}").context["cl"].result_list) for q in ("zebra", "owner", "lion")
    ] == [1, 1, 0]
    assert list(AuditEntry.objects.values_list("action", flat=True).order_by("id")) == ["read", *["search-chats"] * 3]
    for model in ("chat", "report"):
        client.post(f"/admin/memory/{model}/")
        assert AuditEntry.objects.latest("id").action == f"list-{model}s"
    Group.objects.get().permissions.remove(Permission.objects.get(codename="read_transcript"))
    assert client.get(transcript).status_code == 403
    assert not client.get("/admin/memory/chat/?q=zebra").context["cl"].result_list
    assert not any(b"SECRET" in client.get(f"/admin/memory/{model}/").content for model in ("chat", "report"))
    assert client.get("/admin/memory/chat/?title__startswith=S").status_code == 400


def test_a_moderator_raises_no_rights_and_does_not_touch_an_administrator(cast):
    cast.moderator.user_permissions.set(Permission.objects.filter(codename__regex="(change|delete)_(user|group)"))
    client, theirs = signed_in(cast.moderator), new_chat(cast.administrator)
    url = f"/admin/memory/user/{cast.owner.pk}/change/"
    raised = {"is_superuser": "on", "is_staff": "on", "tier": "gold"}
    assert client.post(url, form_of(client, url) | {"groups": Group.objects.get().pk}).status_code == 200
    assert client.post(url, form_of(client, url) | raised).status_code == 302
    assert client.patch(f"/api/v1/users/{cast.owner.pk}", {"is_staff": True}, "application/json").status_code == 200
    cast.owner.refresh_from_db()
    assert (cast.owner.tier, cast.owner.is_staff, cast.owner.is_superuser, cast.owner.groups.count()) == (
        "gold",
        False,
        False,
        0,
    )
    for action in ("suspend", "delete_selected"):
        act(client, "user", action, cast.administrator)
        act(client, "chat", action, theirs.chat)
    assert b"/reset/key/" not in act(client, "user", "reset_link", cast.administrator).content
    assert (
        client.patch(f"/api/v1/users/{cast.administrator.pk}", {"is_active": False}, "application/json").status_code
        == 403
    )
    assert client.get(f"/admin/memory/user/{cast.administrator.pk}/password/").status_code == 403
    assert client.get(f"/admin/memory/chat/{theirs.chat.pk}/change/").status_code == 404
    assert client.post(f"/admin/auth/group/{Group.objects.get().pk}/change/", {"name": "x"}).status_code == 403
    assert User.objects.get(pk=cast.administrator.pk).is_active
    assert Chat.objects.count() == 2


def test_the_audit_log_cannot_be_edited(cast):
    client, entry = signed_in(cast.administrator), audit.record(cast.moderator, "read")
    assert [
        client.post(f"/admin/memory/auditentry/{tail}").status_code
        for tail in ("add/", f"{entry.pk}/change/", f"{entry.pk}/delete/")
    ] == [403] * 3


def test_the_last_administrator_stays(cast):
    client, url = signed_in(cast.administrator), f"/admin/memory/user/{cast.administrator.pk}/change/"
    assert client.delete("/api/v1/me").json()["error"]["code"] == "last_administrator"
    for action in ("suspend", "delete_selected"):
        act(client, "user", action, cast.administrator)
    demoted = {name: value for name, value in form_of(client, url).items() if name != "is_superuser"}
    assert b"last administrator" in client.post(url, demoted).content
    assert User.objects.filter(is_superuser=True, is_active=True).exists()


def test_hiding_takes_the_title_and_summaries_and_can_be_undone(cast):
    window = Window.objects.create(user=cast.owner, chat=cast.chat)
    window.summaries.create(text="SECRET WORDS").sources.create(message=cast.question)
    desk, owner, url = signed_in(cast.moderator), signed_in(cast.owner), f"/admin/memory/chat/{cast.chat.pk}/change/"
    both = [cast.question.key, cast.reply.key]
    desk.post(url, {"action": "hide", "message": both})
    pages = [
        "/chat/c",
        "/api/v1/chats",
        "/api/v1/chats/c/messages",
        "/chat/c/export",
        "/search?q=secret",
        "/notes",
        "/memory?agent=anthropic&chat=c",
    ]
    assert not window.summaries.exists()
    assert not any(b"SECRET" in owner.get(path).content for path in pages)
    assert owner.get(cast.file.get_absolute_url()).status_code == 404
    desk.post(url, {"action": "unhide", "message": both})
    assert all(b"SECRET" in owner.get(path).content for path in pages)


def test_bulk_actions_lock_and_delete(cast):
    desk, second = signed_in(cast.moderator), new_chat(cast.owner, "d")
    act(desk, "chat", "lock", cast.chat, second.chat)
    message = {"id": "c", "messages": [{"id": "m", "role": "user", "parts": [{"type": "text", "text": "hi"}]}]}
    assert (
        signed_in(cast.owner).post("/api/v1/agents/anthropic/chat", message, "application/json").json()["error"]["code"]
        == "chat_locked"
    )
    act(desk, "chat", "delete_selected", cast.chat, second.chat)
    assert not Chat.objects.exists()
    assert AuditEntry.objects.filter(action__in=["lock", "delete"], subject=cast.owner).count() == 4


def test_the_agent_form_makes_versions_and_can_go_back(cast):
    client, agent = signed_in(cast.administrator), cast.chat.agent
    url, original = f"/admin/memory/agent/{agent.pk}/", agent.system_prompt
    client.post(f"{url}change/", form_of(client, f"{url}change/") | {"system_prompt": original.replace("\n", "\r\n")})
    assert agent.versions.count() == 1
    saved = client.post(
        f"{url}change/",
        form_of(client, f"{url}change/") | {"system_prompt": "<b>Short.", "model": "x", "max_reply_cost": 1},
        follow=True,
    )
    assert b"cacheable minimum" in saved.content
    assert b"has no price" in saved.content
    assert b'<ins dir="auto">&lt;b&gt;Short.</ins>' in client.get(f"{url}versions/").content
    client.post(f"{url}versions/", {"restore": 1})
    agent.refresh_from_db()
    assert (agent.system_prompt, agent.version.number) == (original, 3)


def test_ready_made_agents_follow_the_settings_until_staff_change_them(cast, monkeypatch):
    Agent.objects.filter(slug="anthropic").update(system_prompt="Ours.")
    monkeypatch.setattr("chat.agents.prompts.read", lambda name: "New.")
    ready_made.ensure()
    assert [Agent.objects.get(slug=slug).system_prompt for slug in ("anthropic", "openai")] == ["Ours.", "New.\n\nNew."]


def test_a_new_release_keeps_the_model_chosen_for_a_server_that_names_none(cast, monkeypatch):
    monkeypatch.setattr(
        "chat.providers.configured", lambda: {"own": ChatCompletions("own", "http://127.0.0.1", "", "")}
    )
    ready_made.ensure()
    Agent.objects.filter(slug="own").update(model="chosen")
    monkeypatch.setattr("chat.agents.prompts.read", lambda name: "New.")
    ready_made.ensure()
    assert list(Agent.objects.filter(slug="own").values_list("system_prompt", "model")) == [("New.\n\nNew.", "chosen")]


def test_a_moderator_sees_no_spending_and_looking_at_people_is_audited(cast):
    client, page = signed_in(cast.moderator), f"/admin/memory/user/{cast.owner.pk}/change/"
    assert client.get("/admin/memory/user/?q=owner").status_code == 200
    assert b"Left this month" not in client.get(page).content
    assert list(AuditEntry.objects.order_by("id").values_list("action", "subject")) == [
        ("search-users", None),
        ("view", cast.owner.pk),
    ]
    assert b"Left this month" in signed_in(cast.administrator).get(page).content


@pytest.mark.parametrize(
    ("path", "action"),
    [
        ("/api/v1/users", "list-users"),
        ("/admin/dashboard/", "view-usage"),
        ("/admin/dashboard/usage.csv", "export-usage"),
        ("/admin/memory/modelcall/", "list-model-calls"),
        ("/admin/memory/auditentry/?q=owner", "search-audit-log"),
    ],
)
def test_other_ways_to_read_about_people_are_audited_too(cast, path, action):
    assert signed_in(cast.administrator).get(path).status_code == 200
    assert list(AuditEntry.objects.values_list("actor", "action")) == [(cast.administrator.pk, action)]


def test_a_project_admits_its_groups(cast):
    project = Project.objects.create(slug="p", name="p")
    project.groups.add(group := Group.objects.create(name="g"))
    cast.owner.groups.add(group)
    assert [project.admits(who) for who in (cast.owner, cast.stranger, cast.moderator)] == [True, False, True]


def test_site_wide_limits_apply_unless_the_user_has_their_own(cast, settings):
    settings.RAWI_DAILY_TOKEN_LIMIT = 1000
    ModelCall.objects.update(input_tokens=300, cache_read_tokens=200, output_tokens=50)
    assert budgets.daily_tokens(cast.owner).left == 650
    assert b"650 of today" in signed_in(cast.owner).get("/usage").content
    cast.owner.daily_token_limit = 0
    assert budgets.daily_tokens(cast.owner).left == 0


@pytest.mark.parametrize(("minutes", "cheaper", "bills"), [(1, "short", (0.034, 0.049)), (20, "long", (0.25, 0.049))])
def test_the_lifetime_advice_follows_the_real_gaps(cast, minutes, cheaper, bills):
    Agent.objects.update(cache_ttl="short")
    for n in range(10):
        cast.call.pk, cast.call.started_at = None, timezone.now() + timedelta(minutes=n * minutes)
        cast.call.reported, cast.call.input_tokens, cast.call.reusable_tokens = True, 10_000, 10_000 * (n > 0)
        cast.call.gap_seconds = 60 * minutes if n else None
        cast.call.save()
    (advice,) = lifetimes.advise(timezone.now().date() - timedelta(days=1))
    assert advice.cheaper == cheaper
    assert (advice.short, advice.long) == pytest.approx(bills)


def test_the_dashboard_ranks_misses_by_cost_and_its_csv_holds_no_formula(cast):
    for name, verdict, lost in [("d", "expired", 2), ("e", "window-moved", 0.5), ("f", "window-moved", 0.5)]:
        ModelCall.objects.filter(pk=new_chat(cast.owner, name).call.pk).update(
            purpose="reply", verdict=verdict, miss_cost=lost, cost=1, uncached_cost=3
        )
    Agent.objects.update(name="=cmd|' /C calc'!A0")
    User.objects.filter(pk=cast.owner.pk).update(username="@نور")
    client = signed_in(cast.administrator)
    page = client.get("/admin/dashboard/").context
    assert [(row["verdict"], row["lost"]) for row in page["misses"]] == [("expired", 2), ("window-moved", 1)]
    assert page["total"]["saved"] == 6
    (row,) = csv.DictReader(io.StringIO(client.get("/admin/dashboard/usage.csv").content.decode("utf-8-sig")))
    assert (row["agent"][:5], row["user"], row["cost_usd"]) == ("'=cmd", "'@نور", "3.000000")


def test_the_retention_command(cast):
    new_chat(cast.owner, "recent")
    Chat.objects.filter(pk=cast.chat.pk).update(updated_at=timezone.now() - timedelta(days=31))
    call_command("apply_retention", stdout=io.StringIO())
    Project.objects.update(retention_days=30)
    call_command("apply_retention", "--dry-run", stdout=(said := io.StringIO()))
    assert "would delete 1 chats" in said.getvalue()
    assert Chat.objects.count() == 2
    call_command("apply_retention", stdout=said)
    assert Chat.objects.get().session_id == "recent"


def test_a_new_provider_brings_its_own_model_unless_one_is_chosen_with_it(cast):
    client = signed_in(cast.administrator)
    agent = Agent.objects.get(slug="anthropic")
    defaults = dict(Agent.objects.values_list("provider", "model"))
    form_url = f"/admin/memory/agent/{agent.pk}/change/"

    def in_the_admin(**changes):
        client.post(form_url, form_of(client, form_url) | changes)

    def through_rest(**changes):
        client.patch("/api/v1/agents/anthropic", changes, "application/json")

    def in_use():
        return Agent.objects.values_list("provider", "model").get(pk=agent.pk)

    for change in (in_the_admin, through_rest):
        change(provider="openai")
        assert in_use() == ("openai", defaults["openai"]), change
        change(provider="anthropic", model="chosen")
        assert in_use() == ("anthropic", "chosen"), change

    opened_before_the_change = Agent.objects.get(pk=agent.pk)
    through_rest(provider="openai")
    editing.save(opened_before_the_change, changed=["name"])
    assert in_use() == ("anthropic", "chosen")

    chosen = agent.versions.filter(model="chosen").latest("number")
    through_rest(provider="openai")
    editing.restore(chosen)
    assert in_use() == ("anthropic", "chosen")


def test_staff_who_may_only_view_agents_can_open_one(cast):
    cast.moderator.user_permissions.add(Permission.objects.get(codename="view_agent"))
    page = signed_in(cast.moderator).get(f"/admin/memory/agent/{cast.chat.agent_id}/change/")
    assert page.status_code == 200
    assert cast.chat.agent.model in page.text


def test_notes_are_read_only_with_the_right_to_transcripts_and_that_is_recorded(cast):
    desk, url = signed_in(cast.moderator), f"/admin/memory/chat/notes/{cast.owner.pk}/"
    assert url.encode() in desk.get("/admin/memory/user/").content
    assert b"SECRET WORDS" in desk.get(url).content
    assert AuditEntry.objects.filter(action="read-notes", actor=cast.moderator, subject=cast.owner).count() == 1
    assert desk.get(f"/admin/memory/chat/notes/{cast.administrator.pk}/").status_code == 403

    rights = cast.moderator.groups.get().permissions
    rights.remove(rights.get(codename="read_transcript"))
    assert desk.get(url).status_code == 403
    assert url.encode() not in desk.get("/admin/memory/user/").content


def test_the_dashboard_adds_up_the_users_that_it_does_not_list(cast):
    for number in range(23):
        user = User.objects.create(username=f"pupil{number}")
        ModelCall.objects.create(user=user, purpose="reply", cost=number + 1)
    by_user = {
        heading: rows for _, heading, rows in signed_in(cast.administrator).get("/admin/dashboard/").context["tables"]
    }["User"]
    assert (len(by_user), by_user[-1]["label"], by_user[-1]["paid"]) == (21, "The other 4", 6)


def test_the_ledgers_day_and_a_limits_reset_are_utc_in_any_time_zone(cast, settings):
    for zone in ("Pacific/Kiritimati", "Pacific/Pago_Pago"):  # one of which is always on another day
        with timezone.override(zone):
            assert ModelCall().day == timezone.now().date()
    settings.RAWI_DAILY_TOKEN_LIMIT = 1000
    client = signed_in(cast.owner)
    client.cookies["timeZone"] = "Asia/Amman"
    assert f"{timezone.now().date() + timedelta(days=1)} 00:00 UTC" in client.get("/usage").text


def test_ready_made_agents_move_to_auto_unless_staff_have_set_their_lifetime(cast):
    for agent in Agent.objects.all():  # as a release left them
        del agent.shipped["cache_ttl"]
        Agent.objects.filter(pk=agent.pk).update(shipped=agent.shipped, cache_ttl="short")
    client = signed_in(cast.administrator)
    client.patch("/api/v1/agents/assistant", {"cache_ttl": "long"}, "application/json")
    form_url = f"/admin/memory/agent/{Agent.objects.get(slug='anthropic').pk}/change/"
    for lifetime in ("long", "short"):
        client.post(form_url, form_of(client, form_url) | {"cache_ttl": lifetime})
    ready_made.ensure()
    lifetimes_now = dict(Agent.objects.values_list("slug", "cache_ttl"))
    assert [lifetimes_now[slug] for slug in ("rawi", "assistant", "anthropic")] == ["auto", "long", "short"]
