"""The link that makes a new site's first administrator."""

from collections.abc import Callable

from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from chat.errors import NotFound
from memory.models import DEFAULT_PROJECT, Project, User
from memory.storage import writing


def token() -> str | None:
    """Return the link's secret, or None once there is an administrator."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    return salted_hmac("first-administrator", "", algorithm="sha256").hexdigest()[:32]


def check_token(given: str) -> None:
    expected = token()
    if expected is None or not constant_time_compare(given, expected):
        raise NotFound(_("This link is wrong, or has already been used. Sign in instead."))


def make_administrator(given_token: str, create_user: Callable[[], User]) -> User:
    with writing():
        Project.objects.select_for_update().filter(slug=DEFAULT_PROJECT).exists()  # so that only one request wins
        check_token(given_token)
        user = create_user()
        user.is_active = user.is_staff = user.is_superuser = True
        user.awaiting_approval = False
        user.save()
    return user
