"""All that credentials rest on, read for thousands in a few queries. While that is unchanged, so is their verdict.

Whatever `Credential.user` goes by must be read here too.
"""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import jwt
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.db.models import Q, QuerySet
from django.utils import timezone

from chat import site
from chat.accounts import keys
from chat.accounts.credentials import Credential
from memory.models import ApiKey, TokenSession, User

BATCH = 900  # within any SQLite's limit of parameters


def of_all(watched: list[tuple[Credential, tuple[int, ...]]]) -> list[object]:
    """Each credential comes with the ids of its user and their owner, and gets a value to compare."""
    now = timezone.now()
    user_ids = {pk for _credential, ids in watched for pk in ids}
    users = _rows(User.objects.all(), "pk", user_ids, "is_active", "is_staff", "password", "session_salt")
    required_of = Authenticator.objects.filter(type=Authenticator.Type.TOTP)
    is_required = site.stored.staff_need_second_factor
    factors = _rows(required_of, "user", user_ids if is_required else ())

    names = [_name_of(credential) for credential, _ids in watched]
    live_keys = ApiKey.objects.filter(Q(expires_at=None) | Q(expires_at__gt=now))
    sign_ins = (
        _rows(TokenSession.objects.all(), "key", {name for kind, name in names if kind == "token"})
        | _rows(live_keys, "digest", {name for kind, name in names if kind == "key"})
        | _rows(
            Session.objects.filter(expire_date__gt=now),
            "session_key",
            {name for kind, name in names if kind == "session"},
            "session_data",
        )
    )
    return [
        (
            sign_ins.get(name),
            _has_expired(credential, kind),
            is_required,
            [(users.get(pk), pk in factors) for pk in ids],
        )
        for (credential, ids), (kind, name) in zip(watched, names, strict=True)
    ]


def _name_of(credential: Credential) -> tuple[str, str]:
    """Return its kind, and that by which its row is found."""
    if credential.token.startswith(keys.PREFIX):
        return "key", keys.digest_of(credential.token)
    return ("token", _claims(credential.token)["sid"]) if credential.token else ("session", credential.session_key)


def _has_expired(credential: Credential, kind: str) -> bool:
    return kind == "token" and _claims(credential.token)["exp"] <= time.time()


@lru_cache(maxsize=10_000)
def _claims(token: str) -> dict[str, Any]:
    return jwt.decode(token, options={"verify_signature": False})  # it was verified when its stream opened


def _rows(table: QuerySet[Any], key: str, wanted: Iterable[Any], *columns: str) -> dict[Any, tuple[Any, ...]]:
    listed = list(wanted)
    batches = (table.filter(**{f"{key}__in": listed[start : start + BATCH]}) for start in range(0, len(listed), BATCH))
    return {row[0]: row for batch in batches for row in batch.values_list(key, *columns)}
