"""Discards the summaries that have read a text which must go, with those that were made from them.

A deletion does this by trigger (memory.triggers). These functions are for text that stays stored, but that a model may
no longer see. What the user saved has no sources, and so is never discarded. Callers hold `storage.writing`.
"""

from django.db.models import F, Min, Q, QuerySet

from memory.models import Message, Note, Summary, SummarySource


def readers_of(messages: QuerySet[Message]) -> None:
    _discard_by(SummarySource.objects.filter(message__in=messages))


def readers_in_other_chats(messages: QuerySet[Message]) -> None:
    """Spare each message's own chat, which still shows it to the model."""
    in_own_chat = Q(summary__window__chat__isnull=False, summary__window__chat=F("message__chat"))
    _discard_by(SummarySource.objects.filter(~in_own_chat, message__in=messages))


def readers_in_the_log(messages: QuerySet[Message]) -> None:
    _discard_by(SummarySource.objects.filter(message__in=messages, summary__window__chat=None))


def repeaters_of(note: Note) -> None:
    """Discard those that repeat a note's words, or that still may.

    Every summary has the notes in view, and is asked to leave them out. To discard all of them would lose far more.
    """
    by_a_model = Summary.objects.filter(window__user=note.user_id, saved_at_cut=None)
    _discard(by_a_model.filter(Q(text__contains=note.text) | Q(claimed_until__gt=0)))


def _discard_by(sources: QuerySet[SummarySource]) -> None:
    _discard(Summary.objects.filter(pk__in=sources.values("summary")))


def _discard(summaries: QuerySet[Summary]) -> None:
    for window, series, first in list(summaries.values_list("window", "series").annotate(Min("id"))):
        Summary.objects.filter(window=window, series=series, pk__gte=first).delete()
