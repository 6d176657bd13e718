"""Deletes chats, for their users, for staff and for retention. Triggers remove all that was derived from them."""

from collections import defaultdict
from functools import partial

from django.db import transaction
from django.db.models import QuerySet

from chat.calls import summaries
from chat.conversations import holds
from chat.notes import keeping
from chat.replies import stopping
from chat.runtime import topics
from memory import storage
from memory.models import Chat, Message, Window
from memory.storage import writing

BATCH = 50


def delete_chat(chat: Chat, keep_notes: bool = False) -> None:
    delete_chats(Chat.objects.filter(pk=chat.pk), keep_notes)


def delete_chats(chats: QuerySet[Chat], keep_notes: bool = False) -> int:
    """Delete these chats and return how many went. It takes small transactions, so replies go on being saved."""
    deleted = 0
    owners: set[int] = set()
    while batch := _next_batch(chats):
        for user_id, chat_ids in batch.items():
            with writing(user_id):
                # Filtered again, since one may have had a new message meanwhile, and no longer be overdue.
                doomed = chats.filter(pk__in=chat_ids)
                stopping.abandon(Message.objects.filter(chat__in=doomed))
                holds.before_deleting(doomed)
                if keep_notes:
                    keeping.part_from(doomed)
                count, _by_model = doomed.delete()
                deleted += count
                topics.user(user_id).publish_on_commit({"kind": "deleted", "chats": list(chat_ids.values())})
        owners.update(batch)
    if deleted:
        transaction.on_commit(storage.scrub)
    for user_id in owners:  # only now, so that each summary is made once however many of its chats went
        transaction.on_commit(partial(summaries.remake_discarded, Window.objects.filter(user=user_id)))
    return deleted


def _next_batch(chats: QuerySet[Chat]) -> dict[int, dict[int, str]]:
    """Return some of the chats by user: each one's primary key, with its id in addresses."""
    batch: dict[int, dict[int, str]] = defaultdict(dict)
    for user_id, pk, chat_id in chats.order_by().values_list("user", "pk", "session_id")[:BATCH]:
        batch[user_id][pk] = chat_id
    return batch
