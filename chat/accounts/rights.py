"""Who may act on whom."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat.errors import Conflict, Forbidden
from memory.models import User
from memory.storage import writing


def within_reach(actor: User) -> QuerySet[User]:
    """Return the users that `actor` may act on.

    Only an administrator may act on staff, so nobody can take over an account with more rights.
    """
    if actor.is_superuser:
        return User.objects.all()
    return User.objects.filter(is_staff=False, is_superuser=False)


def reaches(actor: User, user_id: int) -> bool:
    return within_reach(actor).filter(pk=user_id).exists()


def has(actor: User, permission: str) -> bool:
    """Say whether `actor` is staff with this permission of Rawi's."""
    app = "auth" if permission.endswith("_group") else "memory"
    return actor.is_staff and actor.has_perm(f"{app}.{permission}")


def require(actor: User, permission: str, over: int | None = None) -> None:
    """Raise Forbidden unless `actor` has the permission, and may use it on the user whose id is `over`."""
    if not has(actor, permission):
        raise Forbidden(_("You do not have the permission for this."))
    if over is not None and not reaches(actor, over):
        raise Forbidden(_("Only an administrator may act on staff."))


def keep_an_administrator(leaving: User) -> None:
    """Raise Conflict if this user is the site's last administrator."""
    if not leaving.is_superuser:
        return
    administrators = User.objects.filter(is_superuser=True, is_staff=True, is_active=True).order_by("pk")
    with writing():
        # Locked, so that two administrators cannot remove each other at once.
        remaining = list(administrators.select_for_update(no_key=True).values_list("pk", flat=True))
        if remaining == [leaving.pk]:
            raise Conflict(_("This is the last administrator. Make another one first."), "last_administrator")
