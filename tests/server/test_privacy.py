"""Budgets, erasure and retention."""

import pytest

from tests.support.client import calls, code_of, file_part, fresh, sim
from tests.support.processes import until
from tests.support.samples import chatgpt_chat


@pytest.mark.parametrize(
    ("limit", "code"),
    [({"daily_token_limit": 1000}, "daily_token_limit"), ({"monthly_cost_limit": 0.001}, "monthly_cost_limit")],
)
def test_a_budget_is_checked_before_every_call_and_deleting_resets_nothing(user, staff, simulator, limit, code):
    agent = staff.new_agent(tools=["calculator"])
    staff.do("PATCH", f"/users/{user.id}", **limit)
    assert user.say(agent, "c", "go" + calls("calculator", expression="1")).metadata["reason"] == "budget"
    assert len(simulator.calls()) == 1
    user.do("DELETE", "/chats/c")
    refused = user.post(agent, "d", "hello")
    assert code_of(refused) == (429, code)
    assert int(refused.headers["Retry-After"]) > 0
    assert user.chats() == []
    assert [
        allowance["left"] for name in ("daily_tokens", "monthly_cost") if (allowance := user.do("GET", "/me")[name])
    ] == [0]


def test_a_projects_limit_is_shared_by_its_users(user, staff):
    staff.do("POST", "/projects", slug=(project := fresh()), name=project, monthly_cost_limit=0.001)
    agent = staff.new_agent(project=project)
    staff.say(agent, fresh(), "hello")
    assert code_of(user.server.make_moderator(user).post(agent, "c", "hello")) == (429, "project_limit")


@pytest.mark.parametrize("how", ["chat", "all-chats", "account", "by-staff"])
def test_once_an_erasure_returns_the_text_is_nowhere(user, staff, server, simulator, how):
    agent, secret = staff.new_agent(memory_mode="user", memory_window=4), fresh("secret")
    simulator.control("rules", summary={"text": secret})
    for _ in range(4):
        turn = user.say(
            agent,
            "c",
            f"{secret} " * 500 + sim(text=secret, think=secret),
            files=[file_part(f"{secret}.txt", secret.encode())],
        )
    user.do("POST", "/chats/c/reports", message=turn.metadata["key"], reason=secret)
    user.chats(f"q={secret}")
    running = user.post(agent, "c", secret + sim(text=f"{secret} " * 2000, rate=50))
    assert {"ai_messages", "ai_files", "ai_reports", "ai_summaries"} <= set(server.tables_holding(secret))
    calls_before = server.sql(f"SELECT id FROM ai_model_calls WHERE user_id = {user.id}")
    if how == "by-staff":
        staff.browser_session().submit(f"/admin/memory/user/{user.id}/delete/", post="yes")
    else:
        user.do("DELETE", {"chat": "/chats/c", "all-chats": "/chats?all=true", "account": "/me"}[how])
    assert server.files_holding(secret) == server.tables_holding(secret) == []
    running.close()
    owners = {server.sql(f"SELECT user_id FROM ai_model_calls WHERE id = {pk}")[0][0] for (pk,) in calls_before}
    if how in ("account", "by-staff"):
        assert owners == {None}
        assert server.files_holding(user.username) == server.tables_holding(user.username) == []
    else:
        assert owners == {user.id}


def test_plain_sql_deletes_a_chat_of_any_depth(user, agent, server):
    secret = fresh("secret")
    user.upload(agent, [chatgpt_chat("long", [secret] * 3000)])
    assert server.sql(f"SELECT count(*) FROM ai_messages WHERE user_id = {user.id}") == [(3000,)]
    assert len(user.chats(f"q={secret}")) == 1

    server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}")
    assert server.tables_holding(secret) == []
    assert user.chats(f"q={secret}") == []
    until(lambda: server.files_holding(secret) == [], "the sweep")


def test_the_server_applies_retention_with_no_cron(own_server):
    server = own_server().start()
    user = server.administrator()
    user.upload("anthropic", [chatgpt_chat("old", ["a"])])
    user.say("anthropic", "new", "hello")
    assert [chat["title"] for chat in user.chats()] == ["hello", "old"]
    server.kill()

    server.sql("UPDATE ai_projects SET retention_days = 30")
    server.start()
    until(lambda: [chat["id"] for chat in user.chats()] == ["new"], "retention")
