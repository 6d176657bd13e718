"""A reply as programs and pages receive it: a UI message stream, or one `UIMessage`."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext
from copy import copy
from dataclasses import replace

from django.utils import translation

from chat import wording
from chat.conversations.exchange import ReplyToFollow
from chat.rendering import viewing
from chat.rendering.viewing import SeenMessage
from chat.replies.rows import ReplyState
from chat.runtime import threads
from chat.streams.chunks import ChunkWriter
from chat.streams.follow import follow
from chat.streams.live import LiveHtml
from memory import references
from memory.parts import Part
from memory.values import Json


async def chunks(
    followed: ReplyToFollow, html_language: str = "", turn: asyncio.Lock | None = None
) -> AsyncGenerator[list[Json]]:
    """Yield batches of chunks, with live HTML if a language is given. An empty batch is a second of silence.

    Streams that share a `turn` make one batch at a time, so a reader that has stalled is owed no more than that.
    """
    reply = followed.reply
    writer = ChunkWriter(followed.already_shown)
    live = LiveHtml(html_language) if html_language else None
    metadata = viewing.ui_metadata(reply) | _chat_id(followed)
    yield [{"type": "start", "messageId": reply.client_id, "messageMetadata": metadata}]
    told_cause = ""
    async with aclosing(_states(followed)) as states:
        async for state in states:
            async with turn or nullcontext():
                batch = list(writer.changes(state.parts))
                if state.is_streaming:
                    if (cause := _what_it_waits_for(state)) != told_cause:
                        told_cause = cause
                        batch.append(_waiting_chunk(cause, html_language))
                    if live and (changes := await live.changes(state.parts)):
                        batch.append(_html_chunk({"changes": changes}))
                else:
                    seen = _seen_at_its_end(followed, state)
                    if live:
                        batch.append(_html_chunk({"message": await live.whole(seen)}))
                    batch += writer.ending(state, viewing.ui_metadata(seen.message))
                yield batch


async def finished(followed: ReplyToFollow) -> Json:
    """Wait for the reply's end, and return it whole."""
    async with aclosing(_states(followed)) as states:
        async for state in states:
            last = state
    message = _seen_at_its_end(followed, last).as_ui_message()
    message["metadata"] |= _chat_id(followed)
    return message


def _chat_id(followed: ReplyToFollow) -> Json:
    return {"chatId": followed.reply.chat.session_id}


def _what_it_waits_for(state: ReplyState) -> str:
    return state.parts[-1].get("waiting", "") if state.parts else ""


def _waiting_chunk(cause: str, language: str) -> Json:
    with translation.override(language) if language else nullcontext():
        notice = str(wording.WAITS.get(cause, ""))
    return {"type": "data-waiting", "transient": True, "data": {"cause": cause or None, "notice": notice}}


def _html_chunk(data: Json) -> Json:
    return {"type": "data-html", "transient": True, "data": data}


def _seen_at_its_end(followed: ReplyToFollow, state: ReplyState) -> SeenMessage:
    """Return the ended reply. This makes no query, since `_states` has filled in its references."""
    ended = copy(followed.reply)  # the original belongs to its run
    ended.status = state.status
    ended.metadata = state.metadata
    ended.parts = state.parts
    if ended.screening is not None:  # whose outcome is in the state
        ended.hidden, ended.screening = False, None
    return viewing.as_seen(followed.scope, ended)


async def _states(followed: ReplyToFollow) -> AsyncGenerator[ReplyState]:
    """Follow the reply, with what each of its tool calls refers to read once and filled in."""
    filled: dict[tuple[str, str], Part] = {}
    async with aclosing(follow(followed.reply.pk)) as states:
        async for state in states:
            referring = filter(references.needs_filling, state.parts)
            if unread := [call for call in referring if _stage(call) not in filled]:
                read = await threads.query(references.for_a_viewer, followed.scope, unread)
                filled |= {_stage(call): call for call in read}
            if filled:
                state = replace(state, parts=[filled.get(_stage(part), part) for part in state.parts])
            yield state


def _stage(part: Part) -> tuple[str, str]:
    return part.get("toolCallId", ""), part.get("state", "")
