"""A reply as programs and pages receive it: a UI message stream, or one `UIMessage`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from chat import wording
from chat.calls.draft import ReplyState
from chat.runtime import threads as runtime
from chat.streams.chunks import ChunkWriter
from chat.streams.follow import follow
from chat.streams.live import LiveReply
from memory import parts, search
from memory.models import Message, Status
from memory.parts import SEARCH_PART, Json, Part
from memory.scope import Scope


@dataclass(frozen=True)
class Watch:
    scope: Scope
    reply: Message
    known: list[Part] | None = None  # what the client already holds of it


def metadata(message: Message, state: ReplyState | None = None) -> Json:
    status, stored = (state.status, state.metadata) if state else (message.status, message.metadata)
    common = {"key": message.key, "createdAt": message.created_at.isoformat()}
    if message.role == "user":
        return common
    notice = wording.ending(status, stored)
    shown = {key: stored[key] for key in ("cache", "usage", "reason", "savedUsd") if key in stored}
    return {"status": status, **shown, **({"notice": notice} if notice else {}), **common}


def ui_message(scope: Scope, message: Message) -> Json:
    shown = [] if message.hidden else parts.public(search.expanded(scope, message.parts))
    return {"id": message.client_id, "role": message.role, "metadata": metadata(message), "parts": shown}


async def chunks(watch: Watch, html_language: str = "") -> AsyncGenerator[list[Json]]:
    """Batches of chunks. An empty batch means that a second has passed in silence."""
    reply, writer, live = watch.reply, ChunkWriter(watch.known), LiveReply(html_language) if html_language else None
    chat_id = {"chatId": reply.chat.session_id}
    yield [{"type": "start", "messageId": reply.client_id, "messageMetadata": metadata(reply) | chat_id}]
    async with aclosing(_states(watch)) as states:
        async for state in states:
            batch = list(writer.changes(state.parts))
            if live and (update := await live.update(reply, state)):
                batch.append({"type": "data-html", "transient": True, "data": update})
            if state.status != Status.STREAMING:
                batch += writer.ending(state, metadata(reply, state))
            yield batch


async def finished(watch: Watch) -> Json:
    async with aclosing(_states(watch)) as states:
        async for state in states:
            last = state
    reply = watch.reply
    details = metadata(reply, last) | {"chatId": reply.chat.session_id}
    return {"id": reply.client_id, "role": reply.role, "metadata": details, "parts": parts.public(last.parts)}


async def _states(watch: Watch) -> AsyncGenerator[ReplyState]:
    """As `follow`, with what each search found filled in."""
    found: dict[str, Part] = {}
    async with aclosing(follow(watch.reply.pk)) as states:
        async for state in states:
            searches = [part for part in state.parts if part["type"] == SEARCH_PART and "output" in part]
            if new := [part for part in searches if part["toolCallId"] not in found]:
                found |= {
                    part["toolCallId"]: part for part in await runtime.database(search.expanded, watch.scope, new)
                }
            yield replace(state, parts=[found.get(p.get("toolCallId", ""), p) for p in state.parts]) if found else state
