"""Rawi's rules around allauth's authenticator codes."""

from allauth.mfa.models import Authenticator
from django.utils.translation import gettext as _

from chat import audit, site
from chat.errors import Forbidden, Unauthenticated
from memory.models import User
from memory.storage import writing


def is_set_up(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists())


def is_required(user: User) -> bool:
    return site.stored.staff_need_second_factor and user.is_staff


def is_lacking(user: User) -> bool:
    return is_required(user) and not is_set_up(user)


def check_not_lacking(user: User) -> None:
    if is_lacking(user):
        raise Forbidden(_("Staff need a second factor here. Sign in to the pages to set one up."), "no_second_factor")


def check_may_use_the_api(user: User) -> None:
    """It is for a token or a key that they already have."""
    if is_lacking(user):
        raise Unauthenticated("Staff need a second factor here. Set one up in the pages.", "no_second_factor")


def remove(actor: User | None, user: User) -> bool:
    """For someone who has lost their phone and their codes. Return False if they had none."""
    with writing(user.pk):
        count, _by_model = Authenticator.objects.filter(user=user).delete()
        if count:
            audit.record(actor, "remove-second-factor", user)
    return bool(count)
