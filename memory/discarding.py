"""Discards the summaries that have read a text which must go, with those that were made from them.

A deletion does this by trigger (memory.triggers). These functions are for text that stays stored, but that a model may
no longer see. What the user saved has no sources, and so is never discarded. Callers hold `storage.writing`.
"""

from django.db.models import Count, F, Min, Q, QuerySet

from memory.models import Message, Note, Summary, SummarySource

RECENT_SUMMARIES = 4


def readers_of(messages: QuerySet[Message]) -> None:
    _discard_by(SummarySource.objects.filter(message__in=messages))


def readers_in_other_chats(messages: QuerySet[Message]) -> None:
    """Spare each message's own chat, which still shows it to the model."""
    in_own_chat = Q(summary__window__chat__isnull=False, summary__window__chat=F("message__chat"))
    _discard_by(SummarySource.objects.filter(~in_own_chat, message__in=messages))


def readers_in_the_log(messages: QuerySet[Message]) -> None:
    _discard_by(SummarySource.objects.filter(message__in=messages, summary__window__chat=None))


def repeaters_of(note: Note) -> None:
    """Discard those that had a note as a search result, or had it in view and repeat its words, or still may.

    Every summary has the notes in view, and is asked to leave them out. To discard all of them would lose far more.
    """
    may_repeat = Q(text__icontains=note.text.rstrip(".")) | Q(claimed_until__gt=0)
    read_it = Q(notes_found__contains=note.key) | Q(may_repeat, notes_in_view__contains=note.key)
    _discard(Summary.objects.filter(read_it, window__user=note.user_id))


def for_hidden(message: Message) -> None:
    readers_of(Message.objects.filter(pk=message.pk))
    for note in message.notes.all():  # which are themselves out of sight while it is
        repeaters_of(note)


def those_lacking(message: Message) -> None:
    """Discard the summaries that were made while a message was hidden, if making them again would reach back to it."""
    covering = Q(window__chat=message.chat_id, start__gt=message.depth)
    if message.log_position is not None:
        logs = Q(window__user=message.user_id, window__agent__project=message.chat.agent.project_id)
        covering |= logs & Q(start__gt=message.log_position)
    later = Summary.objects.filter(covering, saved_at_cut=None)
    recent = later.values("window").annotate(count=Count("id")).filter(count__lte=RECENT_SUMMARIES).values("window")
    _discard(later.filter(window__in=recent))


def _discard_by(sources: QuerySet[SummarySource]) -> None:
    _discard(Summary.objects.filter(pk__in=sources.values("summary")))


def _discard(summaries: QuerySet[Summary]) -> None:
    for window, series, first in list(summaries.values_list("window", "series").annotate(Min("id"))):
        Summary.objects.filter(window=window, series=series, pk__gte=first).delete()
