"""API keys, and the accounts that a key for end users acts as. Only a key's hash is stored."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.contrib.auth.hashers import make_password
from django.utils import timezone
from django.utils.translation import gettext as _

from chat import limits
from chat.errors import Forbidden, NotFound, Refusal, Unauthenticated
from chat.runtime import topics
from memory.models import ApiKey, User
from memory.storage import writing
from memory.values import clean

PREFIX = "rawi-"  # with which no JWT begins
SHOWN_CHARACTERS = 4
LAST_USE_PRECISION = timedelta(minutes=1)  # so that not every request is a write


def make(user: User, name: str, expires_at: datetime | None = None, for_end_users: bool = False) -> ApiKey:
    """Store a new key, and return it with its `secret`, which cannot be read again."""
    name = " ".join(clean(name).split())
    if not 0 < len(name) <= limits.KEY_NAME_CHARACTERS:
        sentence = _("A key needs a name, of %(limit)s characters at most.")
        raise Refusal(sentence % {"limit": limits.KEY_NAME_CHARACTERS})
    if expires_at and expires_at <= timezone.now():
        raise Refusal(_("A key's expiry must be in the future."))
    if for_end_users and not user.is_staff:
        raise Forbidden(_("Only staff may make a key for end users."))
    secret = PREFIX + secrets.token_urlsafe(32)
    with writing(user.pk):
        if user.api_keys.count() >= limits.KEYS:
            raise Refusal(_("You have %(limit)s keys. Revoke one first.") % {"limit": limits.KEYS}, "too_many_keys")
        key = user.api_keys.create(
            name=name,
            digest=digest_of(secret),
            ending=secret[-SHOWN_CHARACTERS:],
            expires_at=expires_at,
            for_end_users=for_end_users,
        )
    key.secret = secret
    return key


def get(user: User, key_id: str) -> ApiKey:
    for key in user.api_keys.filter(key=clean(key_id)):
        return key
    raise NotFound(_("There is no such key."), "key_not_found")


def revoke(key: ApiKey) -> None:
    with writing(key.user_id):
        ApiKey.objects.filter(pk=key.pk).delete()
        topics.ACCESS.publish_on_commit({"user": key.user_id})


def read(secret: str) -> ApiKey:
    """Return the key that this is the secret of, if it works now. Raises Unauthenticated."""
    key = ApiKey.objects.filter(digest=digest_of(secret)).select_related("user").first()
    if key is None:
        raise Unauthenticated("The key is wrong, or has been revoked.", "invalid_api_key")
    if key.has_expired:
        raise Unauthenticated("The key has expired.", "invalid_api_key")
    if not key.user.is_active:
        raise Unauthenticated("This account is suspended.", "suspended")
    if key.for_end_users and not key.user.is_staff:
        raise Unauthenticated("A key for end users works only while its owner is staff.", "invalid_api_key")
    return key


def note_use(key: ApiKey) -> None:
    now = timezone.now()
    if key.last_used_at is None or now - key.last_used_at > LAST_USE_PRECISION:
        with writing():
            ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)


def end_user_of(owner: User, name: str, *, may_be_new: bool) -> User:
    """Return the account that a key's owner knows by this name."""
    if not name:
        sentence = "This key is for end users. Name one in X-End-User, or in the safety_identifier or user field."
        raise Refusal(sentence, "end_user_required")
    if len(name) > limits.END_USER_CHARACTERS or not name.isprintable():
        raise Refusal(
            f"An end user's name is at most {limits.END_USER_CHARACTERS} printable characters.", "bad_end_user"
        )
    # No other account's name may hold a colon.
    named = owner.end_users.filter(username=f"{owner.pk}:{name}")
    user = named.first() or (_new_end_user(owner, f"{owner.pk}:{name}") if may_be_new else None)
    if user is None or not user.is_active:
        raise Unauthenticated("This end user's account is suspended, or has been erased.", "suspended")
    user.owner = owner
    return user


def _new_end_user(owner: User, username: str) -> User:
    with writing(owner.pk):
        if made_meanwhile := owner.end_users.filter(username=username).first():
            return made_meanwhile
        if owner.end_users.count() >= limits.END_USERS:
            raise Refusal(f"An account may have {limits.END_USERS:,} end users at most.", "too_many_end_users")
        return owner.end_users.create(username=username, password=make_password(None))


def digest_of(secret: str) -> str:
    """A quick hash will do, since the secret is 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
