"""Accounts: who may act on whom, suspension, and erasure."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from chat import audit
from chat.conversations import chats
from chat.errors import Conflict, Forbidden
from chat.replies import rows
from chat.runtime import events
from memory import storage
from memory.models import Message, Status, User
from memory.storage import writing


def setup_token() -> str | None:
    """The secret of the link that makes the first administrator. There is none once one exists."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    return salted_hmac("first-administrator", "", algorithm="sha256").hexdigest()[:32]


def is_setup_token(token: str) -> bool:
    return (expected := setup_token()) is not None and constant_time_compare(token, expected)


def within_reach(actor: User) -> QuerySet[User]:
    """Only an administrator may act on staff, so nobody can take over an account with more rights."""
    return User.objects.all() if actor.is_superuser else User.objects.filter(is_staff=False, is_superuser=False)


def require(actor: User, permission: str, subject: int | None = None) -> None:
    if not (actor.is_staff and actor.has_perm(f"memory.{permission}")):
        raise Forbidden("You do not have the permission for this.")
    if subject is not None and not within_reach(actor).filter(pk=subject).exists():
        raise Forbidden("Only an administrator may act on staff.")


def set_active(actor: User, user: User, active: bool) -> None:
    """Suspend, reinstate or approve."""
    require(actor, "change_user" if actor.has_perm("memory.change_user") else "suspend_user", user.pk)
    with writing(user.pk):
        if not active:
            keep_an_administrator(user)
        action = "suspend" if not active else "approve" if user.awaiting_approval else "reinstate"
        user.is_active, user.awaiting_approval = active, False
        user.save(update_fields=["is_active", "awaiting_approval"])
        audit.record(actor, action, user)
        if not active:
            shut_out(user)


def shut_out(user: User) -> None:
    access_changed(user)
    for reply in Message.objects.filter(user=user, status=Status.STREAMING):
        events.announce(events.STOPS, {"reply": reply.pk})
        rows.end(reply, Status.STOPPED)  # in case its process cannot be told


def access_changed(user: User) -> None:
    """Have the user's open streams check their credentials now."""
    events.tell_user(user.pk, "access")


def erase(user: User) -> None:
    """Remove the person and all that they said. Ledger and audit rows stay, with no link to them."""
    with writing(user.pk):
        keep_an_administrator(user)
        User.objects.filter(pk=user.pk).update(is_active=False)
        shut_out(user)
    chats.delete(user.chats.all())
    with writing(user.pk):
        user.calls.update(trace_id="", tip_fingerprint="")  # the log has the trace id beside the time
        user.delete()
        transaction.on_commit(storage.scrub)


def keep_an_administrator(leaving: User) -> None:
    administrators = User.objects.filter(is_superuser=True, is_staff=True, is_active=True).order_by("pk")
    if not leaving.is_superuser:
        return
    with writing():  # locked, so that two administrators cannot remove each other at once
        if list(administrators.select_for_update(no_key=True).values_list("pk", flat=True)) == [leaving.pk]:
            raise Conflict(_("This is the last administrator. Make another one first."), "last_administrator")
