"""The life of a stored window: cuts, and the summary of what they leave behind.

A summary is claimed, made in the background, kept as `next_summary`, and adopted by a later turn.
Callers hold `storage.writing` for the user. Rows change by update, since a trigger may have cleared them.
"""

import time
from dataclasses import dataclass

from django.db.models import F, Q, QuerySet

from memory.models import Chat, Window
from memory.scope import Scope
from memory.window import Cut

MAX_LENGTH = 12_000
CLAIM_SECONDS = 10  # renewed while its process lives
RETRY_SECONDS = 300
_NONE = {"summary": "", "summary_start": 0, "summary_end": -1}
_NO_PREVIOUS = {"previous_summary": "", "previous_start": 0, "previous_end": -1}


@dataclass(frozen=True)
class Claim:
    window_id: int
    revision: int


def in_flight(window: Window) -> bool:
    return window.claimed_until > time.time()


def is_due(window: Window) -> bool:
    """Whether a summary is waiting for a cut that has already happened."""
    return bool(window.next_summary) and window.next_start <= window.start


def is_missing(window: Window) -> bool:
    """A second failure in a row is followed by a pause, or every message would pay for another."""
    resting = window.failures >= 2 and time.time() < window.claimed_until + RETRY_SECONDS
    return window.summary_start < window.start and not (window.next_summary or in_flight(window) or resting)


def advance(scope: Scope, cut: Cut | None) -> Window:
    """Store the cut, and adopt the summary that was made for it."""
    window = _stored(scope)
    row = Window.objects.filter(pk=window.pk)
    if cut:
        row.filter(start__lt=cut.start).update(start=cut.start, cut_by=cut.limit, moves=F("moves") + 1)
    if cut or is_due(window):
        adopted = {"summary": F("next_summary"), "summary_start": F("next_start"), "summary_end": F("next_end")}
        kept = {
            "previous_summary": F("summary"),
            "previous_start": F("summary_start"),
            "previous_end": F("summary_end"),
        }
        row.exclude(next_summary="").update(**adopted, **kept, next_summary="", moves=F("moves") + 1)
    return scope.window()


def claim(scope: Scope) -> Claim | None:
    window, now = _stored(scope), time.time()
    free = Window.objects.filter(pk=window.pk, revision=window.revision, next_summary="", claimed_until__lt=now)
    return Claim(window.pk, window.revision) if free.update(claimed_until=now + CLAIM_SECONDS) else None


def renew(held: Claim) -> None:
    _held(held).filter(claimed_until__gt=time.time()).update(claimed_until=time.time() + CLAIM_SECONDS)


def deliver(held: Claim, text: str, start: int, end: int) -> None:
    """End a claim, with no text if it failed. If a source was deleted meanwhile, this changes no row."""
    text = text.strip()[:MAX_LENGTH]
    outcome = {"failures": 0 if text else F("failures") + 1, "claimed_until": time.time()}
    _held(held).update(next_summary=text, next_start=start, next_end=end, **outcome)


def rewrite(scope: Scope, text: str) -> None:
    """The user's own wording stands until the next cut. So does an empty summary."""
    _disown(
        Window.objects.filter(pk=_stored(scope).pk),
        summary=text,
        summary_start=F("start"),
        summary_end=-1,
        **_NO_PREVIOUS,
    )


def discard(windows: QuerySet[Window]) -> None:
    _disown(windows, **_NONE, **_NO_PREVIOUS)


def drawing_on(chat: Chat) -> QuerySet[Window]:
    return Window.objects.filter(Q(chat=chat) | Q(agent__project=chat.agent.project_id), user=chat.user_id)


def give_up(window: Window) -> None:
    """Nothing is left before the cut, so stop looking. If a source was deleted meanwhile, this changes no row."""
    _disown(Window.objects.filter(pk=window.pk, revision=window.revision), summary_start=F("start"))


def branch_changed(chat: Chat, depth: int, log_position: int | None) -> None:
    """The shown messages from `depth` on are different ones now. A summary that read the old ones is made again."""
    own = Window.objects.filter(chat=chat)
    # The chat's cut goes back with its summary, or the turns between the two cuts would be in neither.
    _go_back(own, depth, start=F("previous_start"))
    _disown(own.filter(Q(start__gt=depth) | Q(summary_end__gte=depth)), **_NONE, **_NO_PREVIOUS, start=0, cut_by="")
    if log_position is not None:
        # An older turn stays in the log's summary: dropping that would forget every other chat too.
        _go_back(Window.objects.filter(user=chat.user_id, agent__project=chat.agent.project_id), log_position)


def _go_back(windows: QuerySet[Window], position: int, **changes: object) -> None:
    """To the summary before, where only the current one has read `position`."""
    earlier = {"summary": F("previous_summary"), "summary_start": F("previous_start"), "summary_end": F("previous_end")}
    _disown(windows.filter(previous_end__lt=position, summary_end__gte=position), **earlier, **_NO_PREVIOUS, **changes)
    _disown(windows.filter(Q(next_end__gte=position) | Q(claimed_until__gt=time.time())))


def _held(held: Claim) -> QuerySet[Window]:
    return Window.objects.filter(pk=held.window_id, revision=held.revision)


def _disown(windows: QuerySet[Window], **changes: object) -> None:
    windows.update(next_summary="", claimed_until=0, revision=F("revision") + 1, **changes)


def _stored(scope: Scope) -> Window:
    window = scope.window()
    if window.pk is None:
        window.save(force_insert=True)
    return window
