"""The moderators' queue of reported replies."""

import pytest

from memory.models import AuditEntry, Message, Report, Status, User
from tests.staff.conftest import new_chat, signed_in
from tests.staff.test_admin import act


def owner_can_read_the_reply(cast):
    messages = signed_in(cast.owner).get("/api/v1/chats/c/messages").json()["results"]
    return any(message["role"] == "assistant" and message["parts"] for message in messages)


def actions_of(moderator):
    return list(AuditEntry.objects.filter(actor=moderator).order_by("id").values_list("action", flat=True))


def test_hiding_resolves_the_report_and_can_be_undone(cast):
    desk = signed_in(cast.moderator)
    act(desk, "report", "hide", cast.report)
    assert Report.objects.get().resolved
    assert not owner_can_read_the_reply(cast)
    assert "SECRET WORDS" in desk.get("/admin/memory/report/").text

    act(desk, "report", "unhide", cast.report)
    assert owner_can_read_the_reply(cast)
    assert actions_of(cast.moderator) == ["hide", "list-reports", "unhide"]


def test_resolving_leaves_the_reply_and_each_new_report_is_kept(cast):
    act(signed_in(cast.moderator), "report", "resolve", cast.report)
    assert Report.objects.get().resolved
    assert owner_can_read_the_reply(cast)
    assert actions_of(cast.moderator) == ["resolve"]

    for reason in ("still rude", "and wrong", "and wrong"):
        again = {"message": cast.reply.key, "reason": reason}
        signed_in(cast.owner).post("/api/v1/chats/c/reports", again, "application/json")
    stored = Report.objects.order_by("id").values_list("reason", "resolved")
    assert list(stored) == [("rude", True), ("still rude", False), ("and wrong", False)]
    transcript = signed_in(cast.moderator).get(f"/admin/memory/chat/{cast.chat.pk}/change/").text
    assert (transcript.count("Reported by its user"), transcript.count('value="resolve:')) == (3, 2)


@pytest.mark.parametrize("action", ["resolve", "hide", "suspend"])
def test_a_moderator_cannot_act_on_a_report_about_staff(cast, action):
    theirs = new_chat(cast.administrator)
    act(signed_in(cast.moderator), "report", action, theirs.report)
    assert not Report.objects.filter(resolved=True).exists()
    assert not User.objects.filter(is_active=False).exists()


def test_the_queue_suspends_only_the_reported_user(cast):
    act(signed_in(cast.moderator), "report", "suspend", cast.report)
    assert list(User.objects.filter(is_active=False)) == [cast.owner]


def test_a_moderator_stops_a_reply_that_no_process_answers_for(cast):
    Message.objects.filter(pk=cast.reply.pk).update(status=Status.AWAITING_APPROVAL)
    act(signed_in(cast.moderator), "chat", "stop", cast.chat)
    assert Message.objects.get(pk=cast.reply.pk).status == Status.STOPPED
    assert actions_of(cast.moderator) == ["stop"]


def test_only_a_reply_can_be_reported(cast):
    own_words = {"message": cast.question.key, "reason": "oops"}
    assert signed_in(cast.owner).post("/api/v1/chats/c/reports", own_words, "application/json").status_code == 400
    assert Report.objects.count() == 1
