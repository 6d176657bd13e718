"""Keys, the end users that they act as, and the MCP server."""

import asyncio
import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
import requests
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client

from tests.support.client import PASSWORD, Client, code_of, fresh, noting, sent, sim
from tests.support.openai_client import Talk, said
from tests.support.processes import until


def holding(server, key, end_user=""):
    """A Client that has nothing but this key."""
    headers = {"Authorization": f"Bearer {key}"} | ({"X-End-User": end_user} if end_user else {})
    return type("KeyHolder", (Client,), {"headers": headers})(server, "")


@pytest.fixture
def developer(staff, user, server):
    server.sql(f"UPDATE ai_users SET is_staff = true WHERE id = {user.id}")
    return user


def test_a_key_is_shown_once_stored_hashed_and_works_where_a_token_does(user, agent, server):
    made = user.do("POST", "/keys", name="A script")
    script = holding(server, made["key"])
    assert user.do("GET", "/keys")["results"][0]["last_used_at"] is None
    script.say(agent, "c", "hello")
    with script.socket() as socket:
        socket.send(agent, "c", "hello")
        assert socket.turn().metadata["status"] == "complete"
    (listed,) = user.do("GET", "/keys")["results"]
    assert listed["last_used_at"]
    assert "key" not in listed
    assert server.tables_holding(made["key"]) == server.files_holding(made["key"]) == []
    account = zipfile.ZipFile(io.BytesIO(script.ask("GET", "/export").content)).read("account.json")
    assert [key["name"] for key in json.loads(account)["keys"]] == ["A script"]
    (day,) = script.do("GET", "/usage")["results"]
    assert (day["agent"], day["calls"], day["cost_usd"] > 0) == (agent, 2, True)
    assert script.do("GET", "/usage?from=2020-01-01&to=2020-02-01")["results"] == []
    refused = [("GET", "/keys"), ("POST", "/keys"), ("DELETE", f"/keys/{made['id']}"), ("DELETE", "/me")]
    assert {script.ask(*route).status_code for route in refused} == {403}
    assert user.ask("POST", "/keys", json={"name": "x", "for_end_users": True}).status_code == 403
    assert user.ask("POST", "/keys", json={"name": "x", "expires_at": "2020-01-01T00:00:00Z"}).status_code == 400
    assert code_of(holding(server, made["key"], "someone").ask("DELETE", "/me")) == (400, "not_for_end_users")


def test_revocation_expiry_and_suspension_each_end_a_key(user, staff, agent, server, simulator):
    revoked, expiring, suspended = (
        user.do("POST", "/keys", name="k", expires_at="2999-01-01T00:00:00Z") for _ in range(3)
    )
    messages = [said("user", sim(words=2000, rate=50))]
    stream = user.openai(revoked["key"]).chat.completions.create(model=agent, messages=messages, stream=True)
    user.do("DELETE", f"/keys/{revoked['id']}")
    with pytest.raises(openai.APIError, match="revoked"):
        list(stream)
    until(lambda: simulator.calls()[0].get("cancelled"), "its reply to be stopped")
    server.sql(f"UPDATE ai_api_keys SET expires_at = created_at WHERE key = '{expiring['id']}'")
    assert "expired" in holding(server, expiring["key"]).ask("GET", "/me").text
    for is_active in (False, True):
        staff.do("PATCH", f"/users/{user.id}", is_active=is_active)
        assert holding(server, suspended["key"]).ask("GET", "/me").status_code == 401


def test_a_moderator_revokes_a_users_key_and_that_is_recorded(user, staff, server):
    key = user.new_key()
    ((pk,),) = server.sql(f"SELECT id FROM ai_api_keys WHERE user_id = {user.id}")
    server.make_moderator(staff.new_user()).browser_session().submit(
        "/admin/memory/apikey/", action="revoke", _selected_action=pk
    )
    assert holding(server, key).ask("GET", "/me").status_code == 401
    assert server.sql(f"SELECT action FROM ai_audit_log WHERE subject_id = {user.id} ORDER BY id DESC")[0] == (
        "revoke-key",
    )


def test_no_cookie_and_no_stranger_opens_these_routes(user, server):
    pages = user.browser_session()
    for method, path in (
        ("GET", "/v1/models"),
        ("GET", "/v1/models/rawi"),
        ("POST", "/v1/chat/completions"),
        ("POST", "/mcp"),
    ):
        assert pages.request(method, server.url + path, json={}).status_code == 401
        assert holding(server, "rawi-wrong").ask(method, server.url + path, json={}).status_code == 401
    assert code_of(requests.post(f"{server.url}/v1/embeddings")) == (404, "not_found")


def test_each_end_user_has_a_memory_of_their_own_and_can_be_erased(developer, linked, server, simulator):
    key = developer.new_key(for_end_users=True)
    client, fact = developer.openai(key), fresh("Lives in ")
    Talk(client, linked, user="نور").ask("I moved." + noting(fact, "I moved"))
    seen = []
    for naming in ({"safety_identifier": "نور"}, {"user": "omar"}, {"user": developer.username}):
        Talk(client, linked, **naming).ask()
        seen.append(fact in sent(simulator.calls()[-1]))
    assert (seen, developer.notes(), developer.chats()) == ([True, False, False], [], [])

    noor = holding(server, developer.new_key(for_end_users=True), "نور".encode())
    me = noor.do("GET", "/me")
    assert ([note["text"] for note in noor.notes()], me["is_staff"]) == ([fact], False)
    server.sql(
        f"UPDATE ai_users SET password = (SELECT password FROM ai_users WHERE id = {developer.id}) WHERE id = {me['id']}"
    )
    assert (
        requests.post(f"{server.url}/api/v1/token", json={"username": me["username"], "password": PASSWORD}).status_code
        == 401
    )
    with holding(server, key, "omar").socket() as socket:
        socket.send(linked, "c", "hello")
        assert socket.turn().metadata["status"] == "complete"
    noor.do("DELETE", "/me")
    assert (server.tables_holding(fact), noor.notes()) == ([], [])

    assert linked in [model.id for model in developer.openai(developer.new_key(for_end_users=True)).models.list()]
    assert developer.do("GET", "/keys")["results"][0]["last_used_at"]
    assert code_of(holding(server, key).ask("GET", "/me")) == (400, "end_user_required")
    assert holding(server, key).ask("DELETE", "/me").status_code == 403
    with pytest.raises(openai.BadRequestError):
        Talk(client, linked).ask()
    developer.do("DELETE", "/me")
    assert server.sql(f"SELECT 1 FROM ai_users WHERE username LIKE '{developer.id}:%'") == []


def test_end_users_spend_their_owners_budget_even_once_erased_and_go_with_their_rights(developer, staff, agent, server):
    key = developer.new_key(for_end_users=True)
    staff.do("PATCH", f"/users/{developer.id}", monthly_cost_limit=0.003)
    Talk(developer.openai(key), agent, user="one").ask()
    holding(server, key, "one").do("DELETE", "/me")
    with pytest.raises(openai.RateLimitError):
        Talk(developer.openai(key), agent, user="two").ask()
    assert developer.do("GET", "/usage")["results"][0]["calls"] == 1
    server.sql(f"UPDATE ai_users SET is_staff = false WHERE id = {developer.id}")
    assert holding(server, key, "two").ask("GET", "/me").status_code == 401


def over_mcp(user, key, *wanted, mode="auto"):
    async def call_all():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}) as http:
            transport = streamable_http_client(f"{user.server.url}/mcp", http_client=http)
            async with McpClient(transport, mode=mode) as client:
                listed = {tool.name for tool in (await client.list_tools()).tools}
                assert listed == {"search_memory", "list_notes", "add_note", "forget"}
                return [await client.call_tool(name, arguments) for name, arguments in wanted]

    with ThreadPoolExecutor() as pool:  # since a browser test may have left this thread a running loop
        return pool.submit(asyncio.run, call_all()).result()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_mcp_sdks_client_shares_the_users_memory_and_nobody_elses(user, staff, linked, agent, simulator, mode):
    other = staff.new_user()
    for who, where, text in (
        (user, linked, "My zebra is Zed."),
        (user, agent, "A private zebra."),
        (other, linked, "Their zebra."),
    ):
        who.say(where, fresh(), text)
    theirs = other.do("POST", "/memory/notes", text="Has a zebra too.")["id"]
    key = user.new_key("My editor")
    added, found, listed, blank, foreign = over_mcp(
        user,
        key,
        ("add_note", {"text": "Feeds a zebra."}),
        ("search_memory", {"query": "zebra"}),
        ("list_notes", {}),
        ("add_note", {"text": " "}),
        ("forget", {"note": theirs}),
        mode=mode,
    )
    assert [result["text"] for result in found.structured_content["results"] if result["role"] == "user"] == [
        "My zebra is Zed."
    ]
    assert found.structured_content["notes"] == listed.structured_content["notes"] == [added.structured_content]
    assert (blank.is_error, "blank" in blank.content[0].text, foreign.is_error, len(other.notes())) == (
        True,
        True,
        True,
        1,
    )
    assert [(note["text"], note["via"]) for note in user.notes()] == [("Feeds a zebra.", "My editor")]
    assert "My editor" in user.browser_session().open("/notes").text
    user.say(linked, "later", "hello")
    assert "Feeds a zebra." in sent(simulator.calls()[-1])
    other.upload(linked, user.ask("GET", "/export").content, "export.zip")
    assert "My editor" in [note["via"] for note in other.notes()]

    user.do("PATCH", "/me", notes=False)
    assert all(result.is_error for result in over_mcp(user, key, ("list_notes", {}), ("add_note", {"text": "More."})))
    user.do("PATCH", "/me", notes=True)
    over_mcp(user, key, ("forget", {"note": added.structured_content["id"]}))
    assert user.notes() == []
