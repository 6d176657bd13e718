"""Suspending, reinstating and approving an account."""

from chat import audit
from chat.accounts import credentials, rights
from chat.replies import stopping
from memory.models import Message, User
from memory.models.fields import new_key
from memory.storage import writing


def set_active(actor: User, user: User, active: bool) -> bool:
    """Return False if the account was so already."""
    permission = "change_user" if rights.has(actor, "change_user") else "suspend_user"  # either will do
    rights.require(actor, permission, over=user.pk)
    with writing(user.pk):
        user.refresh_from_db(fields=["is_active", "awaiting_approval"])
        if user.is_active == active and not user.awaiting_approval:
            return False
        if active:
            _end_sign_ins(user)
        else:
            rights.keep_an_administrator(user)
        audit.record(actor, _action(user, active), user)
        user.is_active = active
        user.awaiting_approval = False
        user.save(update_fields=["is_active", "awaiting_approval", "session_salt"])
        if not active:
            shut_out(user)
    return True


def shut_out(user: User) -> None:
    """End the streams and the replies of a user who is no longer active. Callers hold `writing`."""
    credentials.recheck_streams(user)
    stopping.stop_at_once(Message.objects.filter(user=user))
    stopping.stop_at_once(Message.objects.filter(user__owner=user))


def _end_sign_ins(user: User) -> None:
    """End what was signed in before a suspension. Until now it has been kept, so as to be told why it is refused."""
    user.token_sessions.all().delete()
    user.api_keys.all().delete()
    user.session_salt = new_key()


def _action(user: User, active: bool) -> str:
    if not active:
        return "suspend"
    return "approve" if user.awaiting_approval else "reinstate"
