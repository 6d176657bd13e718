"""A viewer ends with the stored reply, wherever they join and whatever happens to the events."""

import asyncio
import random

import pytest

from chat.calls.draft import Draft
from chat.replies.rows import ReplyState
from chat.streams.chunks import ChunkWriter
from chat.streams.replica import Replica
from memory import parts, tool_calls
from memory.parts import Kind


def state_of(draft):
    so_far = draft.snapshot()
    return ReplyState(so_far, revision=draft.revision)


async def written(chance):
    """The events of a random reply, and the row as it stood after each."""
    events, rows = [], []
    draft = Draft(publish=events.append)
    for _ in range(chance.randrange(1, 4)):
        draft.begin_step("origin", "prefix", {})
        for kind in (Kind.REASONING, Kind.TEXT):
            for _ in range(chance.randrange(60)):
                draft.write(kind, chance.choice(["word ", "كلمة ", "\ud83d", "\ude00", "\0", "\n"]))
                if chance.random() < 0.4:
                    rows.append(state_of(draft))
            draft.end_block(kind, {"signature": "s"})
        draft.call("", "tool", "{}")
        rows.append(state_of(draft))
        draft.replace(len(draft.parts) - 1, tool_calls.succeed(draft.parts[-1], "result"))
    last = state_of(draft)
    return events, [*rows, last], ReplyState(last.parts, "complete", {}, last.revision + 1)


def rebuilt(chunks):
    """As the AI SDK's client would, which also refuses a delta before its start."""
    built, by_id = [], {}
    for chunk in chunks:
        kind, _, stage = chunk["type"].partition("-")
        if stage == "start":
            built.append(by_id.setdefault(chunk["id"], [kind, ""]))
        elif stage == "delta":
            by_id[chunk["id"]][1] += chunk["delta"]
        elif stage == "input-available":
            built.append(by_id.setdefault(chunk["toolCallId"], ["tool-tool", None]))
        elif stage == "output-available":
            by_id[chunk["toolCallId"]][1] = chunk["output"]
    return built


@pytest.mark.parametrize("seed", range(150))
def test_a_viewer_ends_with_the_stored_reply(seed):
    chance = random.Random(seed)
    events, rows, stored = asyncio.run(written(chance))
    joined = chance.randrange(len(rows))
    replica, writer, chunks = Replica(rows[joined]), ChunkWriter(), []
    for event in events[chance.randrange(len(events)) :]:
        for _ in range(chance.choice([0, 1, 1, 1, 2])):
            replica.receive(event)
        replica.receive(chance.choice(events[: event["revision"]]))
        if replica.has_gap and chance.random() < 0.3:
            replica.reread(chance.choice([rows[0], *(row for row in rows if row.revision <= event["revision"])]))
        chunks += writer.changes(replica.state.parts)
    replica.receive(vars(stored)) if chance.random() < 0.5 else replica.reread(stored)
    chunks += writer.changes(replica.state.parts)
    expected = [
        [p["type"], p.get("text", p.get("output"))]
        for p in stored.parts
        if parts.is_visible(p) and p["type"] != "step-start"
    ]
    assert replica.state == stored
    assert rebuilt(chunks) == expected


def test_events_alone_rebuild_the_reply():
    events, _, stored = asyncio.run(written(random.Random(1)))
    replica = Replica(ReplyState([]))
    for event in reversed(events):
        replica.receive(event)
    assert replica.state.parts == stored.parts


def test_an_emoji_split_across_batches_stays_whole():
    async def write():
        draft = Draft()
        for piece in ("a\ud83d", "\ude00", "\ud83d"):
            draft.write(Kind.TEXT, piece)
            draft.flush()
        draft.close_all()
        return draft.snapshot()[0]["text"]

    assert asyncio.run(write()) == "a😀\ufffd"
