"""What each app's reader makes of tool calls, files and times, which every app writes in its own way."""

import html
import json
from datetime import UTC, datetime

import pytest

from chat.transfer.formats import chatgpt, chatgpt_markup, claude, librechat, open_webui, pieces
from memory import references

ARGUMENTS = {"city": "عمّان"}
ENCODED = json.dumps(ARGUMENTS)


def from_claude(*content, **message):
    chat = {"chat_messages": [{"sender": "assistant", "content": list(content)} | message]}
    return claude.read(chat).nodes[0]


def from_librechat(*content):
    return librechat.read({"conversationId": "1", "messages": [{"content": list(content)}]}).nodes[0]


def from_open_webui(**message):
    return open_webui.read({"history": {}, "messages": [{"role": "assistant"} | message]}).nodes[0]


def from_chatgpt(**content):
    message = {"author": {"role": "assistant"}, "content": content}
    return chatgpt.read({"mapping": {"a": {"message": message}}}).nodes[0]


def as_attribute(text):
    return html.escape(json.dumps(text))


# One reply in every format: a call of `weather`, its result, and then the answer.
REPLIES = {
    "claude": lambda: from_claude(
        {"type": "tool_use", "name": "weather", "input": ARGUMENTS},
        {"type": "tool_result", "content": [{"text": "Sunny"}]},
        {"type": "text", "text": "Go out."},
    ),
    "librechat": lambda: from_librechat(
        {"type": "tool_call", "tool_call": {"id": "a", "name": "weather", "args": ENCODED, "output": "Sunny"}},
        None,
        {"type": "text", "text": {"value": "Go out."}},
    ),
    "open-webui": lambda: from_open_webui(
        output=[
            {"type": "function_call", "call_id": "a", "name": "weather", "arguments": ENCODED},
            {"type": "function_call_output", "call_id": "a", "output": [{"text": "Sunny"}]},
            {"type": "message", "content": [{"text": "Go "}, {"text": "out."}]},
        ]
    ),
    "older open-webui": lambda: from_open_webui(
        content=f'<details type="tool_calls" id="a" name="weather" arguments="{as_attribute(ENCODED)}" '
        f'result="{as_attribute("Sunny")}">\n<summary>Tool Executed</summary>\n</details>\nGo out.'
    ),
}


@pytest.mark.parametrize("app", REPLIES)
def test_a_tool_call_comes_with_its_result_and_the_answer_is_a_new_step(app):
    call, step, answer = REPLIES[app]().parts
    assert (call["type"], call["state"]) == ("tool-weather", "output-available")
    assert (call["input"], call["output"]) == (ARGUMENTS, "Sunny")
    assert step == {"type": "step-start"}
    assert answer == {"type": "text", "text": "Go out."}


def test_a_failed_call_stays_failed_and_one_with_no_result_is_closed():
    asked = {"type": "tool_use", "name": "weather", "input": "Amman"}
    failed, _, unanswered, _ = from_claude(
        asked, {"type": "tool_result", "content": "No.", "is_error": True}, asked
    ).parts
    assert (failed["state"], failed["errorText"]) == ("output-error", "No.")
    assert (unanswered["state"], unanswered["input"]) == ("output-available", {"input": "Amman"})


def test_another_apps_search_memory_is_not_read_as_references_to_stored_messages():
    call, _ = pieces.tool_parts("a", "search_memory", {}, {"results": ["a key"]})
    assert references.for_the_model(None, [call]) == [call]


def test_claudes_pasted_text_becomes_a_file_and_a_file_that_is_missing_says_so():
    pasted = from_claude(sender="human", text="Read it.", attachments=[{"extracted_content": "Zürich"}])
    assert [(upload.name, upload.data) for upload in pasted.uploads] == [("pasted.txt", "Zürich".encode())]
    missing = from_claude(sender="human", text="See it.", files=[{"file_name": "a.png"}])
    assert missing.missing_files == ["a.png"]
    read = {"file_name": "b.txt", "extracted_content": "b"}
    both = from_claude(
        sender="human", attachments=[read], files=[{"file_name": "a.png"}], files_v2=[{"file_name": "a.png"}, read]
    )
    assert ([upload.name for upload in both.uploads], both.missing_files) == (["b.txt"], ["a.png"])


def test_open_webui_loses_no_answer_and_no_image():
    def node(**message):
        return open_webui.read({"messages": [message]}).nodes[0]

    output = [{"type": "reasoning", "content": "Hm."}, {"type": "code_interpreter"}]
    reply = node(role="assistant", content="Yes.", output=output)
    assert ([part["text"] for part in reply.parts], len(reply.left_out)) == (["Hm.", "Yes."], 1)
    images = [{"type": "image_url", "image_url": {"url": url}} for url in ("data:image/png;base64,AAAA", "/a.png")]
    question = node(role="user", content=images, files=[{"file": "abc"}])
    assert (len(question.uploads), len(question.missing_files)) == (1, 2)


def test_what_an_export_holds_once_is_not_repeated():
    calls = [{"type": "function_call", "call_id": "a", "name": "f"}] * 50
    output = [*calls, {"type": "function_call_output", "call_id": "a", "output": "x" * 9000}]
    assert len(str(open_webui.read({"messages": [{"role": "assistant", "output": output}]}).nodes[0].parts)) < 20_000
    canvas = chatgpt_markup.Canvas()
    canvas.written_by(json.dumps({"type": "code/" + "x" * 9000, "content": ""}))
    assert len(canvas.written_by(json.dumps({"updates": [{}] * 50 + ["odd"]}))) < 9000


def test_librechats_citations_leave_no_marks():
    message = {"text": "\ue203Rain.\ue204\ue202turn0search0 Go.\\ue202turn1news2"}
    assert librechat.read({"conversationId": "c", "messages": [message]}).nodes[0].parts[0]["text"] == "Rain. Go."


def test_chatgpts_code_and_images():
    code = from_chatgpt(content_type="code", language="python", text="print(1)")
    assert code.parts[0]["text"] == "```python\nprint(1)\n```"
    mixed = from_chatgpt(content_type="multimodal_text", parts=[{"content_type": "image_asset_pointer"}, None, "A cat"])
    assert mixed.parts[0]["text"] == "[An image, which was not imported]\n\nA cat"


@pytest.mark.parametrize("written", [1.7e9, 1.7e12, 1.7e18, "2023-11-14T22:13:20", "2023-11-15T01:13:20+03:00"])
def test_a_time_is_the_same_in_any_unit(written):
    assert pieces.moment(written) == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)


@pytest.mark.parametrize("written", [0, -1, 1e30, float("nan"), None, [], "soon", "0001-01-01T00:00:00"])
def test_what_is_no_time_is_left_out(written):
    assert pieces.moment(written) is None


@pytest.mark.parametrize(
    ("marker", "words"),
    [
        ('entity|["city","Ljubljana","a capital"]', "Ljubljana"),
        ('product_entity|["turn0product1","Kettle"]', "Kettle"),
        ("url|the map|https://a.org", "[the map](https://a.org)"),
        ("video|A talk|turn0youtube1", "A talk"),
        ('genui|{"math_block_widget":{"content":"x^2"}}', "$$x^2$$"),
        ("cite|turn0search2|turn0search3", ""),
        ('image_group|{"query":["lakes"]}', ""),
        ("entity|not JSON", ""),
        ('entity|["book","The "Odyssey"","a poem"]', 'The "Odyssey"'),
        ('genui|{"math_block":"a^2"}', "$$a^2$$"),
        ('products|{"selections":[["turn0product1","Kettle"]]}', "\n- Kettle"),
    ],
)
def test_chatgpts_markers_leave_only_the_words_of_the_sentence(marker, words):
    text = "See \ue200" + marker.replace("|", "\ue202") + "\ue201.【3†source】\ue200cite\ue202turn0"
    assert from_chatgpt(content_type="text", parts=[text]).parts[0]["text"] == f"See {words}."
