"""The states of a window's summary, and every move between them.

    SETTLED    --advance, with a cut-->  MISSING
    SETTLED    --claim, as the window fills-->  IN_FLIGHT
    MISSING    --claim-->  IN_FLIGHT
    IN_FLIGHT  --deliver-->  READY, or DUE if its cut has happened; with no text, as it was before, or RESTING
    READY      --advance, with its cut-->  SETTLED
    DUE        --advance-->  SETTLED
    any        --rewrite, give_up-->  SETTLED
    any        --discard, branch_changed-->  MISSING, or SETTLED if nothing is cut

A claim that is not renewed, and a rest, also end with time.
Callers hold `storage.writing` for the user, except that a claim's revision is guard enough for its holder.
Rows change by update, since a trigger may have cleared them.

A summary is discarded when text that it may have read must go: a chat is deleted (memory.triggers), a message is
hidden or shown again (chat.moderation.actions), an import says not to remember a chat (chat.transfer.storing), or
a chat or an agent leaves the log, or the user starts afresh (memory.log).
"""

import time
from dataclasses import dataclass
from enum import Enum, auto

from django.db.models import F, Q, QuerySet

from memory.models import Chat, Window
from memory.scope import Scope
from memory.window import Cut

MAX_LENGTH = 12_000
CLAIM_SECONDS = 10  # renewed while its process lives
REST_SECONDS = 300
FAILURES_BEFORE_REST = 2
NOTHING_READ = -1  # as a summary's end: before the first position

Columns = dict[str, object]


class State(Enum):
    SETTLED = auto()  # the summary covers all that was cut
    MISSING = auto()  # turns were cut that no summary has read
    RESTING = auto()  # likewise, but after repeated failures, or every message would pay for another
    IN_FLIGHT = auto()  # some process is making the next summary
    READY = auto()  # the next summary waits for its cut
    DUE = auto()  # the next summary is for a cut that has already happened


@dataclass(frozen=True)
class Slot:
    """The names of the three columns that hold one summary."""

    text: str
    start: str  # the cut that it was made for
    end: str  # the last position that it read

    def holding(self, text: object, start: object, end: object) -> Columns:
        return {self.text: text, self.start: start, self.end: end}

    def emptied(self) -> Columns:
        return self.holding("", 0, NOTHING_READ)

    def copied_from(self, other: "Slot") -> Columns:
        return self.holding(F(other.text), F(other.start), F(other.end))


CURRENT = Slot("summary", "summary_start", "summary_end")
NEXT = Slot("next_summary", "next_start", "next_end")
PREVIOUS = Slot("previous_summary", "previous_start", "previous_end")  # to go back to, after an edit

_NOTHING_COMING: Columns = {NEXT.text: "", "claimed_until": 0}
# What discarding writes, besides a new revision. memory.triggers makes its SQL from this too.
DISCARDED: Columns = CURRENT.emptied() | PREVIOUS.emptied() | _NOTHING_COMING


@dataclass(frozen=True)
class Claim:
    """The right to make a window's next summary. A new revision of the window voids it."""

    window_id: int
    revision: int


def state_of(window: Window) -> State:
    now = time.time()
    if window.next_summary:
        return State.DUE if window.next_start <= window.start else State.READY
    if window.claimed_until > now:
        return State.IN_FLIGHT
    if window.summary_start >= window.start:
        return State.SETTLED
    if window.failures >= FAILURES_BEFORE_REST and now < window.claimed_until + REST_SECONDS:
        return State.RESTING
    return State.MISSING


def text_after(window: Window, cut: Cut | None) -> str:
    """Return the summary that `advance` would leave, and change nothing."""
    if window.next_summary and _adopts_next(window, cut):
        return window.next_summary
    return window.summary


def advance(scope: Scope, cut: Cut | None) -> Window:
    """Store the cut, and adopt the summary that was made for it."""
    window = _stored(scope)
    row = Window.objects.filter(pk=window.pk)
    if cut:
        row.filter(start__lt=cut.start).update(start=cut.start, cut_by=cut.limit, moves=F("moves") + 1)
    if _adopts_next(window, cut):
        shifted = PREVIOUS.copied_from(CURRENT) | CURRENT.copied_from(NEXT)
        row.exclude(next_summary="").update(**shifted, next_summary="", moves=F("moves") + 1)
    return scope.window()


def claim(scope: Scope) -> Claim | None:
    """Take on the making of the next summary. None if it exists, or someone else is making it."""
    window = _stored(scope)
    now = time.time()
    wanted = Claim(window.pk, window.revision)
    free = _claimed_row(wanted).filter(next_summary="", claimed_until__lt=now)
    return wanted if free.update(claimed_until=now + CLAIM_SECONDS) else None


def renew(held: Claim) -> None:
    now = time.time()
    _claimed_row(held).filter(claimed_until__gt=now).update(claimed_until=now + CLAIM_SECONDS)


def deliver(held: Claim, text: str, start: int, end: int) -> None:
    """End a claim, with no text if it failed. If a source was deleted meanwhile, this changes no row."""
    text = text.strip()[:MAX_LENGTH]
    failures = 0 if text else F("failures") + 1
    _claimed_row(held).update(**NEXT.holding(text, start, end), failures=failures, claimed_until=time.time())


def give_up(window: Window) -> None:
    """Settle a window that has nothing left before its cut. If a source was deleted meanwhile, this changes no row."""
    unchanged = Window.objects.filter(pk=window.pk, revision=window.revision)
    _revise(unchanged, {CURRENT.start: F("start")})


def rewrite(scope: Scope, text: str) -> None:
    """Store the user's own wording, which stands until the next cut. So does an empty summary."""
    row = Window.objects.filter(pk=_stored(scope).pk)
    _revise(row, CURRENT.holding(text, F("start"), NOTHING_READ) | PREVIOUS.emptied())


def discard(windows: QuerySet[Window]) -> None:
    _revise(windows, DISCARDED)


def drawing_on(chat: Chat) -> QuerySet[Window]:
    """Return the windows whose summaries may have read this chat: its own, and the user's logs in its project."""
    return Window.objects.filter(Q(chat=chat) | Q(agent__project=chat.agent.project_id), user=chat.user_id)


def branch_changed(chat: Chat, depth: int, log_position: int | None) -> None:
    """Undo summaries that read the chat's messages from `depth` on, which another branch has now replaced."""
    own = Window.objects.filter(chat=chat)
    # The chat's cut goes back with its summary, or the turns between the two cuts would be in neither.
    _go_back(own, depth, {"start": F(PREVIOUS.start)})
    still_affected = own.filter(Q(start__gt=depth) | Q(summary_end__gte=depth))
    _revise(still_affected, DISCARDED | {"start": 0, "cut_by": ""})
    if log_position is not None:
        # An older turn stays in the log's summary: dropping that would forget every other chat too.
        logs = Window.objects.filter(user=chat.user_id, agent__project=chat.agent.project_id)
        _go_back(logs, log_position, {})


def _adopts_next(window: Window, cut: Cut | None) -> bool:
    return cut is not None or state_of(window) is State.DUE


def _go_back(windows: QuerySet[Window], position: int, also: Columns) -> None:
    """Return to the previous summary where only the current one has read `position`, and drop a next one that may."""
    only_current_read_it = windows.filter(previous_end__lt=position, summary_end__gte=position)
    _revise(only_current_read_it, CURRENT.copied_from(PREVIOUS) | PREVIOUS.emptied() | also)
    next_may_read_it = windows.filter(Q(next_end__gte=position) | Q(claimed_until__gt=time.time()))
    _revise(next_may_read_it, {})


def _revise(windows: QuerySet[Window], changes: Columns) -> None:
    """Make the changes as a new revision, which drops the next summary, whether it is ready or in flight."""
    windows.update(**(_NOTHING_COMING | changes), revision=F("revision") + 1)


def _claimed_row(held: Claim) -> QuerySet[Window]:
    return Window.objects.filter(pk=held.window_id, revision=held.revision)


def _stored(scope: Scope) -> Window:
    window = scope.window()
    if window.pk is None:
        window.save(force_insert=True)
    return window
