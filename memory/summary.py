"""The life of a stored window: cuts, and the summary of what they leave behind.

A summary is claimed, made in the background, kept as `next_summary`, and adopted by a later turn.
Callers hold `storage.writing` for the user. Rows change by update, since a trigger may have cleared them.
"""

import time
from dataclasses import dataclass

from django.db.models import F, Q, QuerySet

from memory.models import Chat, Mode, Window
from memory.scope import Scope
from memory.window import Cut

MAX_LENGTH = 12_000
CLAIM_SECONDS = 300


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
    return window.summary_start < window.start and not window.next_summary and not in_flight(window)


def advance(scope: Scope, cut: Cut | None) -> Window:
    """Store the cut, and adopt the summary that was made for it."""
    window = _stored(scope)
    row = Window.objects.filter(pk=window.pk)
    if cut:
        row.filter(start__lt=cut.start).update(start=cut.start, cut_by=cut.limit, moves=F("moves") + 1)
    if cut or is_due(window):
        adopted = {"summary": F("next_summary"), "summary_start": F("next_start"), "next_summary": ""}
        row.exclude(next_summary="").update(**adopted, moves=F("moves") + 1)
    return scope.window()


def claim(scope: Scope) -> Claim | None:
    window, now = _stored(scope), time.time()
    free = Window.objects.filter(pk=window.pk, revision=window.revision, next_summary="", claimed_until__lt=now)
    return Claim(window.pk, window.revision) if free.update(claimed_until=now + CLAIM_SECONDS) else None


def deliver(held: Claim, text: str, start: int) -> None:
    """End a claim, with no text if it failed. If a source was deleted meanwhile, this changes no row."""
    row = Window.objects.filter(pk=held.window_id, revision=held.revision)
    row.update(next_summary=text.strip()[:MAX_LENGTH], next_start=start, claimed_until=0)


def rewrite(scope: Scope, text: str) -> None:
    """The user's own wording stands until the next cut. So does an empty summary."""
    _disown(Window.objects.filter(pk=_stored(scope).pk), summary=text, summary_start=F("start"))


def discard(windows: QuerySet[Window]) -> None:
    _disown(windows, summary="", summary_start=0)


def drawing_on(chat: Chat) -> QuerySet[Window]:
    return Window.objects.filter(Q(chat=chat) | Q(agent__project=chat.agent.project_id), user=chat.user_id)


def branch_changed(chat: Chat, depth: int) -> None:
    """The shown messages from `depth` on are different ones now."""
    own = Window.objects.filter(chat=chat)
    _disown(own.filter(start__gt=depth), summary="", summary_start=0, start=0, cut_by="")
    waiting = drawing_on(chat) if chat.agent.memory_mode == Mode.USER else own
    _disown(waiting.filter(Q(next_start__gt=F("start")) | Q(claimed_until__gt=0)))


def _disown(windows: QuerySet[Window], **changes: object) -> None:
    windows.update(next_summary="", claimed_until=0, revision=F("revision") + 1, **changes)


def _stored(scope: Scope) -> Window:
    window = scope.window()
    if window.pk is None:
        window.save(force_insert=True)
    return window
