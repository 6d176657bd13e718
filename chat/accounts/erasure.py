"""Erasing an account."""

from django.db import transaction

from chat.accounts import rights, suspension
from chat.conversations import deleting
from memory import storage
from memory.models import User
from memory.storage import writing


def erase(user: User) -> None:
    """Remove the person and all that they said. Ledger and audit rows stay, with no link to them."""
    with writing(user.pk):  # first, so that they add nothing while their chats go
        rights.keep_an_administrator(user)
        User.objects.filter(pk=user.pk).update(is_active=False)
        suspension.shut_out(user)
    for end_user in user.end_users.all():
        erase(end_user)
    deleting.delete_chats(user.chats.all())
    with writing(user.pk):
        user.calls.update(trace_id="", tip_fingerprint="")  # the server's log has the trace id beside the time
        user.delete()
        transaction.on_commit(storage.scrub)
