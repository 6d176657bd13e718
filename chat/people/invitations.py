"""Links that join a group. A link is a stored key with a signature, so the database alone opens none."""

from django.db.models import F
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from chat import audit
from chat.accounts import rights
from chat.errors import NotFound
from chat.people import groups
from memory.models import Invitation, User
from memory.storage import writing


def path_of(invitation: Invitation) -> str:
    return f"/join/{invitation.key}-{_signature(invitation.key)}"


def get(token: str, user: User | None = None) -> Invitation:
    """Return it if it can be used now, or if this user is in its group already. Raises NotFound."""
    key, _dash, signature = token.partition("-")
    invitation = Invitation.objects.filter(key=key).select_related("group", "made_by").first()
    if invitation is None or not constant_time_compare(signature, _signature(key)):
        raise NotFound(_("This invitation does not exist. Check the link, or ask for a new one."))
    if why := "" if user and is_member(user, invitation) else why_closed(invitation):
        raise NotFound(f"{why} {_ask_for_another()}")
    return invitation


def why_closed(invitation: Invitation) -> str:
    if invitation.expires_at <= timezone.now():
        return _("This invitation has expired.")
    if invitation.uses >= invitation.max_uses:
        return _("This invitation has been used up.")
    # Its group may have gained permissions since, or its maker may have lost theirs.
    maker = invitation.made_by
    is_an_administrators = maker is not None and maker.is_superuser and rights.has(maker, "add_invitation")
    if not (is_an_administrators or groups.without_permissions().filter(pk=invitation.group_id).exists()):
        return _("This invitation is to a group that only an administrator may give.")
    return ""


def is_member(user: User, invitation: Invitation) -> bool:
    return user.groups.filter(pk=invitation.group_id).exists()


def accept(token: str, user: User) -> None:
    """Put the user into the group. That costs a use only if they were not in it. Raises NotFound."""
    with writing(user.pk):
        invitation = get(token, user)
        if is_member(user, invitation):
            return
        with_room = Invitation.objects.filter(pk=invitation.pk, uses__lt=F("max_uses"))
        if not with_room.update(uses=F("uses") + 1):
            raise NotFound(_("This invitation has been used up."))
        user.groups.add(invitation.group)
        user.invited_to = sorted({*(user.invited_to or ()), invitation.group_id})
        user.save(update_fields=["invited_to"])
        audit.record(None, "join", invitation, user.pk, f"group {invitation.group_id}")


def admit(token: str, newcomer: User) -> None:
    """Let in an account that was made for this invitation, with no approval. If that fails, the account goes."""
    try:
        with writing(newcomer.pk):
            accept(token, newcomer)
            newcomer.is_active, newcomer.awaiting_approval = True, False
            newcomer.save(update_fields=["is_active", "awaiting_approval"])
    except NotFound:
        with writing():
            newcomer.delete()
        raise


def _ask_for_another() -> str:
    return _("Ask for a new one.")


def _signature(key: str) -> str:
    return salted_hmac("invitation", key, algorithm="sha256").hexdigest()[:20]
