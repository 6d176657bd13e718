import random
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace

import pytest

from chat.providers import claude, facts
from chat.providers.chat_completions import ChatCompletions
from chat.providers.description import ModelDescription
from chat.providers.facts import Facts
from chat.providers.inline_thinking import InlineThinking
from chat.tools import mcp_shapes


def described(url, model):
    return ModelDescription(ChatCompletions("p", url, "", ""), model, Facts())


def test_a_price_is_that_of_the_calls_time_and_geminis_names_are_matched():
    model = described("https://api.deepseek.com", "deepseek-chat")
    by_day, by_night = (model.rates(long_cache=False, at=datetime(2025, 6, 1, hour, tzinfo=UTC)) for hour in (10, 20))
    assert by_day.input > by_night.input
    assert described("https://generativelanguage.googleapis.com/v1beta/openai", "models/gemini-2.5-flash").is_priced


@pytest.mark.parametrize(
    ("model", "efforts"),
    [
        ("claude-haiku-4-5-20251001", 0),
        ("anthropic/claude-sonnet-4.5", 0),
        ("claude-sonnet-4-20250514", 0),
        ("claude-opus-4-5", 3),
        ("claude-sonnet-4-6", 4),
        ("claude-opus-4-8", 5),
        ("claude-haiku-5-5", 5),
    ],
)
def test_each_claude_has_its_own_efforts(model, efforts):
    assert len(claude.efforts(model)) == efforts


@pytest.mark.parametrize(
    ("entry", "stated"),
    [
        ({"max_model_len": 8192}, {"context_tokens": 8192}),
        ({"capabilities": {"vision": False, "function_calling": True}}, {"sees_images": False, "takes_tools": True}),
        (
            {"capabilities": {"effort": {"supported": True, "low": {"supported": True}, "xhigh": None}}},
            {"efforts": ["low"]},
        ),
        ({"pricing": {"prompt": "-1", "completion": "0"}}, {"output_price": 0}),
        ({"pricing": 7, "capabilities": ["tools"], "context_length": "long"}, {}),
    ],
)
def test_what_a_list_says_of_a_model(entry, stated):
    assert facts.from_a_list(entry).stated() == stated


@pytest.mark.parametrize(
    ("written", "thought", "answer"),
    [
        ("<think>\nIs 1 < 2?\n\nYes.\n</think>\n\nIt is.", "Is 1 < 2?\n\nYes.", "It is."),
        ("\n<think>\n\n</think>\n\n<think> is a tag.", "", "<think> is a tag."),
        ("<think>Cut off at </thi", "Cut off at </thi", ""),
        ("  <thin ice", "", "  <thin ice"),
        ("Write <think> and </think>.", "", "Write <think> and </think>."),
        ("<", "", "<"),
    ],
)
def test_inline_thinking_is_the_same_however_it_is_split(written, thought, answer):
    chance = random.Random(0)
    for _ in range(200):
        texts = {"reasoning": [], "text": []}
        sink = SimpleNamespace(
            write=lambda kind, delta, texts=texts: texts[kind].append(delta), end_block=lambda kind: None
        )
        reader = InlineThinking(sink)
        cuts = sorted(chance.choices(range(len(written)), k=chance.randrange(12)))
        for start, end in pairwise([0, *cuts, len(written)]):
            reader.write(written[start:end])
        reader.close()
        assert ("".join(texts["reasoning"]), "".join(texts["text"])) == (thought, answer)


def test_alternatives_at_the_top_of_a_schema_are_folded_into_one_object():
    by_name = {"properties": {"kind": {"const": "name"}, "name": {"type": "string"}}, "required": ["kind", "name"]}
    by_id = {"properties": {"kind": {"const": "id"}, "id": {"type": "integer"}}, "required": ["kind", "id"]}
    definitions = {"$defs": {"Id": by_id, "Loop": {"$ref": "#/$defs/Loop"}}}
    schema = {"oneOf": [by_name, {"$ref": "#/$defs/Id"}], "allOf": [{"required": ["shop"]}, {"$ref": "#/$defs/Loop"}]}
    properties = by_name["properties"] | by_id["properties"] | {"kind": {"anyOf": [{"const": "name"}, {"const": "id"}]}}
    folded = {"type": "object", "properties": properties, "required": ["kind", "shop"]}
    assert mcp_shapes.as_an_object(schema | definitions) == folded | definitions
