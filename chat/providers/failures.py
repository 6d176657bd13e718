"""Sorts what can go wrong with a provider into a few causes. chat.wording has a sentence for each."""

import json
import re
from contextlib import suppress

from memory.parts import clean

PASSING = ("overloaded", "unreachable")
_CREDIT = re.compile(r"credit.balance|spend.limit|usage.limit|insufficient.quota", re.I)
_RATE = re.compile(r'rate.limit|"code": 429', re.I)
_STALE = re.compile(r"different conversation|Invalid `signature`|invalid_encrypted_content|required following item")
_TOO_LONG = re.compile(r"prompt is too long|context.(length|window|size)|too many tokens|maximum.*tokens.*prompt", re.I)


class ProviderError(Exception):
    def __init__(self, code: str, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(code)
        self.code, self.detail, self.retry_after = code, detail, retry_after


def from_event(error: object) -> ProviderError:
    """An error that came inside a stream whose status was 200."""
    said, causes = json.dumps(error), {"no-credit": _CREDIT, "rate-limited": _RATE, "too-long": _TOO_LONG}
    return ProviderError(next((code for code, pattern in causes.items() if pattern.search(said)), "provider-error"))


def explain(error: Exception, key: str, began: bool) -> ProviderError:
    if isinstance(error, ProviderError):
        return error
    # By name, since each SDK and its HTTP library has classes of its own.
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if (status := getattr(error, "status_code", None)) is not None:
        return _from_status(status, error, key)
    if "Timeout" in kinds and "ConnectTimeout" not in type(error.__cause__).__name__:
        return ProviderError("silent")
    if re.search("APIConnectionError|TransportError|OSError", kinds):
        return ProviderError("cut-off" if began else "unreachable")
    return ProviderError("unreadable")


def _from_status(status: int, error: Exception, key: str) -> ProviderError:
    body = getattr(error, "body", None)
    said = json.dumps(body, default=str)
    if status in (401, 403):
        return ProviderError("wrong-key")
    if status == 402 or _CREDIT.search(said):
        return ProviderError("no-credit")
    if status == 404 or "model_not_found" in said:
        return ProviderError("unknown-model")
    if status == 429:
        with suppress(KeyError, ValueError):
            return ProviderError("rate-limited", retry_after=float(error.response.headers["retry-after"]))  # type: ignore[attr-defined]
        return ProviderError("rate-limited")
    if status == 413 or _TOO_LONG.search(said):
        return ProviderError("too-long")
    if status >= 500 or status in (408, 409):
        return ProviderError("overloaded")
    if _STALE.search(said):
        return ProviderError("stale-reasoning")
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    detail = clean(str(body or ""))
    return ProviderError("refused", (detail.replace(key, "…") if key else detail)[:300])
