"""Accepting the site's terms."""

from django.utils import timezone

from chat import site
from memory.models import User
from memory.storage import writing


def accept(user: User, version: int | None = None) -> None:
    user.terms_version = version or site.stored.terms_version
    user.terms_accepted_at = timezone.now()
    with writing():
        user.save(update_fields=["terms_version", "terms_accepted_at"])
