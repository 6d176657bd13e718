"""The pure core: building a request, moving the window, and naming the cause of a miss."""

import random
from dataclasses import replace

import pytest

from chat.providers import configured
from chat.providers.base import Request
from memory import blocks, cache, parts, prompt, tokens, values
from memory.blocks import StoredMessage
from memory.cache import CacheRules, Marks, PreviousRequest
from memory.prompt import Preamble, Prefix
from memory.window import Limits, plan_cut

PREFIX = Prefix("anthropic", "claude-sonnet-5-5", "Be brief.", '[{"description":"","name":"t","parameters":{}}]')


def user(text, position=0):
    return StoredMessage("user", [parts.text_part(text)], "<context/>", position)


def assistant(*content, position=0):
    return StoredMessage(
        "assistant", [parts.text_part(c) if isinstance(c, str) else c for c in content], position=position
    )


def call(call_id="c1", **fields):
    return {"type": "tool-t", "toolCallId": call_id, "state": "output-available", "input": {}, "output": "r"} | fields


def thought(before, origin=PREFIX.origin):
    data = {"origin": origin, "prefix": before.tip, "data": {"signature": "s"}}
    return parts.with_replay_data(parts.text_part("hm", parts.Kind.REASONING), data)


def kinds(built):
    return [[block.kind for block in entry.blocks] for entry in built.entries]


def earlier(built, **changes):
    return replace(PreviousRequest(built.prefix.fingerprint, built.tip, 0, 2000, built.tokens, 1, 0), **changes)


def test_the_summary_comes_first_and_the_users_words_last():
    built = prompt.build(PREFIX, Preamble(summary="notes"), [user("one"), assistant("a"), user("  two ")])
    assert [block.text for block in built.entries[0].blocks] == [
        "<earlier_summary>\nnotes\n</earlier_summary>",
        "<context/>",
        "one",
    ]
    assert built.entries[-1].blocks[-1].text == "  two "


def test_empty_blocks_and_turns_are_left_out():
    built = prompt.build(
        PREFIX, Preamble(), [user("a"), assistant("", " \n"), user("b"), assistant("", call()), user("c")]
    )
    assert kinds(built) == [["text"] * 2, ["text"] * 2, ["call"], ["result"], ["text"] * 2]


def test_reasoning_is_replayed_only_under_its_own_prefix_and_model():
    history = [user("a"), assistant(thought(prompt.build(PREFIX, Preamble(), [user("a")])), "b"), user("c")]
    assert kinds(prompt.build(PREFIX, Preamble(), history))[1] == ["reasoning", "text"]
    for static, summary in [
        (PREFIX, "notes"),
        (replace(PREFIX, system="New."), ""),
        (replace(PREFIX, model="other"), ""),
    ]:
        assert kinds(prompt.build(static, Preamble(summary=summary), history))[1] == ["text"]


def test_reasoning_with_nothing_after_it_is_not_sent():
    history = [user("a"), assistant(thought(prompt.build(PREFIX, Preamble(), [user("a")]))), user("c")]
    assert [entry.role for entry in prompt.build(PREFIX, Preamble(), history).entries] == ["user", "user"]


def test_repeated_call_ids_are_made_unique():
    built = prompt.build(PREFIX, Preamble(), [user("a"), assistant(call()), user("b"), assistant(call()), user("c")])
    assert [b.call_id for entry in built.entries for b in entry.blocks if b.call_id] == ["c1", "c1", "c1_1", "c1_1"]


@pytest.mark.parametrize(("notes", "marked"), [("", None), ("<notes>", 0)])
def test_markers_go_on_a_copy_and_there_are_at_most_four(notes, marked):
    preamble = Preamble(notes=notes, summary="notes")
    history = [user("a"), assistant(*[call(f"c{n}") for n in range(18)]), user("b")]
    built, provider = prompt.build(PREFIX, preamble, history), configured()["anthropic"]
    marks = cache.marks(built, earlier(prompt.build(PREFIX, preamble, history[:1])), will_be_extended=True)
    for _ in range(2):
        assert str(provider.body(Request(built, marks, False, "key", "user"))).count("cache_control") == 4
    assert marks == Marks(0, 3, marked)
    assert "cache_control" not in str(history) + str(built.entries) + str(PREFIX.tools)


@pytest.mark.parametrize(
    ("changes", "read", "cause"),
    [
        ({}, 2000, "hit"),
        ({}, None, "unreported"),
        ({}, 1900, "unexplained"),
        ({"began": -301}, 0, "expired"),
        ({"input_tokens": 100}, 0, "below-minimum"),
        ({"prefix_fingerprint": "other"}, 0, "agent-changed"),
        ({"tip": "other"}, 1200, "history-changed"),
        ({"tip": "other", "window_moves": -1}, 1200, "window-moved"),
    ],
)
def test_each_verdict(changes, read, cause):
    before = earlier(prompt.build(PREFIX, Preamble(), [user("a")]), **changes)
    now = prompt.build(PREFIX, Preamble(), [user("a"), assistant("b"), user("c")])
    assert cache.verdict(now, before, CacheRules(512, 300), read=read, window_moves=0, began=0) == cause


@pytest.mark.parametrize("seed", range(30))
def test_the_window_keeps_its_limits_and_moves_in_steps(seed):
    chance = random.Random(seed)
    limits, history, cuts = Limits(chance.randrange(12, 40), chance.randrange(1500, 6000)), [], 0
    for turn in range(100):
        history += [
            user("word " * chance.randrange(1, 60), 2 * turn),
            assistant("x" * chance.randrange(400), call(), position=2 * turn + 1),
        ]
        if cut := plan_cut(history, limits):
            history, cuts = [said for said in history if said.position >= cut.start], cuts + 1
            assert 2 * len(history) >= limits.messages or 2 * sum(map(blocks.size, history)) >= limits.tokens
        assert len(history) <= limits.messages
        assert sum(map(blocks.size, history)) <= limits.tokens
        assert history[0].role == "user"
    assert 0 < cuts <= 34


def test_arabic_and_chinese_cost_more_a_character_than_english():
    assert [tokens.estimate(letter * 1000) for letter in "aب北"] == [251, 501, 1101]


def test_json_is_canonical_before_first_use():
    value = values.canonical({"zebra": 1.0, "a": ["x\0y", "\udb8d", 1e22, float("nan")]})
    assert values.to_json(value) == '{"a":["xy","\ufffd",10000000000000000000000,"nan"],"zebra":1}'


def test_tool_names_are_mapped_stably_and_stay_apart():
    assert blocks.wire_name("orders_list-2") == "orders_list-2"
    mapped = [blocks.wire_name(name) for name in ("a.b", "a b", "طلبات", "x" * 80, "x" * 81)]
    assert len(set(mapped)) == 5
    assert all(map(values.is_valid_id, mapped))
    assert mapped[0].startswith("a_b_")
