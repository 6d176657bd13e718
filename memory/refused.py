"""Turns that a provider would not take. Sent again, they would have every later turn refused too."""

from django.db.models import Q

from memory.models import Message

REASONS = ("too-long", "refused", "content-filter")  # of a reply's ending


def without_them(messages: list[Message]) -> list[Message]:
    """Drop the refused replies, and the questions whose every reply was refused."""
    questions = [message for message in messages if message.role == "user"]
    places = Q(chat__in={question.chat_id for question in questions}, depth__in={each.depth + 1 for each in questions})
    replies = Message.objects.filter(places, parent__in=questions).values_list("parent", "metadata__reason")
    answered = {parent for parent, reason in replies if reason not in REASONS}
    unanswered = {parent for parent, _reason in replies} - answered
    return [each for each in messages if each.pk not in unanswered and each.metadata.get("reason") not in REASONS]
