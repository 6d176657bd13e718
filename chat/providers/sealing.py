"""Encrypts a provider's key under the site's secret key, and for one address, so that it is sent to no other."""

import base64
from typing import Any

from django.utils.crypto import salted_hmac


def seal(key: str, url: str) -> str:
    return str(_cipher(url).encrypt(key.encode()).decode()) if key else ""


def unseal(sealed: str, url: str) -> str | None:
    """Return the key, or None if the secret key or the address has changed since."""
    if not sealed:
        return ""
    from cryptography.fernet import InvalidToken

    try:
        return str(_cipher(url).decrypt(sealed).decode())
    except InvalidToken:
        return None


def _cipher(url: str) -> Any:
    from cryptography.fernet import Fernet  # late, since most sites have their keys in the environment

    return Fernet(base64.urlsafe_b64encode(salted_hmac("provider-key", url, algorithm="sha256").digest()))
