"""Makes summaries in the background. One that fails costs nothing but itself."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from chat import providers
from chat.agents import choosing, prompts, versions
from chat.agents.choosing import Choice
from chat.calls import noting, side, traffic
from chat.errors import Refusal
from chat.providers.description import describe
from chat.providers.failures import ProviderError
from chat.runtime import claims, tasks, threads
from memory import autopilot, blocks, branches, history, references, shelves, showing, summary
from memory.cache import PreviousRequest
from memory.models import Document, Purpose, Summary, Window
from memory.models.documents import PASSAGE_BITS
from memory.scope import Scope
from memory.showing import Shown
from memory.storage import writing
from memory.summary import State

MAX_STEPS = 4  # two for notes, one whose calls are refused, and the summary
IN_USE_DAYS = 7  # a window that has rested for longer gets its summary with its next message, if there is one


@dataclass(frozen=True)
class _Material:
    """What a summary is made from."""

    shown: Shown
    cut_at: int  # the start of the window that the summary is for
    previous: PreviousRequest | None = None
    own_text: str = ""  # the user's, which goes before it word for word


def start_for_full_window(scope: Scope, next_depth: int) -> None:
    """Summarise ahead of the cut that the next turn will or may make, from the cache."""
    with _claiming(scope):
        past = history.read(scope, next_depth)
        cut = history.cut_to_prepare(scope, past.history, past.previous)
        if not (cut and past.is_whole and _fits_one_call(scope, past)):
            return
        if cut.limit == "early" and not _expects_a_late_return(scope, past):
            return
        standing = past.standing
        if scope.agent.is_on_autopilot and standing.state is State.READY and standing.has_gap_after(cut):
            standing = summary.drop_next(standing)  # a long turn has moved the cut past all that it read
        if standing.state is State.SETTLED:
            so_far = standing.current.text if standing.current else ""
            shown = showing.around(scope, past.history, so_far, standing.window.notes)
            shown = showing.with_documents(scope, versions.room_of(scope.agent), shown)  # as the cache has them
            # It reads the whole window, and so will serve the later cut too, if the early one is not made.
            covers_to = past.history[-1].position + 1 if cut.limit == "early" else cut.start
            _start(scope, _Material(shown, covers_to, past.previous))


def _expects_a_late_return(scope: Scope, past: history.Past) -> bool:
    pauses = traffic.of(scope.agent).of_chat(past.previous.earlier_turns if past.previous else 0)
    return autopilot.early_summary_pays(pauses, describe(scope.agent).cache_rules(long_cache=False).lifetime)


def _fits_one_call(scope: Scope, past: history.Past) -> bool:
    """A window that was filled on a larger model is summarised in pieces instead, once it is cut."""
    agent = scope.agent
    return not agent.unfitted_max_tokens or sum(map(blocks.size, past.history)) <= 2 * agent.memory_max_tokens


def start_for_what_was_cut(scope: Scope) -> None:
    """Summarise turns that have left the window unread, if there are any."""
    if not scope.is_summarised:
        return
    with _claiming(scope):
        standing = summary.standing(scope)
        if standing.state is not State.MISSING:
            return
        backlog = history.backlog(scope, standing)
        if not backlog.turns:
            summary.close_gap(standing)
            return
        own_text = summary.own_text_that_stands(standing)
        so_far = standing.current.text.removeprefix(own_text).strip() if standing.current else ""
        shown = showing.around(scope, backlog.turns, so_far, snapshot=None)
        _start(scope, _Material(shown, backlog.end, own_text=own_text))


def remake_discarded(windows: QuerySet[Window]) -> None:
    """Make again the summaries that these windows have lost, where they are in use."""
    if tasks.loop is None:  # a command, which leaves it to the server
        return
    for window in windows.filter(may_lack_summary=True).only("user"):
        with writing(window.user_id):
            is_first_to_check = Window.objects.filter(pk=window.pk, may_lack_summary=True).update(
                may_lack_summary=False
            )
        scope = _scope_of(window.pk) if is_first_to_check else None
        recently = timezone.now() - timedelta(days=IN_USE_DAYS)
        if scope and scope.calls().filter(purpose=Purpose.REPLY, started_at__gt=recently).exists():
            start_for_what_was_cut(scope)


def _scope_of(window_id: int) -> Scope | None:
    """Return whose window this is now, or None if no summary should be made for it unasked."""
    window = Window.objects.filter(pk=window_id, user__is_active=True).select_related("user", "chat").first()
    if window is None:
        return None
    if window.chat and branches.fork_since_last_sent(window.chat) is not None:
        return None
    agent = window.chat.agent if window.chat else window.agent
    if agent is None or not agent.enabled or agent.provider not in providers.configured():
        return None
    if not choosing.stands(window.user, agent, Choice.of(window.chat)):
        return None
    scope = choosing.applied(Scope(window.user, agent, window.chat))
    return scope if scope.has_window and scope.window().pk == window_id else None


@contextmanager
def _claiming(scope: Scope) -> Iterator[None]:
    """Read and claim in one transaction, so that a deletion comes either before both or after both."""
    with suppress(IntegrityError), writing(scope.user.pk):  # a plain DELETE on PostgreSQL can still come between
        yield


def _start(scope: Scope, material: _Material) -> None:
    turns = material.shown.history
    found_keys = [key for message in turns for key in references.found_keys(message.parts)]
    found = scope.searchable().filter(user=scope.user, key__in=found_keys).values_list("pk", flat=True)
    documents = _documents_in(scope, material.shown)
    attaching = filter(None, documents.values())  # so that hiding such a message reaches this summary too
    read = [*(message.message_id for message in turns), *found, *attaching]
    found_notes = {key for message in turns for key in references.found_notes(message.parts)}
    claimed = summary.claim(scope, material.cut_at, read, material.shown.all_notes, found_notes, documents)
    transaction.on_commit(lambda: tasks.soon(tasks.spawn, _make(scope, claimed, material)))


def _documents_in(scope: Scope, shown: Shown) -> dict[str, int | None]:
    """Return the key of each document whose text a summary's call holds, with its message if it is an attachment."""
    keys = set(shown.preamble.users_documents)
    ids = set(shelves.of_agent(scope.agent, versions.room_of(scope.agent)).whole)
    for message in shown.history:
        keys.update(message.documents, references.found_documents(message.parts))
        ids.update(pk >> PASSAGE_BITS for pk in message.excerpt_ids if message.excerpts)
    return dict(Document.objects.filter(Q(key__in=keys) | Q(pk__in=ids)).values_list("key", "message"))


async def _make(scope: Scope, claimed: Summary, material: _Material) -> None:
    text = ""
    renewal = claims.kept(partial(summary.renew, claimed), summary.CLAIM_SECONDS)
    try:
        # IntegrityError means that the chat or the user was deleted meanwhile.
        with renewal, suppress(Refusal, ProviderError, IntegrityError):
            text = (await _ask(scope, material)).strip()[: summary.MAX_LENGTH]
    finally:
        await threads.query_retrying(_end, scope, claimed, text and f"{material.own_text}\n\n{text}".strip())


def _end(scope: Scope, claimed: Summary, text: str) -> None:
    with _claiming(scope):
        if not text:
            summary.fail(claimed)
            return
        summary.deliver(claimed, text)
        # At once, so that a turn which waits for a long chat's summary waits for all of its pieces.
        if not tasks.draining and (current_scope := _scope_of(claimed.window_id)):
            start_for_what_was_cut(current_scope)


async def _ask(scope: Scope, material: _Material) -> str:
    turns = material.shown.history
    preamble = material.shown.preamble
    ending = "summary_with_notes" if noting.is_allowed(scope, preamble, turns) else "summary_alone"
    side_call = side.SideCall(
        purpose=Purpose.SUMMARY,
        instruction=f"{prompts.read('summary')}\n\n{prompts.read(ending)}",
        agent=choosing.unasked(scope.agent),
        user=scope.user,
        chat=scope.chat,
        preamble=preamble,
        turns=turns,
        previous=material.previous,
        use_tool=partial(noting.use_tool, scope, preamble, turns),
        max_steps=MAX_STEPS,
    )
    return (await side.ask(side_call)).text
