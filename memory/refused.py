"""Turns that a provider or screening would not take. Sent again, they would have every later turn refused too."""

import json
from typing import Any

from django.db.models import Q

from memory import parts
from memory.models import Message, Status

REASONS = ("too-long", "refused", "content-filter", "blocked")  # of a reply's ending


def turns_among(rows: list[Any]) -> set[int]:
    """Return the ids of both messages of each refused turn. A new try that said nothing leaves a turn refused."""
    complete = Status.COMPLETE.value
    refused = [row for row in rows if row.reason in REASONS]
    silent = [row for row in rows if row.status != complete and not parts.text_of(json.loads(row.parts_json))]
    if silent:
        earlier_tries = Message.objects.filter(chat__in={row.chat_id for row in silent}, metadata__reason__in=REASONS)
        questions = set(
            earlier_tries.filter(parent__in=[row.parent for row in silent]).values_list("parent", flat=True)
        )
        refused += [row for row in silent if row.parent in questions]
    return {pk for row in refused for pk in (row.id, row.parent) if pk}


def without_them(messages: list[Message]) -> list[Message]:
    """Drop the refused replies, and the questions that have such a reply and no whole one."""
    if not messages:
        return []
    questions = [message for message in messages if message.role == "user"]
    places = Q(chat__in={question.chat_id for question in questions}, depth__in={each.depth + 1 for each in questions})
    replies = Message.objects.filter(places, parent__in=questions).values_list("parent", "status", "metadata__reason")
    answered = {parent for parent, status, reason in replies if status == Status.COMPLETE and reason not in REASONS}
    unanswered = {parent for parent, _status, reason in replies if reason in REASONS} - answered
    return [each for each in messages if each.pk not in unanswered and each.metadata.get("reason") not in REASONS]
