"""The link with which a new person chooses their password. It is short enough to type from paper, and stored hashed."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from chat import audit
from chat.accounts import rights
from chat.errors import NotFound
from memory.models import AuditEntry, Delivery, Occasion, User, Welcome
from memory.storage import writing

LIFETIME = timedelta(days=30)
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # without those that look alike
BATCH = 200


@dataclass(frozen=True)
class Slip:
    user: User
    path: str


def not_yet_arrived() -> QuerySet[User]:
    """Return the people who have no password, and have never signed in in another way."""
    return User.objects.filter(password__startswith=UNUSABLE_PASSWORD_PREFIX, last_login=None, owner=None)


def send_or_print(users: list[User], by_mail: bool) -> tuple[int, list[Slip]]:
    """Return how many will get a mail, and a slip for each of the others. Callers hold `writing`."""
    can_mail = by_mail and bool(settings.RAWI_MAIL_URL)
    mails = [Delivery(occasion=Occasion.WELCOME, user=user) for user in users if can_mail and user.email]
    Delivery.objects.bulk_create(mails, BATCH)
    return len(mails), make([user for user in users if not (can_mail and user.email)])


def renew(actor: User, chosen: QuerySet[User], by_mail: bool) -> tuple[int, list[Slip]]:
    """Give new links to those who have not arrived. Their old ones, which may have gone astray, stop working."""
    waiting = not_yet_arrived().filter(pk__in=chosen.values("pk")) & rights.within_reach(actor)
    with writing():
        users = list(waiting.order_by("last_name", "first_name", "username"))
        Welcome.objects.filter(user__in=waiting).delete()
        AuditEntry.objects.bulk_create([audit.entry(actor, "welcome-link", user) for user in users], BATCH)
        return send_or_print(users, by_mail)


def make(users: list[User]) -> list[Slip]:
    """Callers hold `writing`."""
    codes = [_new_code() for _user in users]
    expires_at = timezone.now() + LIFETIME
    pairs = list(zip(users, codes, strict=True))
    rows = [Welcome(user=user, digest=_digest(code, _has_rights(user)), expires_at=expires_at) for user, code in pairs]
    Welcome.objects.bulk_create(rows, BATCH)
    return [Slip(user, f"/welcome/{code}") for user, code in pairs]


def holder_of(code: str) -> User:
    """Raises NotFound."""
    waiting = not_yet_arrived().filter(is_active=True)
    for for_staff in (False, True):
        for user in waiting.filter(welcomes__digest=_digest(code, for_staff), welcomes__expires_at__gt=timezone.now()):
            if for_staff or not _has_rights(user):  # whoever printed a pupil's link must not become staff by it
                return user
    raise NotFound(_("This link is wrong, has expired, or has been used already. Sign in, or ask for a new one."))


def use(code: str, password: str) -> User:
    user = holder_of(code)
    user.set_password(password)  # which is slow, and so comes before the transaction
    with writing(user.pk):
        holder_of(code)
        user.save(update_fields=["password"])
        user.welcomes.all().delete()
    return user


def _new_code() -> str:
    return "-".join("".join(secrets.choice(_LETTERS) for _letter in range(4)) for _group in range(3))


def _has_rights(user: User) -> bool:
    return user.is_staff or user.is_superuser


def _digest(code: str, for_staff: bool) -> str:
    purpose = "welcome staff" if for_staff else "welcome"
    return salted_hmac(purpose, code.lower().replace("-", ""), algorithm="sha256").hexdigest()
