"""The site's name, address and terms. Asking makes no query: chat.providers.registry keeps `stored` up to date."""

from django.conf import settings
from django.utils.translation import gettext as _

from memory.models import Site, User

stored = Site()
local_address = "http://127.0.0.1:8000"  # until `serve` knows better


def name() -> str:
    return settings.RAWI_SITE_NAME or stored.name or _("Rawi")


def address() -> str:
    """Return what a link begins with, where there is no request to go by."""
    return settings.RAWI_URL or local_address


def has_terms_for(user: User) -> bool:
    """Say whether there are terms that this user has yet to accept."""
    return bool(stored.terms) and user.terms_version != stored.terms_version
