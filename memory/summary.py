"""The states of a window's summary, and every move between them.

    SETTLED    --advance-->  MISSING
    SETTLED    --claim, as the window fills-->  IN_FLIGHT
    MISSING    --claim-->  IN_FLIGHT
    IN_FLIGHT  --deliver-->  READY; SETTLED or MISSING if its cut has happened
    IN_FLIGHT  --fail-->  as it was before, or RESTING
    READY      --advance, or drop_next-->  SETTLED
    any        --save_own, follow_branch, or a deletion (memory.discarding)-->  SETTLED or MISSING

A claim that is not renewed, and a rest, also end with time. Callers that write hold `storage.writing` for the user.
A claim is an unwritten row. Discarding deletes that row too, so a summary that is in flight then lands nowhere.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest, Least

from memory import branches
from memory.models import Chat, Summary, SummarySource, Window
from memory.scope import Scope
from memory.storage import writing
from memory.window import Cut

MAX_LENGTH = 12_000
CLAIM_SECONDS = 10  # renewed while its process lives
REST_SECONDS = 300
FAILURES_BEFORE_REST = 2


class State(Enum):
    SETTLED = auto()  # the summary covers all that was cut
    MISSING = auto()  # turns were cut that no summary has read
    RESTING = auto()  # likewise, but after repeated failures, or every message would pay for another
    IN_FLIGHT = auto()  # some process is making the next summary
    READY = auto()  # the next summary waits for its cut


@dataclass(frozen=True)
class Standing:
    """A window and its summaries, as a message sent on the shown branch would find them."""

    window: Window
    start: int = 0
    current: Summary | None = None
    next: Summary | None = None  # ready, or in flight
    outdated_from: int | None = None  # the id of the first summary that another branch has outdated

    @property
    def covered_to(self) -> int:
        return self.current.start if self.current else 0

    @property
    def has_gap(self) -> bool:
        return self.covered_to < self.start

    @property
    def state(self) -> State:
        if self.next:
            return State.READY if self.next.is_written else State.IN_FLIGHT
        if not self.has_gap:
            return State.SETTLED
        has_just_failed = time.time() < self.window.failed_at + REST_SECONDS
        return State.RESTING if has_just_failed and self.window.failures >= FAILURES_BEFORE_REST else State.MISSING

    def summary_after(self, cut: Cut | None) -> Summary | None:
        """Return the summary that is sent once this cut is made."""
        return self.next if cut and self.state is State.READY else self.current

    def has_gap_after(self, cut: Cut | None) -> bool:
        summary = self.summary_after(cut)
        return (summary.start if summary else 0) < (cut.start if cut else self.start)


def standing(scope: Scope) -> Standing:
    """Read a window's standing, and change nothing."""
    return _standing(scope.window(), scope.chat)


def stored_window(scope: Scope) -> Window:
    window = scope.window()
    if window.pk is None:
        window.save(force_insert=True)
    return window


def advance(scope: Scope, cut: Cut) -> None:
    """Store the cut. The summary that was made ahead for it then stands, and the notes are chosen anew."""
    window = stored_window(scope)
    if cut.start <= window.start:  # another chat's turn has made it
        return
    _row(window).update(start=cut.start, cut_by=cut.limit, moves=F("moves") + 1, notes=None)
    window.summaries.filter(start__gt=cut.start).update(start=cut.start)
    _drop_earlier_series(window)


def claim(
    scope: Scope,
    cut_at: int,
    message_ids: Iterable[int],
    notes_in_view: Iterable[str] = (),
    notes_found: Iterable[str] = (),
    documents: Iterable[str] = (),
) -> Summary:
    """Take on the summary for this cut, which will read these messages. Callers have seen that no other is coming."""
    window = stored_window(scope)
    window.summaries.filter(claimed_until__gt=0).delete()  # whose process died
    claimed = window.summaries.create(
        series=_series(window),
        start=cut_at,
        claimed_until=time.time() + CLAIM_SECONDS,
        notes_in_view=" ".join(notes_in_view),
        notes_found=" ".join(notes_found),
        documents_read=" ".join(documents),
    )
    sources = (SummarySource(summary=claimed, message_id=message_id) for message_id in set(message_ids))
    SummarySource.objects.bulk_create(sources, batch_size=400)
    return claimed


def renew(claimed: Summary) -> None:
    now = time.time()
    _claimed(claimed).filter(claimed_until__gt=now).update(claimed_until=now + CLAIM_SECONDS)


def deliver(claimed: Summary, text: str) -> None:
    for cut_at in _claimed(claimed).values_list("start", flat=True):
        _claimed(claimed).update(text=text, claimed_until=0)
        window = Window.objects.filter(pk=claimed.window_id)
        window.update(failures=0, summarised_to=Greatest("summarised_to", cut_at))
        window.filter(start__gte=cut_at).update(moves=F("moves") + 1)  # it joins a window that has already moved


def fail(claimed: Summary) -> None:
    was_still_wanted, _by_model = _claimed(claimed).delete()
    if was_still_wanted:
        Window.objects.filter(pk=claimed.window_id).update(failures=F("failures") + 1, failed_at=time.time())


def drop_lapsed_claims() -> None:
    """Delete those whose process died. A trigger then marks their windows, which may have been cut meanwhile."""
    lapsed = Summary.objects.filter(claimed_until__gt=0, claimed_until__lt=time.time())
    for user_id in set(lapsed.values_list("window__user", flat=True)):
        with writing(user_id):
            lapsed.filter(window__user=user_id).delete()


def drop_next(found: Standing) -> Standing:
    """Give up the summary that was made ahead."""
    assert found.next
    Summary.objects.filter(pk=found.next.pk).delete()
    return replace(found, next=None)


def close_gap(found: Standing) -> None:
    """Settle a window in which nothing is left between its summary and its cut."""
    if found.current:
        Summary.objects.filter(pk=found.current.pk).update(start=found.start)
    else:
        found.window.summaries.create(series=_series(found.window), start=found.start)


def own_text_that_stands(found: Standing) -> str:
    """Return what the user saved, if no cut has come since. Until one does, it stays word for word."""
    saved = found.window.summaries.filter(series=_series(found.window), saved_at_cut=found.start)
    return saved.values_list("text", flat=True).first() or ""


def save_own(scope: Scope, text: str) -> None:
    """Store the user's own wording. Turns that the summary which they saw had not read are still to be summarised."""
    window = stored_window(scope)
    found = _standing(window, scope.chat)
    window.summaries.filter(Q(claimed_until__gt=0) | Q(start__gt=window.start)).delete()
    _drop_earlier_series(window)
    window.summaries.create(series=_series(window) + 1, start=found.covered_to, saved_at_cut=window.start, text=text)
    _row(window).update(failures=0)
    if text:  # what is only cleared can be brought back
        _drop_earlier_series(window)


def last_saved(window: Window) -> Summary | None:
    return window.summaries.exclude(saved_at_cut=None).order_by("-id").first()


def restore_own(window: Window, text: str, cut_at: int) -> bool:
    """Store a summary that the user saved elsewhere. Return False if it would displace another."""
    written = window.summaries.exclude(text="")
    if written.exists():
        return written.filter(text=text).exists()
    window.summaries.all().delete()
    start = max(window.start, cut_at)
    _row(window).update(start=start, cut_by=window.cut_by or ("messages" if start else ""))
    window.summaries.create(start=cut_at, saved_at_cut=start, text=text)
    return True


def can_undo_clearing(window: Window) -> bool:
    """Say whether the user has cleared a summary that is still stored."""
    return bool(window.pk) and window.summaries.filter(series__lt=_series(window)).exclude(text="").exists()


def undo_clearing(window: Window) -> bool:
    """Bring back what the user cleared, and return whether that was still possible."""
    if is_possible := can_undo_clearing(window):
        window.summaries.filter(series=_series(window)).delete()
    return is_possible


def follow_branch(chat: Chat) -> None:
    """Make the shown branch the one that memory follows, as sending on it does."""
    if branches.fork_since_last_sent(chat) is not None:
        for window in Window.objects.filter(Q(chat=chat) | Q(agent__project=chat.agent.project_id), user=chat.user_id):
            _store(_standing(window, chat))
    branches.mark_as_sent_on(chat)


def _standing(window: Window, chat: Chat | None) -> Standing:
    if window.pk is None:
        return Standing(window)
    summaries = window.summaries.filter(Q(claimed_until=0) | Q(claimed_until__gt=time.time())).order_by("-id")
    fork = branches.fork_since_last_sent(chat) if chat else None
    outdated_from = None
    if chat and fork is not None and (outdated_from := _first_outdated(window, chat, fork)):
        summaries = summaries.filter(pk__lt=outdated_from)
    newest = list(summaries[:2])
    start = window.start
    if window.chat_id and fork is not None and (outdated_from or start > fork):
        start = _go_back(start, newest, fork)
    current = next((summary for summary in newest if summary.is_written and summary.start <= start), None)
    coming = newest[0] if newest and newest[0] is not current else None
    return Standing(window, start, current, coming, outdated_from)


def _first_outdated(window: Window, chat: Chat, fork: int) -> int | None:
    """Find the first summary that has read messages which the shown branch replaces."""
    summaries = window.summaries.filter(series=_series(window))
    left_behind = SummarySource.objects.filter(summary__in=summaries, message__chat=chat, message__shown=False)
    if window.chat_id:
        reads_them = Q(pk__in=left_behind.filter(message__depth__gte=fork).values("summary"))
        outdated = summaries.filter(reads_them | Q(start__gt=fork, saved_at_cut=None))
        return outdated.order_by("id").values_list("id", flat=True).first()
    # The log goes back by one summary at most, since going further would forget every other chat too.
    current = summaries.filter(claimed_until=0, start__lte=window.start).order_by("-id").first()
    current_id = current.pk if current else 0
    read_earlier = Exists(left_behind.filter(message=OuterRef("message"), summary__lt=current_id))
    recent = left_behind.filter(Q(summary__gt=current_id) | Q(~read_earlier, summary=current_id))
    return recent.order_by("summary").values_list("summary", flat=True).first()


def _go_back(start: int, remaining: list[Summary], fork: int) -> int:
    """Return the cut of the newest summary that remains, or the turns between the two cuts would be in neither."""
    if not remaining:
        return 0
    if remaining[0].start > fork:  # so it is the user's own, which stays
        remaining[0].start = 0
    return min(start, remaining[0].start)


def _store(found: Standing) -> None:
    window = found.window
    if found.outdated_from:
        window.summaries.filter(pk__gte=found.outdated_from).delete()
    _drop_earlier_series(window)
    if found.start == window.start:
        return
    cut_by = window.cut_by if found.start else ""
    _row(window).update(start=found.start, cut_by=cut_by, notes=None, summarised_to=Least("summarised_to", found.start))
    window.summaries.filter(start__gt=found.start).update(start=found.start)
    window.summaries.filter(saved_at_cut__gt=found.start).update(saved_at_cut=found.start)


def _series(window: Window) -> int:
    return window.summaries.order_by("-id").values_list("series", flat=True).first() or 0


def _drop_earlier_series(window: Window) -> None:
    window.summaries.filter(series__lt=_series(window)).delete()


def _claimed(claimed: Summary) -> QuerySet[Summary]:
    return Summary.objects.filter(pk=claimed.pk, claimed_until__gt=0)


def _row(window: Window) -> QuerySet[Window]:
    return Window.objects.filter(pk=window.pk)
