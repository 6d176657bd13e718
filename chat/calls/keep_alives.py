"""Sends a keep-alive for each cache entry that is about to lapse, if the autopilot finds it worth its price.

No request is stored. Each is built again from what is stored now, and goes only if its fingerprint is the same. So
nothing is sent that has been deleted, hidden or changed since.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from django.db import IntegrityError

from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.calls import making, traffic, upcoming
from chat.calls.call import Call
from chat.errors import OverLimit
from chat.providers import registry
from chat.providers.description import describe
from chat.runtime import tasks, threads
from memory import autopilot, cache, history
from memory.autopilot import Entry, Idle, Presence
from memory.cache import Lifetime, Lifetimes, Marks
from memory.models import Message, ModelCall, Purpose, WarmChat, WarmPrefix
from memory.models.warmth import Warm
from memory.scope import Scope
from memory.storage import writing

PREFIX_MARGIN_SECONDS = 20  # less than a chat's, whose keep-alive renews the prefix too
LAST_CHANCE_SECONDS = 3  # any later, and it might arrive as a write
KEPT_AFTER_LAPSING_SECONDS = 60  # for a keep-alive that is on its way
OPEN_SECONDS = 300  # for which a page's word holds
TYPING_SECONDS = 90
BATCH = 200

W = TypeVar("W", bound=Warm)


async def send_due() -> None:
    await _send(WarmChat, autopilot.MARGIN_SECONDS, _for_chat)
    await _send(WarmPrefix, PREFIX_MARGIN_SECONDS, _for_prefix)


def note_presence(scope: Scope, is_typing: bool) -> None:
    """Record that the user has this conversation open."""
    last = scope.calls().filter(purpose=Purpose.REPLY, input_tokens__gt=0).order_by("-id").values_list("pk", flat=True)
    entry = WarmChat.objects.filter(call=last.first() or 0)
    if entry.exists():
        with writing():
            entry.update(open_at=time.time(), **({"typing_at": time.time()} if is_typing else {}))


async def _send(table: type[W], margin: float, prepare: Callable[[W], Call | None]) -> None:
    sending = []
    for entry in await threads.query(_due, table, margin):
        # One at a time, so that a thousand that fall due together leave the threads to replies.
        if not tasks.draining and (call := await threads.query(_claim_and_admit, entry, prepare)):
            sending.append(making.start_warming(call))
    if sending:  # so that a prefix which they renew is not sent for as well
        await asyncio.wait(sending, timeout=1)


def _due(table: type[W], margin: float) -> list[W]:
    now = time.time()
    ending = table._default_manager.filter(expires_at__lte=now + margin)
    lapsed = ending.filter(expires_at__lt=now - KEPT_AFTER_LAPSING_SECONDS)
    if lapsed.exists():
        with writing():
            lapsed.delete()
    return list(ending.filter(is_claimed=False, expires_at__gt=now).order_by("expires_at")[:BATCH])


def _claim_and_admit(entry: W, prepare: Callable[[W], Call | None]) -> Call | None:
    unchanged = type(entry)._default_manager.filter(pk=entry.pk, expires_at=entry.expires_at, is_claimed=False)
    with writing():
        is_claimed = unchanged.update(is_claimed=True)
    if is_claimed and time.time() < entry.expires_at - LAST_CHANCE_SECONDS:
        with suppress(OverLimit, IntegrityError):  # the second if a plain DELETE has come between
            return prepare(entry)
    return None


def _for_chat(entry: WarmChat) -> Call | None:
    last = ModelCall.objects.select_related("user", "chat__agent__project").get(pk=entry.pk)
    if last.chat is None or last.user is None or last.chat.agent_id != last.agent_id:
        return None
    scope = choosing.applied(Scope(last.user, last.chat.agent, last.chat))
    if not _could_pay(scope, entry, last):
        return None
    # Read and admitted in one transaction, so that a deletion comes either before both or after both.
    with writing(last.user.pk):
        last.user.refresh_from_db()
        last.chat.refresh_from_db(fields=["locked", "archived", "folder"])
        if not upcoming.is_open_to_warming(scope, Choice.of(last.chat)) or not _is_still_the_last(scope, last):
            return None
        call = _as_a_call(scope, last, Lifetimes.ordered(_lifetime_of_prefix(last), Lifetime(entry.lifetime)))
        if call is None or not _pays(call, entry, last):
            return None
        making.admit(call)
    return call


def _as_a_call(scope: Scope, last: ModelCall, lifetimes: Lifetimes) -> Call | None:
    """Build the last request again. If the next one will cut the window, only what outlasts a cut is kept."""
    previous = last.as_previous_request()
    past = history.read(scope)
    uncut = upcoming.after(scope, replace(past, cut=None))
    if not cache.extends(uncut, previous):
        return None
    whole = Call(
        purpose=Purpose.KEEP_ALIVE,
        user=scope.user,
        agent=scope.agent,
        chat=scope.chat,
        prompt=replace(uncut.up_to(previous.tip), tokens=previous.estimated_tokens),
        previous=previous,
        will_be_extended=True,
        lifetimes=lifetimes,
        keeps_alive=previous,
    )
    if past.cut is None:
        return whole
    start = upcoming.documents_of(uncut)
    marks = Marks(documents=start.document_blocks - 1 if start.document_blocks else None)
    return replace(whole, prompt=start, previous=None, own_marks=marks)


def _could_pay(scope: Scope, entry: WarmChat, last: ModelCall) -> bool:
    """Ask as if all of it were at stake, which spares most entries the work of building their request."""
    terms = describe(scope.agent).terms(last.input_tokens)
    at_best = Entry(1, 1, traffic.of(scope.agent).of_chat(last.earlier_turns or 0))
    return terms is not None and autopilot.keep_alive_pays(terms, Lifetime(entry.lifetime), at_best, _idle(entry))


def _pays(call: Call, entry: WarmChat, last: ModelCall) -> bool:
    terms = call.model.terms(last.input_tokens)
    if terms is None or call.prompt.tokens * last.token_ratio < call.cache_rules.minimum:
        return False
    habits = traffic.of(call.agent)
    prefix_lifetime = _lifetime_of_prefix(last)
    shared = 0 if prefix_lifetime is Lifetime.NONE else call.prompt.prefix.tokens
    pauses = habits.of_chat(last.earlier_turns or 0)
    held = autopilot.entry_of_chat(terms, shared, prefix_lifetime, habits.arrivals, call.prompt.tokens - shared, pauses)
    return autopilot.keep_alive_pays(terms, Lifetime(entry.lifetime), held, _idle(entry))


def _is_still_the_last(scope: Scope, last: ModelCall) -> bool:
    later = scope.calls().filter(purpose=Purpose.REPLY, input_tokens__gt=0, pk__gt=last.pk)
    replies = Message.objects.filter(chat=last.chat_id, parent=last.question_id or 0, shown=True, hidden=False)
    return replies.exists() and not later.exists()


def _lifetime_of_prefix(last: ModelCall) -> Lifetime:
    prefixes = WarmPrefix.objects.filter(agent=last.agent_id or 0, fingerprint=last.static_fingerprint)
    return Lifetime(prefixes.values_list("lifetime", flat=True).first() or Lifetime.NONE)


def _for_prefix(entry: WarmPrefix) -> Call | None:
    choice = Choice(entry.model, entry.effort)
    agent = choosing.agent_with(entry.agent, choice)
    known = registry.known.get(agent.model_id)
    is_withdrawn = agent.model_id != entry.agent.model_id and not (known and known.is_offered)
    terms = describe(agent).terms(entry.tokens)
    if terms is None or is_withdrawn or not upcoming.takes_warming(entry.agent, choice):
        return None
    lifetime = Lifetime(entry.lifetime)
    held = Entry(entry.tokens, entry.tokens, traffic.of(agent).arrivals)
    if not autopilot.keep_alive_pays(terms, lifetime, held, _idle(entry)):
        return None
    prompt = upcoming.of_anyone(agent)
    if prompt.prefix.fingerprint != entry.fingerprint:
        return None
    call = Call(
        purpose=Purpose.KEEP_ALIVE,
        user=None,
        agent=agent,
        chat=None,
        prompt=prompt,
        previous=None,
        will_be_extended=False,
        lifetimes=Lifetimes(lifetime, Lifetime.NONE),
    )
    making.admit(call)
    return call


def _idle(entry: Warm) -> Idle:
    presence = _presence(entry) if isinstance(entry, WarmChat) else Presence.UNKNOWN
    return Idle(time.time() - entry.used_at, entry.expires_at - entry.used_at, entry.keep_alives, presence)


def _presence(entry: WarmChat) -> Presence:
    if time.time() - entry.typing_at < TYPING_SECONDS:
        return Presence.TYPING
    return Presence.OPEN if time.time() - entry.open_at < OPEN_SECONDS else Presence.UNKNOWN
