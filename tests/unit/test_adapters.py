"""What the simulator does not show: quirks of real servers, older models and prices."""

import asyncio

import pytest

from chat.calls.draft import Draft
from chat.providers import configured, prices
from chat.providers.base import Report, Request
from chat.providers.chat_completions import ChatCompletions, ChunkReader
from chat.providers.description import describe
from chat.providers.local import smollm, source
from chat.providers.local.provider import LocalModel
from memory import parts, prompt, tool_calls
from memory.blocks import StoredMessage
from memory.cache import Marks
from memory.models import Agent
from memory.prompt import Preamble, Prefix

PREFIX = Prefix("own", "model", "Be brief.", '[{"description":"","name":"t","parameters":{}}]')
QUESTION = StoredMessage("user", [parts.text_part("q")])


def read(deltas, reader=ChunkReader):
    async def feed():
        draft = Draft()
        draft.begin_step(PREFIX.origin, prompt.build(PREFIX, Preamble(), [QUESTION]).tip, {})
        reading = reader(draft, Report())
        for delta in deltas:
            reading.read({"choices": [{"delta": delta}]})
        reading.close()
        return draft.snapshot()[1:]

    return asyncio.run(feed())


def body(provider, static, messages):
    return provider.body(
        Request(prompt.build(static, Preamble(), messages), Marks(newest=0), True, "key", "user", effort=static.effort)
    )


def test_opaque_fields_go_back_to_the_model_that_made_them_only():
    signed = {"google": {"thought_signature": "opaque"}}
    call = {"index": 0, "id": "a", "function": {"name": "t", "arguments": "{}"}, "extra_content": signed}
    thought, asked = read([{"reasoning": "hm"}, {"tool_calls": [call]}])
    history, provider = (
        [QUESTION, StoredMessage("assistant", [thought, tool_calls.succeed(asked, "r")])],
        ChatCompletions("own", "", "", ""),
    )
    replayed = body(provider, PREFIX, history)["messages"][2]
    assert replayed["tool_calls"][0]["extra_content"] == signed
    assert replayed["reasoning"] == "hm"
    assert "opaque" not in str(body(provider, Prefix("own", "other", "", PREFIX.tools_json), history))


def test_calls_that_share_an_index_or_have_bad_arguments():
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "t", "arguments": '{"n":'}},
        {"index": 0, "function": {"arguments": "1}"}},
        {"index": 0, "id": "b", "function": {"name": "t", "arguments": "{oops"}},
    ]
    found = read([{"tool_calls": [piece]} for piece in pieces])
    assert [(p["input"], p["state"]) for p in found] == [({"n": 1}, "input-available"), ({}, "output-error")]


def test_turns_alternate_even_after_a_reply_with_no_text():
    messages = body(ChatCompletions("own", "", "", ""), PREFIX, [QUESTION, StoredMessage("assistant", []), QUESTION])[
        "messages"
    ]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]


def test_older_openai_models_get_no_breakpoints():
    old = body(configured()["openai"], Prefix("openai", "gpt-4.1", "Be brief."), [QUESTION])
    assert "breakpoint" not in str(old)
    assert "reasoning" not in old
    assert old["prompt_cache_retention"] == "24h"


def test_smollm_gets_the_context_line_as_a_message_of_its_own():
    question = StoredMessage("user", QUESTION.parts, "<context>Monday</context>")
    messages = body(LocalModel("local", "", "", "135M"), Prefix("local", "model", "Be brief."), [question])["messages"]
    assert [(m["role"], m["content"]) for m in messages] == [
        ("system", "Be brief."),
        ("system", "Monday"),
        ("user", "q"),
    ]


def test_smollm_gets_its_earlier_calls_and_their_results_as_text():
    call = tool_calls.succeed(tool_calls.new("t", "a", {"n": 1}), "42")
    request = body(LocalModel("local", "", "", "135M"), PREFIX, [QUESTION, StoredMessage("assistant", [call])])
    system, _question, asked, result = (message["content"] for message in request["messages"])
    assert "tools" not in request
    assert system.startswith("Be brief.")
    assert '"name": "t"' in system
    assert asked == '<tool_call>[{"name": "t", "arguments": {"n": 1}}]</tool_call>'
    assert "42" in result


@pytest.mark.parametrize(("effort", "sent"), [("minimal", "low"), ("high", "high")])
def test_claude_gets_the_nearest_effort_that_it_has(effort, sent):
    agent = Agent(provider="anthropic", model="claude-sonnet-5-5")
    request = body(configured()["anthropic"], Prefix(agent.provider, agent.model, "", effort=effort), [QUESTION])
    assert request["output_config"] == {"effort": sent}
    assert sent in describe(agent).efforts


def test_smollms_tagged_calls_become_tool_calls_and_other_text_stays():
    text = 'a < b <tool_call>[{"name": "t", "arguments": {"n": 1}}]</tool_call>'
    found = read([{"content": letter} for letter in text], smollm.TaggedCallReader)
    assert [found[0]["text"], found[1]["type"], found[1]["input"]] == ["a < b ", "tool-t", {"n": 1}]
    assert read([{"content": "<tool_call>[oops"}], smollm.TaggedCallReader)[0]["text"] == "<tool_call>[oops"


@pytest.mark.parametrize(
    ("setting", "url"),
    [
        ("360m", "HuggingFaceTB/SmolLM2-360M-Instruct/resolve/main/"),
        ("owner/repo/q4/a.gguf", "owner/repo/resolve/main/q4/a.gguf"),
    ],
)
def test_naming_the_built_in_model(setting, url):
    assert (model := source.parse(setting)).url(model.file).endswith(url)


@pytest.mark.parametrize(
    ("fields", "rates"),
    [
        ({"provider": "anthropic", "model": "claude-sonnet-5-5"}, (2, 10, 0.1, 2.5)),
        ({"provider": "anthropic", "model": "claude-sonnet-5-5", "cache_ttl": "long"}, (2, 10, 0.1, 4)),
        ({"provider": "openai", "model": "gpt-6.1-sol", "cache_ttl": "long"}, (2, 10, 0.1, 5)),
        ({"provider": "anthropic", "model": "unheard-of", "input_price": 4, "output_price": 8}, (4, 8, 0.4, 5)),
        ({"provider": "anthropic", "model": "unheard-of"}, None),
    ],
)
def test_prices(fields, rates):
    agent = Agent(**fields)
    assert describe(agent).rates(long_cache=agent.has_long_cache) == (rates and prices.Rates(*rates))


def test_content_that_comes_as_parts():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    found = read([{"content": [thinking]}, {"content": [{"type": "text", "text": "a"}]}, {"content": "b"}])
    assert [(part["type"], part["text"]) for part in found] == [("reasoning", "hm"), ("text", "ab")]


def test_signed_details_are_sent_only_under_their_own_prefix():
    call = {"index": 0, "id": "a", "function": {"name": "t", "arguments": "{}"}}
    details, asked = read([{"reasoning_details": [{"signature": "signed"}]}, {"tool_calls": [call]}])
    history = [QUESTION, StoredMessage("assistant", [details, tool_calls.succeed(asked, "r")])]
    provider, changed = ChatCompletions("own", "", "", ""), Prefix("own", "model", "New.", PREFIX.tools_json)
    assert body(provider, PREFIX, history)["messages"][2]["reasoning_details"] == [{"signature": "signed"}]
    assert "signed" not in str(body(provider, changed, history))


def test_openai_reasoning_is_not_sent_with_text_that_was_stopped_midway():
    static = Prefix("openai", "gpt-6.1-sol", "")
    data = {"origin": static.origin, "prefix": prompt.build(static, Preamble(), [QUESTION]).tip, "data": {"id": "rs"}}
    stopped = StoredMessage(
        "assistant", [parts.with_replay_data(parts.text_part("", parts.Kind.REASONING), data), parts.text_part("a")]
    )
    assert body(configured()["openai"], static, [QUESTION, stopped])["input"][1:] == [
        {"role": "assistant", "content": "a"}
    ]
