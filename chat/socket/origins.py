"""Which pages may open a socket, and which of them it takes a cookie from."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port, validate_host


def is_own(origin: str | None, host: str) -> bool:
    """Say whether the socket was opened by one of Rawi's own pages, or by a program, which sends no origin."""
    if origin is None:
        return True
    try:
        origins_host = urlsplit(origin).netloc
    except ValueError:
        return False
    if origin == settings.RAWI_URL:
        return True
    domain, _port = split_domain_port(host)
    return origins_host == host and validate_host(domain, settings.ALLOWED_HOSTS)


def is_allowed_with_a_token(origin: str | None) -> bool:
    return origin in settings.CORS_ALLOWED_ORIGINS
