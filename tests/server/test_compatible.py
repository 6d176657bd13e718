"""OpenAI's own SDK against /v1: what it may ask for, and how it is answered."""

import base64
import json

import openai
import pytest
import requests

from tests.support import samples
from tests.support.client import calls, fresh, noting, sent, sim, text_of
from tests.support.openai_client import Talk, cached, function, said
from tests.support.processes import until

HELLO = [said("user", "hello")]


def wanting(*names):
    return [{"name": name, "input": {"city": "Amman", "expression": "6*7"}} for name in names]


@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
def test_three_turns_with_tool_calls_land_as_one_chat_and_read_from_the_cache(
    user, staff, simulator, provider, streams
):
    agent = staff.new_agent(provider, tools=["calculator"], max_steps=2)
    tools = [function("weather", strict=True), function("time", strict=True)]
    talk = Talk(user.openai(), agent, said("developer", "Be brief."), streams=streams, tools=tools)
    answers = [talk.ask()]
    own = {"name": "calculator", "input": {"expression": "6*7"}}
    rounds = [[*wanting("weather", "time"), own], [own], wanting("weather")]
    answers.append(talk.ask("Is it warm?" + sim(tools=rounds, think="Hm.", preamble="Looking.")))
    (choice,) = answers[-1].choices
    assert (choice.finish_reason, [call.function.name for call in choice.message.tool_calls]) == (
        "tool_calls",
        ["weather", "time"],
    )
    assert json.loads(choice.message.tool_calls[0].function.arguments)["city"] == "Amman"
    answers += [talk.give_results("warm", "noon"), talk.give_results("still warm"), talk.ask()]

    assert [answer.choices[0].finish_reason for answer in answers] == [
        "stop",
        "tool_calls",
        "tool_calls",
        "stop",
        "stop",
    ]
    assert all(text in sent(simulator.calls()[-1]) for text in ("Be brief.", "noon", "still warm", '"42"'))
    assert all(
        later["read"] == earlier["total"]
        for earlier, later in zip(simulator.calls(), simulator.calls()[1:], strict=False)
    )
    assert sum(answer.usage.prompt_tokens for answer in answers) == sum(call["total"] for call in simulator.calls())
    assert sum(map(cached, answers)) == sum(call["read"] for call in simulator.calls())
    assert all(each.usage.total_tokens == each.usage.prompt_tokens + each.usage.completion_tokens for each in answers)
    (chat,) = user.chats()
    assert (chat["via"], len(user.history(chat["id"]))) == ("An app", 6)
    assert len(user.server.sql(f"SELECT 1 FROM ai_endpoint_versions WHERE system_prompt LIKE '%{agent}%'")) == 1


def test_a_system_message_follows_the_agents_prompt_and_is_not_part_of_it(user, staff, simulator):
    Talk(user.openai(), staff.new_agent(), said("system", "Speak like a pirate.")).ask()
    body = simulator.calls()[0]["body"]
    assert "pirate" not in str(body["system"])
    assert "pirate" in body["messages"][0]["content"][0]["text"]


def test_the_stream_is_shaped_as_openais(user, agent):
    body = {"model": agent, "stream": True, "tools": [function("weather")]}
    messages = [said("user", "go" + sim(tools=[wanting("weather", "weather")], preamble="Well"))]
    response = user.ask("POST", f"{user.server.url}/v1/chat/completions", json=body | {"messages": messages})
    *events, last = [line.removeprefix("data: ") for line in response.text.split("\n\n") if line]
    deltas = [json.loads(event)["choices"][0]["delta"] for event in events]
    assert (deltas[0]["role"], last) == ("assistant", "[DONE]")
    assert [call["index"] for delta in deltas for call in delta.get("tool_calls", ())] == [0, 1]
    assert [(chat["id"], chat["via"]) for chat in user.chats()] == [(response.headers["X-Chat-Id"], "API")]


@pytest.mark.parametrize("mode", ["session", "none"])
def test_images_and_files_arrive_and_are_known_again(user, staff, simulator, mode):
    def data_url(media_type, data):
        return f"data:{media_type};base64,{base64.b64encode(data).decode()}"

    talk = Talk(user.openai(), staff.new_agent(memory_mode=mode))
    image = {"type": "image_url", "image_url": {"url": data_url("image/png", samples.image())}}
    file = {"type": "file", "file": {"filename": "list.txt", "file_data": data_url("text/plain", b"Invoice 4711")}}
    talk.ask([image, file, {"type": "text", "text": "What are these?"}])
    talk.ask()
    assert all(text in sent(call) for call in simulator.calls() for text in ("image/png", "Invoice 4711"))
    assert len(user.chats()) == (mode == "session")


def test_limits_effort_and_a_schema_reach_each_provider(user, staff, simulator, provider):
    schema = {"type": "object", "properties": {"why": {"type": "string"}, "answer": {"type": "string"}}}
    wanted = {"type": "json_schema", "json_schema": {"name": "out", "schema": schema, "strict": True}}
    talk = Talk(user.openai(), staff.new_agent(provider, tools=["calculator"]), reasoning_effort="low", temperature=0.2)
    steps = sim(
        tools=[[{"name": "calculator", "input": {"expression": "1"}}]], preamble="Counting.", text='{"why": "a"}'
    )
    assert talk.ask("go" + steps, response_format=wanted, max_tokens=77).choices[0].message.content == '{"why": "a"}'
    talk.ask(max_completion_tokens=88)
    first, _second, third = map(sent, simulator.calls())
    assert (json.dumps(schema) in first, json.dumps(schema) in third) == (True, False)
    assert all(text in first for text in ('tokens": 77', 'effort": "low"'))
    assert 'tokens": 88' in third
    assert "temperature" not in first
    assert len(user.chats()) == 1


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {"provider": "openai"},
            '"tool_choice": {"type": "function", "name": "weather"}, "parallel_tool_calls": false',
        ),
        ({"provider": "selfhosted"}, '"tool_choice": {"type": "function", "function": {"name": "weather"}}'),
        ({"model": "claude-haiku-4-5"}, '{"type": "tool", "name": "weather", "disable_parallel_tool_use": true}'),
        ({}, "You must answer by calling the tool weather"),
    ],
)
def test_a_forced_tool_is_asked_for_as_each_model_allows(user, staff, simulator, fields, expected):
    talk = Talk(user.openai(), staff.new_agent(**fields), tools=[function("weather")], parallel_tool_calls=False)
    talk.ask("go" + calls("weather"), tool_choice={"type": "function", "function": {"name": "weather"}})
    assert expected in sent(simulator.calls()[0])
    assert talk.give_results("warm", tool_choice="none").choices[0].finish_reason == "stop"


def test_text_ends_at_a_stop_sequence_and_the_call_is_cancelled(user, staff, simulator, provider):
    talk = Talk(user.openai(), staff.new_agent(provider), streams=True)
    answer = talk.ask("go" + sim(text="one two THE END" + " more" * 500, rate=100), stop=["\n", "THE END"])
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("one two ", "stop")
    until(lambda: simulator.calls()[0].get("cancelled"), "the call to be cancelled")
    assert talk.ask("go" + sim(text="nearly THE"), stop="THE END").choices[0].message.content == "nearly THE"
    assert cached(talk.ask("go" + sim(text="all at once THE END"), stop="THE END")) == simulator.calls()[-1]["read"]
    assert len(user.chats()) == 1


def test_a_tools_schema_may_refer_to_itself(user, agent):
    endless = function("f", parameters={"anyOf": [{"$ref": "#"}] * 200})
    assert Talk(user.openai(), agent, tools=[endless]).ask().choices[0].finish_reason == "stop"


def test_each_parameter_that_is_not_honoured_is_refused_by_its_name(user, agent, simulator):
    faults = {
        "n": 2,
        "logprobs": True,
        "audio": {"voice": "alloy"},
        "functions": [],
        "made_up": 1,
        "max_tokens": 0,
        "stop": [1],
        "reasoning_effort": "minimal",
        "tool_choice": "required",
        "tools": [{"type": "custom", "custom": {"name": "x"}}],
        "response_format": {"type": "json_schema"},
        "stream": "yes",
    }
    wrong_messages = [
        [],
        [said("assistant", "hi")],
        [said("user", " ")],
        [said("robot", "hi")],
        [said("user", [{"type": "input_audio"}])],
        [said("user", [{"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}])],
        [*HELLO, {"role": "tool", "tool_call_id": "x", "content": "y"}],
        [*HELLO, {"role": "assistant", "tool_calls": [{"id": "x", "function": {"name": "f", "arguments": "{}"}}]}],
    ]
    client = user.openai()
    broken = ("tools", [function("f", parameters={"anyOf": [{"required": True}]})])
    for name, value in [*faults.items(), broken, *(("messages", messages) for messages in wrong_messages)]:
        with pytest.raises(openai.BadRequestError) as refused:
            client.chat.completions.create(model=agent, messages=HELLO, extra_body={name: value})
        assert refused.value.param.startswith(name)
        assert name in refused.value.message
    assert (simulator.calls(), user.chats()) == ([], [])
    client.chat.completions.create(
        model=agent, messages=HELLO, n=1, logprobs=False, seed=1, store=False, user="x", stop=None
    )


def test_a_clients_tool_takes_the_place_of_rawis_own_and_none_can_be_approved(user, staff, simulator):
    tools = {"tools": ["calculator", "remember", "search_memory"], "confirm_tools": ["calculator"]}
    talk = Talk(user.openai(), staff.new_agent(memory_mode="linked", **tools), tools=[function("search_memory")])
    assert talk.ask("go" + calls("calculator", expression="1")).choices[0].finish_reason == "stop"
    assert "cannot be given through this API" in sent(simulator.calls()[-1])
    talk.ask("look" + calls("search_memory"))
    talk.give_results('{"messages": ["x"]}')
    assert sent(simulator.calls()[-1]).count('"name": "search_memory", "description"') == 1
    talk.ask("I keep bees." + noting("Keeps bees.", "I keep bees"))  # after outside text, so it would need approval
    assert user.notes() == []


def test_failures_are_the_sdks_own_errors_and_never_a_clean_end(user, staff, agent, simulator):
    client = user.openai()
    with pytest.raises(openai.NotFoundError) as missing:
        Talk(client, "nobody").ask()
    assert missing.value.code == "model_not_found"
    for streams in (False, True):
        with pytest.raises(openai.InternalServerError):
            Talk(client, staff.new_agent(model="claude-unknown"), streams=streams).ask()
    chunks = []
    with pytest.raises(openai.APIError, match="provider failed"):
        chunks.extend(
            client.chat.completions.create(model=agent, stream=True, messages=[said("user", sim(fault="error"))])
        )
    assert not any(chunk.choices[0].finish_reason for chunk in chunks)
    stream = client.chat.completions.create(model=agent, stream=True, messages=[said("user", sim(words=900, rate=30))])
    user.do("POST", f"/chats/{stream.response.headers['X-Chat-Id']}/stop")
    with pytest.raises(openai.APIError, match="stopped"):
        list(stream)
    simulator.refusals_expected = True
    simulator.control("rules", context=1500)
    with pytest.raises(openai.BadRequestError) as too_long:
        Talk(client, staff.new_agent(memory_mode="none"), said("user", "a" * 4000), said("assistant", "b")).ask()
    assert too_long.value.code == "context_length_exceeded"
    staff.do("PATCH", f"/users/{user.id}", daily_token_limit=1)
    with pytest.raises(openai.RateLimitError) as spent:
        Talk(client, agent).ask()
    assert spent.value.response.headers["x-should-retry"] == "false"


@pytest.mark.parametrize("streams", [False, True], ids=["whole", "streamed"])
def test_a_client_that_hangs_up_stops_the_reply(user, agent, simulator, streams):
    body = {"model": agent, "stream": streams, "messages": [said("user", fresh() + sim(words=2000, rate=50))]}
    url = f"{user.server.url}/v1/chat/completions"
    if streams:
        requests.post(url, json=body, headers=user.headers, stream=True).close()
    else:
        with pytest.raises(requests.Timeout):
            requests.post(url, json=body, headers=user.headers, timeout=1)
    until(lambda: simulator.calls()[0].get("cancelled"), "the call to be cancelled")
    reply = user.settled(user.chats()[0]["id"])
    assert (reply["metadata"]["status"], bool(text_of(reply))) == ("stopped", True)
