"""Each fault of a chat request has its code, which programs rely on."""

import pytest

from chat.conversations.exchange import Decisions
from chat.errors import Refusal
from chat.web import chat_request

TEXT = {"type": "text", "text": "hello"}
FILE = {"type": "file", "url": "data:,a"}


def question(*parts, **fields):
    return {"messages": [{"id": "m", "role": "user", "parts": list(parts)} | fields]}


def answer(approval, **fields):
    part = {"state": "approval-responded", "approval": approval}
    return {"messages": [{"id": "r", "role": "assistant", "parts": [part]} | fields]}


def parse(body):
    return chat_request.parse(body, options=body)


@pytest.mark.parametrize(
    ("body", "code", "named"),
    [
        ([], "invalid", "JSON object"),
        ({}, "invalid", "messages"),
        ({"messages": []}, "invalid", "messages"),
        ({"messages": ["a"]}, "invalid", "messages"),
        (question(TEXT) | {"trigger": None}, "invalid", "trigger"),
        (question(TEXT) | {"id": 7}, "invalid_id", "id must"),
        (question(TEXT) | {"id": "a\n"}, "invalid_id", "id must"),
        (question(TEXT) | {"id": "\ud83d"}, "invalid_id", "id must"),
        (question(TEXT) | {"messageId": "a" * 65}, "invalid_id", "messageId"),
        (question(TEXT, id=None), "invalid_id", "message's id"),
        (question(TEXT, role="system"), "not_user", "user's"),
        (question(TEXT, role="assistant"), "not_user", "user's"),
        (question(parts=None), "invalid", "parts"),
        (question("a"), "invalid", "parts"),
        (question({"type": "source-url"}), "unsupported_part", "text and file"),
        (question({"type": ["text"]}), "unsupported_part", "text and file"),
        (question({"type": "text"}), "invalid", "string"),
        (question({"type": "text", "text": "a" * 200_001}), "message_too_long", "200,000"),
        (question(*[TEXT] * 101), "message_too_long", "200,000"),
        (question(*[FILE] * 11), "too_many_files", "10"),
        (question({"type": "text", "text": " \0"}), "blank_message", "blank"),
        (question({"type": "file"}), "invalid", "url"),
        (question({"type": "file", "url": "https://example.org/a"}), "not_data_url", "data URL"),
        (question({"type": "file", "url": "data:;base64,?"}), "not_data_url", "base64"),
        (question(TEXT) | {"locale": "en; tier gold"}, "invalid", "locale"),
        (question(TEXT) | {"timeZone": "Mars/Olympus"}, "invalid", "timeZone"),
        (answer(None), "invalid", "approved"),
        (answer({"id": "a", "approved": 1}), "invalid", "approved"),
        (answer({"approved": True}), "invalid_id", "approval's id"),
        (answer({"id": "a", "approved": True}, id="no good"), "invalid_id", "message's id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_has_its_code_and_is_named(body, code, named):
    with pytest.raises(Refusal) as refused:
        parse(body)
    assert (refused.value.status, refused.value.code) == (400, code)
    assert named in str(refused.value)


def test_only_the_ids_of_earlier_messages_are_read():
    earlier = [{"id": "first", "parts": 7}, {"id": "no good"}, {}, {"id": "second", "role": "robot"}]
    request = parse({"id": None, "messages": [*earlier, *question({"type": "text", "text": "a\ud83d"})["messages"]]})
    assert request.ancestors == ["second", "first"]
    assert request.texts == ["a\ufffd"]
    assert (request.chat_id, request.locale, request.time_zone) == ("", "en", "UTC")


def test_a_decision_may_be_for_an_earlier_message():
    messages = [*answer({"id": "a", "approved": False, "reason": "x" * 2000})["messages"], *question(TEXT)["messages"]]
    approval = {"id": "a", "approved": False, "reason": "x" * 1000}
    request = parse({"id": "c", "messageId": "r", "messages": messages})
    assert request == Decisions(chat_id="c", message_id="r", approvals={"a": approval})
