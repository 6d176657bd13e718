"""This process's copy of the stored providers, models, features and site, so that asking about them makes no query.

Whoever changes one calls `announce`. Every process then reads them again, and does so anyway every few seconds.
"""

import threading
from dataclasses import dataclass
from functools import lru_cache

from django.db import connection, transaction

from chat import providers, site
from chat.providers import features, sealing
from chat.providers.base import Provider
from chat.providers.facts import Facts
from chat.runtime import topics
from memory.models import Features, KnownModel, Site, StoredProvider
from memory.storage import writing
from memory.values import Json

_TABLES = ("ai_providers", "ai_models", "ai_features", "ai_site")
_STAMP = " UNION ALL ".join(f"SELECT id, changed_at FROM {table}" for table in _TABLES) + " ORDER BY 1, 2"


@dataclass(frozen=True)
class Known:
    name: str
    facts: Facts  # staff's, over what was learnt, over the provider's list
    is_offered: bool
    groups: frozenset[int] | None  # that it is kept to


known: dict[str, Known] = {}  # by provider/model

_stamp: object = None
_reading = threading.Lock()


def refresh() -> None:
    """Read them again, if any has changed."""
    global known, _stamp
    with _reading, connection.cursor() as cursor:
        cursor.execute(_STAMP)
        if (stamp := cursor.fetchall()) == _stamp:
            return
        rows = StoredProvider.objects.order_by("id").values_list("name", "kind", "url", "sealed_key", "model")
        providers.stored = {row[0]: _adapter(*row) for row in rows}
        known = {row.model_id: _known(row) for row in KnownModel.objects.prefetch_related("groups").order_by("id")}
        features.stored = Features.objects.first() or Features()
        site.stored = Site.objects.first() or Site()
        _stamp = stamp


def announce() -> None:
    """Have a change take effect once it has committed, here and in the other processes."""
    transaction.on_commit(refresh)
    topics.PROVIDERS.publish_on_commit({"changed": True})


def has(name: str) -> bool:
    """Say whether a provider is set up. One that seems not to be may have just been added by another process."""
    if name not in providers.configured():
        refresh()
    return name in providers.configured()


def learn(provider: str, model: str, lessons: Json) -> bool:
    """Remember what a call has shown of a model, and say whether it is news. A value of None forgets that fact."""
    with writing():
        row, _created = KnownModel.objects.select_for_update().get_or_create(provider=provider, model=model)
        learnt = Facts(**row.learnt | lessons).stated()
        if learnt == row.learnt:
            return False
        row.learnt = learnt
        row.save(update_fields=["learnt", "changed_at"])
        announce()
    return True


def facts_of(row: KnownModel) -> Facts:
    return Facts.of(row).over(Facts(**row.learnt)).over(Facts(**row.listed))


def _known(row: KnownModel) -> Known:
    return Known(
        name=row.name,
        facts=facts_of(row),
        is_offered=row.offered,
        groups=frozenset(group.pk for group in row.groups.all()) if row.is_for_groups else None,
    )


@lru_cache(maxsize=64)
def _adapter(name: str, kind: str, url: str, sealed_key: str, model: str) -> Provider:
    """The same row gives the same adapter, which keeps its connections."""
    return providers.PROTOCOLS[kind](name, url, sealing.unseal(sealed_key, url) or "", model)
