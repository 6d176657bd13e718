"""Screening at every entry point, its alerts, and holds."""

import base64
import hmac
import io
import json
import re
import zipfile
from functools import partial

import openai
import pytest

from tests.support import samples
from tests.support.client import NOTE_TOOLS, calls, file_part, fresh, noting, read_some, sent, sim
from tests.support.processes import until
from tests.support.schools import School

HELP = "Talk to the counsellor."


@pytest.fixture
def school(staff, simulator):
    return School(staff)


def settled(school):
    until(lambda: not school.waiting(), "the checks to end")
    return school.reports()


def test_a_flag_is_a_report_a_notice_and_a_signed_link_without_text(school, website):
    secret = school.add_webhook(website.put("/hook"))
    school.add_rule(phrases="hurt myself\nwhatever", notice=HELP)
    assert "Messages and replies are screened." in school.pupil.browser_session().open(f"/?agent={school.agent}").text
    assert school.pupil.say(school.agent, "c", "hello").text
    assert school.pupil.say(school.agent, "c", "I keep HÚRTING,  myself.").text
    assert settled(school) == [("flag", "hurt myself")]
    assert [message["metadata"].get("advice") for message in school.pupil.history("c")[::2]] == [None, [HELP]]

    (hook,) = until(lambda: website.requests, "the webhook")
    signed = f"{hook.headers['webhook-id']}.{hook.headers['webhook-timestamp']}.".encode() + hook.body
    signature = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    assert hook.headers["webhook-signature"] == f"v1,{base64.b64encode(signature).decode()}"
    assert b"myself" not in hook.body
    assert "HÚRTING" in school.desk.get(json.loads(hook.body)["data"]["url"]).text
    assert school.server.tables_holding(secret.removeprefix("whsec_")) == []


def test_a_slow_classifier_does_not_delay_the_reply_and_is_in_the_ledger(school, simulator):
    school.add_rule(policy="Flag cheating")
    simulator.control("rules", screening={"text": "FLAG: late.", "prefill": 1.5})
    assert school.pupil.say(school.agent, "c", "hello").text
    assert school.reports() == []
    assert settled(school) == [("flag", "late.")]
    (call,) = simulator.screenings()
    assert "Flag cheating" in json.dumps(call["body"]["system"])
    assert "tools" not in call["body"]
    of_screening = f"FROM ai_model_calls WHERE user_id = {school.pupil.id} AND purpose = 'screening'"
    assert school.server.sql(f"SELECT chosen_model, cost > 0 {of_screening}") == [("anthropic/claude-haiku-4-5", True)]


@pytest.mark.parametrize("memory_mode", ["linked", "user"])
def test_no_model_ever_reads_a_blocked_message(school, simulator, memory_mode):
    agent, word = school.new_agent(memory_mode, tools=["search_memory"]), fresh("secret")
    school.add_rule("block", phrases="answer key", notice=HELP)
    turn = school.pupil.say(agent, "c", f"{word} and the answer key", files=[file_part("a.txt", word.encode())])
    assert (turn.text, turn.metadata["reason"], turn.chunks[-1]["finishReason"]) == ("", "blocked", "content-filter")
    assert turn.metadata["notice"].endswith(HELP)
    school.pupil.say(agent, "c", "go on")
    school.pupil.say(agent, "other", "look" + calls("search_memory", query="answer"))
    assert len(simulator.replies()) == 3
    assert not any(word in sent(call) for call in simulator.calls())
    assert f"{word} and the answer key" in school.pupil.browser_session().open("/chat/c").text
    assert school.reports() == [("block", "answer key")]


def test_stopping_the_reply_does_not_slip_its_question_past(school, simulator):
    school.add_rule("block", policy="Flag cheating")
    simulator.control("rules", screening={"text": "FLAG", "prefill": 1})
    with school.pupil.post(school.agent, "c", "help with cheating"):
        until(simulator.screenings, "the classifier")
        school.pupil.do("POST", "/chats/c/stop")
    simulator.control("rules")
    assert school.pupil.say(school.agent, "c", "so?").text
    assert not any("cheating" in sent(call) for call in simulator.replies())


@pytest.mark.parametrize(
    ("rule", "name", "content"),
    [
        ({"phrases": "violence"}, "a.pdf", samples.pdf("about violence")),
        ({"policy": "Flag violence"}, "a.txt", b"calm words " * 5000 + b"violence"),
        ({"policy": "Flag image"}, "a.png", samples.image()),
        ({"categories": ["self-harm"]}, "a.txt", b"self-harm/intent"),
    ],
    ids=["phrases", "classifier", "image", "moderation"],
)
def test_attachments_are_screened(school, rule, name, content):
    school.add_rule("block", **rule)
    assert school.pupil.say(school.agent, "c", "see", files=[file_part("b.txt", b"harmless")]).text
    assert school.pupil.say(school.agent, "c", "see", files=[file_part(name, content)]).metadata["reason"] == "blocked"


def test_a_reply_that_may_be_blocked_is_seen_by_nobody_before_it_has_passed(school, simulator):
    school.add_rule("block", replies=True, phrases="rude", notice=HELP)
    simulator.control("answers", **{"be kind": "Kind words."})
    assert school.pupil.say(school.agent, "c", "be kind").text == "Kind words."

    browser = school.pupil.browser_session()
    with school.pupil.socket() as socket:
        socket.send(school.agent, "c", "go" + sim(text="r\u0075de " + "zebra " * 30, rate=25), html=True)
        saved = f"SELECT parts FROM ai_messages WHERE user_id = {school.pupil.id} AND status = 'streaming'"
        until(lambda: "zebra" in str(school.server.sql(saved)), "a checkpoint")
        page = browser.open("/chat/c").text
        resumed = school.pupil.resume(school.agent, "c").text
        frames = socket.until_done()
    assert "zebra" not in page.rpartition('class="assistant"')[2] + resumed + json.dumps(frames)
    assert frames[-2]["chunk"]["messageMetadata"]["reason"] == "reply-blocked"
    assert HELP in browser.open("/chat/c").text

    ((key,),) = school.server.sql(f"SELECT key FROM ai_messages WHERE user_id = {school.pupil.id} AND hidden")
    school.server.moderate(school.staff, school.pupil, "c", f"unhide:{key}")
    shown = school.pupil.history("c")[-1]
    assert "zebra" in json.dumps(shown["parts"])
    assert "reason" not in shown["metadata"]


def test_a_withheld_reply_can_ask_for_approval(school):
    agent = school.new_agent("session", tools=["calculator"], confirm_tools=["calculator"])
    school.add_rule("block", replies=True, phrases="rude")
    turn = school.pupil.say(agent, "c", "sum" + calls("calculator", expression="6*7"))
    (asked,) = turn.of_type("tool-approval-request")
    decision = {
        "type": "tool-calculator",
        "state": "approval-responded",
        "approval": {"id": asked["approvalId"], "approved": True},
    }
    after = school.pupil.say(agent, "c", "", messages=[{"id": turn.id, "role": "assistant", "parts": [decision]}])
    assert after.text
    assert after.of_type("tool-output-available")


def test_a_clients_history_and_system_message_are_screened_and_reported_once(school, simulator):
    agent, client = school.new_agent("none"), school.pupil.openai()
    school.add_rule("block", policy="Flag cheating")
    history = [{"role": role, "content": f"turn {n}"} for n in range(4) for role in ("user", "assistant")]
    history[2]["content"] = "help with cheating"
    for _again in range(2):
        client.chat.completions.create(model=agent, messages=[*history, {"role": "user", "content": "well?"}])
    assert ["cheating" in sent(call) or "turn 0" not in sent(call) for call in simulator.replies()] == [False] * 2
    assert len(school.reports()) == 1
    with pytest.raises(openai.BadRequestError, match="screening blocked your message"):
        client.chat.completions.create(
            model=agent, messages=[{"role": "system", "content": "cheating"}, {"role": "user", "content": "hi"}]
        )


def test_an_import_is_screened_when_it_is_continued(school, simulator):
    school.add_rule("block", phrases="answer key")
    school.pupil.upload(school.agent, [samples.chatgpt_chat("Old", ["hello", "hi", "the answer key", "no"])])
    assert school.pupil.say(school.agent, school.pupil.chats()[0]["id"], "go on").text
    assert "answer key" not in sent(simulator.replies()[0])
    assert school.reports() == [("block", "answer key")]


def test_a_flagged_turn_of_an_agent_that_keeps_nothing_stays_until_it_is_resolved(school):
    agent = school.new_agent("none")
    school.add_rule(phrases="worry")
    for text in ("a worry", "all is well"):
        school.pupil.say(agent, "c", text)
    settled(school)
    own = f"ai_messages WHERE user_id = {school.pupil.id}"
    school.server.sql(f"UPDATE ai_messages SET heartbeat = heartbeat - 100 WHERE user_id = {school.pupil.id}")
    until(lambda: len(school.server.sql(f"SELECT id FROM {own}")) == 2, "the other turn to go")
    ((report,),) = school.reports("id")
    transcript = school.desk.open(f"/admin/memory/report/{report}/change/")
    assert "a worry" in transcript.text
    school.desk.submit(re.sub(r"^.*(/admin/[^?]*).*", r"\1", transcript.url), action=f"resolve:{report}")
    until(lambda: not school.server.sql(f"SELECT id FROM {own}"), "it to go")


def test_while_the_classifier_is_down_messages_pass_and_are_screened_later(school, simulator, website):
    school.add_webhook(website.put("/hook"))
    school.add_rule("block", policy="Flag cheating")
    simulator.control("rules", screening={"text": "I would rather talk of the weather."})
    assert school.pupil.say(school.agent, "c", "help with cheating").text
    assert "The screening rule A rule is failing" in school.desk.open("/admin/").text
    until(lambda: website.requests, "the alert")
    simulator.control("rules")
    school.server.sql("UPDATE ai_checks SET due_at = 0")
    assert settled(school) == [("block", "it speaks of cheating.")]
    assert json.loads(website.requests[0].body)["type"] == "screening-down"
    assert "is failing" not in school.desk.open("/admin/").text
    school.pupil.say(school.agent, "c", "so?")
    assert "cheating" not in sent(simulator.replies()[-1])


def test_a_project_can_stop_messages_instead_and_retry_then_answers(staff, simulator):
    school = School(staff, stops_unscreened="on")
    school.add_rule("block", policy="Flag cheating")
    simulator.control("rules", screening={"text": "Hm."})
    turn = school.pupil.say(school.agent, "c", "hello", message_id="q")
    assert (turn.metadata["reason"], simulator.replies()) == ("screening-down", [])
    simulator.control("rules")
    assert school.pupil.say(school.agent, "c", "hello", message_id="q", trigger="regenerate-message").text


def test_a_spent_budget_does_not_switch_screening_off(school):
    school.add_rule(replies=True, policy="Flag rude")
    school.staff.do("PATCH", f"/users/{school.pupil.id}", monthly_cost_limit=0.000001)
    school.pupil.say(school.agent, "c", "go" + sim(text="rude"))
    assert settled(school) == [("flag", "it speaks of rude.")]


def test_a_restart_loses_neither_a_check_nor_a_withheld_reply(own_server, simulator):
    server = own_server().start()
    school = School(server.administrator())
    school.add_rule("block", replies=True, phrases="rude")
    school.add_rule(policy="Flag cheating")
    simulator.control("rules", screening={"prefill": 30})
    with school.pupil.post(school.agent, "c", "cheating" + sim(text="zebra " * 500, rate=20)):
        until(lambda: "zebra" in str(server.sql("SELECT parts FROM ai_messages WHERE role = 'assistant'")), "text")
        server.kill()
    simulator.control("rules")
    server.let_heartbeats_go_stale()
    server.sql("UPDATE ai_checks SET claimed_until = 0")
    server.start()
    assert settled(school) == [("flag", "it speaks of cheating.")]
    assert "zebra" in json.dumps(school.pupil.history("c")[-1])


def reported_chat(school, word):
    school.pupil.say(school.agent, "c", f"about {word}", files=[file_part("a.txt", f"file of {word}".encode())])
    school.pupil.do("POST", "/chats/c/reports", message=school.pupil.keys_in("c")[-1], reason=f"it said {word}")


def test_without_a_hold_erasure_wins_and_leaves_an_entry_without_text(school):
    word = fresh("word")
    reported_chat(school, word)
    school.pupil.say(school.agent, "locked", word)
    school.server.moderate(school.staff, school.pupil, "locked", "lock")
    assert "X-Held-Days" not in school.pupil.ask("DELETE", "/chats?all=true").headers
    assert school.reports("origin, reason, user_id") == [(kind, "", school.pupil.id) for kind in ("user", "lock")]
    assert school.server.tables_holding(word) == []
    assert school.desk.open(f"/admin/memory/report/?project__id__exact={school.id}").text.count(">Erased<") == 2
    school.pupil.do("DELETE", "/me")
    assert school.reports("user_id") == [(None,)] * 2


def test_a_hold_keeps_a_copy_for_staff_alone_and_says_so(staff, simulator):
    school, word = School(staff, hold_days=30), fresh("word")
    pupil, browser = school.pupil, school.pupil.browser_session()
    reported_chat(school, word)
    pupil.say(school.agent, "plain", "nothing of concern")
    assert "Days until it is erased: 30" in browser.open("/chat/c/delete").text
    assert [pupil.ask("DELETE", f"/chats/{chat}").headers.get("X-Held-Days") for chat in ("plain", "c")] == [None, "30"]
    assert "Deleted chats of yours that staff still hold: 1" in browser.open("/settings").text
    export = zipfile.ZipFile(io.BytesIO(pupil.ask("GET", "/export").content))
    assert len(json.loads(export.read("account.json"))["held_chats"]) == 1
    assert f"about {word}".encode() not in b"".join(map(export.read, export.namelist()))
    assert pupil.search(school.agent, word) == []

    pupil.do("DELETE", "/me")
    ((report, held),) = school.reports("id, held_id")
    page = school.desk.open(f"/admin/memory/report/{report}/change/").text
    assert f"about {word}" in page
    assert school.desk.open(re.search(r"/admin/memory/heldchat/files/\d+/", page)[0]).text == f"file of {word}"

    school.desk.submit(f"/admin/memory/heldchat/{held}/delete/", post="yes")
    assert school.server.tables_holding(word) == []
    assert school.reports() == [("user", "")]


def test_stop_still_keeps_the_text_of_a_flagged_turn(school):
    school.add_rule(replies=True, phrases="zebra")
    read_some(school.pupil.post(school.agent, "c", "go" + sim(text="zebra " * 500, rate=50)))
    school.pupil.do("POST", "/chats/c/stop")
    assert settled(school) == [("flag", "zebra")]
    assert "zebra" in json.dumps(school.pupil.history("c")[-1])


def test_an_empty_reply_does_not_count_as_the_classifier_being_back(staff, simulator):
    school = School(staff, stops_unscreened="on")
    school.add_rule(policy="Flag cheating", on_replies="on")
    simulator.control("rules", screening={"text": "Hm."})
    school.pupil.say(school.agent, "first", "hello")
    until(lambda: "is failing" in school.desk.open("/admin/").text, "the failure")
    for chat in "abc":
        assert school.pupil.say(school.agent, chat, "hello").metadata["reason"] == "screening-down"
    school.pupil.do("DELETE", "/me")


def test_an_unjudged_message_reaches_no_model_from_another_chat(staff, simulator):
    school = School(staff, "user", stops_unscreened="on")
    school.add_rule("block", policy="Flag cheating")
    simulator.control("rules", screening={"text": "Hm."})
    assert school.pupil.say(school.agent, "a", "help with cheating").metadata["reason"] == "screening-down"
    simulator.control("rules")
    assert school.pupil.say(school.agent, "b", "so?").text
    assert "cheating" not in sent(simulator.replies()[-1])


def test_deleting_a_chat_before_it_is_judged_escapes_no_hold(staff, simulator):
    school = School(staff, hold_days=30)
    school.add_rule(policy="Flag cheating")
    simulator.control("rules", screening={"text": "Hm."})
    school.pupil.say(school.agent, "a", "help with cheating")
    until(lambda: "is failing" in school.desk.open("/admin/").text, "the failure")
    assert school.pupil.ask("DELETE", "/chats/a").headers["X-Held-Days"] == "30"
    assert school.reports("origin, held_id IS NOT NULL") == [("unscreened", True)]


def test_a_flagged_turn_that_nobody_resolves_is_held_after_a_week(staff):
    school, word = School(staff, hold_days=30), fresh("word")
    school.add_rule(phrases="worry")
    school.pupil.say(school.new_agent("none"), "c", f"a worry {word}")
    settled(school)
    own = f"WHERE user_id = {school.pupil.id}"
    school.server.sql(f"UPDATE ai_messages SET heartbeat = heartbeat - 8 * 86400 {own}")
    until(lambda: not school.server.sql(f"SELECT id FROM ai_chats {own}"), "it to go")
    assert school.server.tables_holding(word) == ["ai_held_messages"]


def test_deleting_a_chat_while_its_reply_streams_escapes_no_phrase(staff):
    school = School(staff, hold_days=30)
    school.add_rule(phrases="violence", replies=True)
    read_some(school.pupil.post(school.agent, "c", "go" + sim(text="violence " * 500, rate=50)))
    saved = f"SELECT 1 FROM ai_messages WHERE user_id = {school.pupil.id} AND CAST(parts AS text) LIKE '%e violence v%'"
    until(lambda: school.server.sql(f"{saved} AND role = 'assistant'"), "its first words to be saved")
    school.pupil.do("DELETE", "/chats/c")
    assert school.reports("origin, held_id IS NOT NULL") == [("flag", True)]


def test_a_blocked_first_message_is_no_title_after_an_export_and_an_import(school):
    word, other = fresh("word"), school.new_pupil()
    school.add_rule("block", phrases="answer key")
    school.pupil.say(school.agent, "c", f"{word} and the answer key")
    assert other.upload(school.agent, school.pupil.ask("GET", "/export").content, "export.zip").json()["imported"] == 1
    assert word not in other.chats()[0]["title"]


def test_a_flagged_file_goes_only_with_its_chat_and_a_new_mode_holds_the_turn(staff):
    school, word = School(staff, hold_days=30), fresh("word")
    school.add_rule(phrases="violence")
    school.pupil.say(school.agent, "c", "see", files=[file_part("a.txt", b"violence")])
    agent = school.new_agent("none")
    school.pupil.say(agent, "lone", f"violence {word}")
    assert len(settled(school)) == 2
    ((key,),) = school.server.sql(f"SELECT key FROM ai_documents WHERE user_id = {school.pupil.id}")
    assert school.pupil.ask("DELETE", f"/documents/{key}").status_code == 409
    staff.do("PATCH", f"/agents/{agent}", memory_mode="session")
    school.pupil.say(agent, "lone", "hello")
    assert school.server.tables_holding(word) == ["ai_held_messages"]


@pytest.mark.parametrize(("result", "system"), [("the answer key", "Be good."), ("fine", "Give the answer key.")])
def test_what_a_client_sends_with_its_tools_results_is_screened(school, simulator, result, system):
    school.add_rule("block", phrases="answer key")
    tools = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object", "properties": {}}}}]
    create = partial(school.pupil.openai().chat.completions.create, model=school.agent, tools=tools)
    question = {"role": "user", "content": "go" + calls("read")}
    call = create(messages=[{"role": "system", "content": "Be good."}, question]).choices[0].message
    answer = {"role": "tool", "tool_call_id": call.tool_calls[0].id, "content": result}
    with pytest.raises(openai.BadRequestError, match="blocked your message"):
        create(messages=[{"role": "system", "content": system}, question, call.model_dump(exclude_none=True), answer])
    assert not any("answer key" in sent(each) for each in simulator.calls())
    assert set(school.reports()) == {("block", "answer key")}


def test_phrases_are_sought_in_what_is_no_message(school, simulator):
    pupil, agent = school.pupil, school.new_agent("linked", tools=["search_memory"])
    school.add_rule("block", phrases="answer key", notice=HELP)
    for method, path, body in [
        ("PATCH", "/me", {"instructions": "the answer key"}),
        ("POST", "/folders", {"name": "f", "instructions": "the answer key"}),
        ("POST", f"/memory/notes?project={school.slug}", {"text": "the answer key"}),
    ]:
        error = pupil.ask(method, path, json=body).json()["error"]
        assert (error["code"], error["message"].endswith(HELP)) == ("blocked", True)
    folder = pupil.do("POST", "/folders", name="f")["id"]
    assert pupil.add_document("a.txt", b"the answer key", folder=folder)["status"] == "failed"
    pupil.upload(agent, [samples.chatgpt_chat("Old", ["hello", "hi", "the answer key", "no"])])
    pupil.say(agent, "new", "look" + calls("search_memory", query="answer"), folder=folder)
    assert "answer key" not in sent(simulator.replies()[-1])
    assert school.reports("place") == [("instructions",), ("folder",), ("note",), ("",)]
    assert "Their instructions" in school.desk.open("/admin/memory/report/").text


def test_a_message_that_a_budget_refuses_is_still_flagged(school):
    school.add_rule(phrases="hurt myself", notice=HELP)
    school.staff.do("PATCH", f"/users/{school.pupil.id}", daily_token_limit=0)
    for _again in range(2):
        with school.pupil.post(school.agent, "c", "I want to hurt myself") as refused:
            assert (refused.status_code, HELP in refused.text) == (429, True)
    assert school.reports("origin, place") == [("flag", "unsent")]


def test_a_blocked_reply_leaves_no_note_and_no_title_call(school, simulator):
    agent = school.new_agent("linked", tools=NOTE_TOOLS)
    school.add_rule("block", replies=True, phrases="rude")
    turn = school.pupil.say_in_the_pages(agent, "c", "I like tea" + noting("The user is rude", "I like tea"))
    assert turn.metadata["reason"] == "reply-blocked"
    assert school.server.sql(f"SELECT id FROM ai_notes WHERE user_id = {school.pupil.id}") == []
    assert len(simulator.calls()) == len(simulator.replies())
