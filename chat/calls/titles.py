"""Titles a chat after its first reply, by a side call that reads that turn from the cache.

Until then, and if this fails, a chat is named by its first words.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

from django.db import IntegrityError

from chat.agents import choosing, prompts
from chat.calls import prefill, side
from chat.errors import Refusal
from chat.providers import features
from chat.providers.description import describe
from chat.providers.failures import ProviderError
from chat.runtime import tasks, threads, topics
from memory import blocks
from memory.blocks import StoredMessage
from memory.cache import Lifetime, PreviousRequest
from memory.models import Chat, Message, Purpose
from memory.prompt import Preamble
from memory.scope import Scope
from memory.storage import writing

# In a chat's metadata.
AWAITS_TITLE = "awaits_title"
TITLED_BY_MODEL = "titled_by_model"
RENAMED = "renamed"  # by its user

MOST_CHARACTERS = 80  # more is an answer, and no title
MOST_UNCACHED_TOKENS = 4000  # that a title is worth
_WRAPPING = " \t\"'“”«»*#`_."

_on_own_servers: dict[str, set[asyncio.Task[None]]] = defaultdict(set)  # by provider


def is_awaited(scope: Scope) -> bool:
    metadata = scope.chat.metadata if scope.chat else {}
    return bool(metadata.get(AWAITS_TITLE) and not metadata.get(RENAMED)) and features.titles_are_on()


def start_if_worth_it(
    scope: Scope, reply: Message, preamble: Preamble, turns: list[StoredMessage], previous: PreviousRequest | None
) -> None:
    """Call this when a chat's first reply has ended well. `previous` is its last request."""
    model = describe(scope.agent)
    is_uncached = previous is None or previous.lifetime is Lifetime.NONE or previous.has_expired(time.time())
    own_tokens = sum(block.tokens for block in preamble.blocks()) + sum(map(_size_with_files, turns))
    if model.is_small or (is_uncached and own_tokens > MOST_UNCACHED_TOKENS):
        return
    if model.reads_for_free and prefill.is_busy(scope.agent.provider):
        return
    side_call = side.SideCall(
        purpose=Purpose.TITLE,
        instruction=prompts.read("title"),
        agent=choosing.unasked(scope.agent),
        user=scope.user,
        chat=scope.chat,
        preamble=preamble,
        turns=turns,
        previous=previous,
    )
    tasks.soon(_start, side_call, reply, model.reads_for_free)


def give_way(provider: str) -> None:
    """Drop the titles that a reply would wait behind, on a server that may answer one request at a time."""
    for task in _on_own_servers.get(provider, ()):
        task.cancel()


def tidied(answer: str) -> str:
    """Return the title in a model's answer, or nothing if it is none."""
    title = answer.strip().removeprefix("Title:").strip(_WRAPPING)
    return title if len(title) <= MOST_CHARACTERS and "\n" not in title else ""


def _size_with_files(turn: StoredMessage) -> int:
    return blocks.size(turn) + sum(block.tokens for file in turn.files.values() for block in file)


def _start(side_call: side.SideCall, reply: Message, is_on_an_own_server: bool) -> None:
    if tasks.draining:
        return
    task = tasks.spawn(_make(side_call, reply))
    if is_on_an_own_server:
        running = _on_own_servers[side_call.agent.provider]
        running.add(task)
        task.add_done_callback(running.discard)


async def _make(side_call: side.SideCall, reply: Message) -> None:
    # IntegrityError means that the chat or the user was deleted meanwhile.
    with suppress(Refusal, ProviderError, IntegrityError, *threads.DATABASE_OUTAGE):
        answer = await side.ask(side_call)
        if answer.call.report.finish == "stop" and (title := tidied(answer.text)):
            await threads.query(_store, reply, title)


def _store(reply: Message, title: str) -> None:
    with writing(reply.user_id):
        row = Chat.objects.filter(pk=reply.chat_id)
        chat = row.first()
        is_in_sight = Message.objects.filter(pk__in=[reply.pk, reply.parent_id or 0], hidden=False).count() == 2
        if not (chat and chat.metadata.pop(AWAITS_TITLE, False) and is_in_sight) or chat.metadata.get(RENAMED):
            return
        chat.set_title(title)
        row.update(title=chat.title, title_words=chat.title_words, metadata=chat.metadata | {TITLED_BY_MODEL: True})
        topics.announce_change(chat.user_id, chat.session_id)
