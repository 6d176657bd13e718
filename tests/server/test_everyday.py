"""Thumbs, saved prompts, suggestions, changing several chats, and dictation."""

import io
import json
import re
import zipfile

from tests.support import samples
from tests.support.client import code_of, fresh


def rate(user, key, rating, chat="c"):
    return user.ask("POST", f"/chats/{chat}/ratings", json={"message": key, "rating": rating})


def test_staff_see_thumbs_by_the_version_and_the_model_that_wrote_the_reply(server, staff, user, agent):
    def counted():
        page = staff.browser_session().open("/admin/dashboard/").text.partition('id="thumbs"')[2]
        rows = re.findall(
            rf"\({agent}\), version (\d+)\s*</th>\s*<td[^>]*>(.*)</td>\s*<td>(\d+)</td>\s*<td>(\d+)", page
        )
        return sorted(rows)

    user.say(agent, "c", "one")
    staff.do("PATCH", f"/agents/{agent}", provider="openai")
    user.say(agent, "c", "two")
    question, first, _, second = user.keys_in("c")
    for key, rating in ((first, "down"), (first, "up"), (second, "up"), (second, None), (second, "down")):
        assert rate(user, key, rating).status_code == 204
    assert code_of(rate(user, question, "up")) == (400, "cannot_rate")
    assert [message["metadata"].get("rating") for message in user.history("c")] == [None, "up", None, "down"]
    assert counted() == [("1", "anthropic/claude-sonnet-5-5", "1", "0"), ("2", "openai/gpt-6.1-sol", "0", "1")]
    account = json.loads(zipfile.ZipFile(io.BytesIO(user.ask("GET", "/export").content)).read("account.json"))
    assert {each["message__key"]: each["is_up"] for each in account["ratings"]} == {first: True, second: False}
    server.sql(f"DELETE FROM ai_chats WHERE user_id = {user.id}")
    assert counted() == []


def test_a_thumb_on_an_imported_reply_counts_for_no_version(server, user, agent):
    user.upload(agent, [samples.chatgpt_chat("Old", ["Question", "Answer"])])
    chat = user.chats()[0]["id"]
    question, reply = user.history(chat)
    user.say(agent, chat, "", message_id=question["id"], trigger="regenerate-message")
    rate(user, key := reply["metadata"]["key"], "down", chat)
    rated = f"SELECT version_id FROM ai_ratings r JOIN ai_messages m ON m.id = r.message_id WHERE m.key = '{key}'"
    assert server.sql(rated) == [(None,)]


def test_prompts_are_their_users_own_and_go_with_export_and_erasure(server, staff, user, agent):
    words, of_staff = fresh(), fresh("staff")
    desk = staff.browser_session()
    desk.submit("/admin/memory/savedprompt/add/", name=f"/{of_staff}", text="Mark this: ")
    made = user.do("POST", "/prompts", name=" /Translate ", text=f"{words}: ")
    assert (made["name"], made["text"], made["own"]) == ("Translate", f"{words}: ", True)
    assert code_of(user.ask("POST", "/prompts", json={"name": "Translate", "text": "x"})) == (409, "prompt_exists")
    assert code_of(user.ask("POST", "/prompts", json={"name": "/", "text": "x"})) == (400, "bad_prompt")
    assert user.do("PATCH", f"/prompts/{made['id']}", name="Turn")["text"] == made["text"]
    assert "Turn" not in desk.open("/admin/memory/savedprompt/").text
    other = staff.new_user()
    offered = {each["name"]: each for each in other.do("GET", "/prompts")["results"]}
    assert ("Turn" in offered, offered[of_staff]["text"]) == (False, "Mark this: ")
    assert other.ask("DELETE", f"/prompts/{offered[of_staff]['id']}").status_code == 404
    for _ in range(2):
        assert other.upload(agent, user.ask("GET", "/export").content, "export.zip").json()["failed"] == 0
    assert [each["name"] for each in other.do("GET", "/prompts")["results"] if each["own"]] == ["Turn"]
    for each in (user, other):
        each.do("DELETE", "/me")
    assert server.tables_holding(words) == []
    server.sql("DELETE FROM ai_saved_prompts WHERE user_id IS NULL")


def test_suggestions_are_a_short_list_and_make_no_new_version(server, staff, agent):
    assert staff.do("PATCH", f"/agents/{agent}", suggestions=["One\ntwo", "Three"])["suggestions"] == [
        "One two",
        "Three",
    ]
    assert staff.ask("PATCH", f"/agents/{agent}", json={"suggestions": ["x"] * 7}).status_code == 400
    versions = (
        f"SELECT number FROM ai_endpoint_versions v JOIN ai_endpoints a ON a.id = v.agent_id WHERE slug = '{agent}'"
    )
    assert server.sql(versions) == [(1,)]


def test_a_selection_reaches_only_the_users_own_chats_and_folders(staff, user, agent):
    other = staff.new_user()
    for who, chat in ((user, "a"), (user, "b"), (other, "a"), (other, "theirs")):
        who.say(agent, chat, "hello")
    session = user.browser_session()
    theirs = other.do("POST", "/folders", name="Theirs")["id"]
    assert session.submit("/selection", chats="a", folder=theirs).status_code == 404
    assert session.submit("/selection", chats="a," * 1001, archived="true").status_code == 400
    session.submit("/selection", chats="a,theirs", archived="true")
    assert ([chat["id"] for chat in user.chats("archived=true")], other.chats("archived=true")) == (["a"], [])
    session.submit("/selection/delete", chats="a,theirs")
    assert ([chat["id"] for chat in user.chats()], len(other.chats())) == (["b"], 2)


def test_dictation_is_charged_and_limited_and_keeps_nothing(own_server, simulator):
    server = own_server().start()
    staff = server.administrator()
    user = staff.new_user(monthly_cost_limit=0.02)
    desk, session = staff.browser_session(), user.browser_session()
    audio = fresh("sound")

    def dictate(data=audio, media_type="audio/webm;codecs=opus"):
        headers = {"X-CSRFToken": session.cookies["csrftoken"], "X-Requested-With": "fetch"}
        url = f"{server.url}/dictation?agent=rawi&seconds=30"
        return session.post(url, files={"file": ("blob", data, media_type)}, headers=headers)

    assert (code_of(dictate()), 'id="dictate"' in session.open("/").text) == ((404, "no_dictation"), False)
    form = desk.open("/admin/memory/features/").url.removeprefix(server.url)
    assert "may take audio are: openai, selfhosted" in desk.submit(form, dictation_model="anthropic/claude").text
    desk.submit(form, dictation_model="openai/whisper-1", dictation_price=0.01)
    assert 'id="dictate"' in session.open("/").text
    assert code_of(dictate(b"")) == code_of(dictate(media_type="text/plain")) == (400, "no_audio")
    simulator.control("rules", transcription=500)
    assert code_of(dictate()) == (503, "dictation_failed")
    simulator.control("rules", transcription={"text": " <b>Spoken "})
    assert dictate().text == "&lt;b&gt;Spoken"
    simulator.control("rules", transcription={"text": "More", "usage": {"type": "duration", "seconds": 120}})
    assert dictate().ok
    assert (simulator.calls()[-1]["name"], simulator.calls()[-1]["model"]) == ("dictation.webm", "whisper-1")
    assert server.sql("SELECT purpose, cost FROM ai_model_calls ORDER BY id") == [
        ("dictation", 0.005),
        ("dictation", 0.02),
    ]
    assert code_of(dictate()) == (429, "monthly_cost_limit")
    assert "Dictation" in session.open("/usage").text
    assert server.files_holding(audio) + server.files_holding("Spoken") == []
