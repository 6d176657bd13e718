"""Sorts what can go wrong with a provider into a few causes. chat.wording has a sentence for each."""

import json
import re
from typing import Any

from memory.values import clean

PASSING = ("overloaded", "unreachable")  # the causes that are worth another try
DETAIL_CHARACTERS = 300

_CREDIT = re.compile(r"credit.balance|spend.limit|usage.limit|insufficient.quota", re.I)
_RATE = re.compile(r'rate.limit|"code": 429', re.I)
_FILTERED = re.compile(r"content.(filter|policy|management)|usage polic|invalid_prompt|data_inspection", re.I)
_STALE = re.compile(r"different conversation|Invalid `signature`|invalid_encrypted_content|required following item")
_TOO_LONG = re.compile(
    r"prompt is too long|context.(length|window|size)|too many tokens|maximum(?>.{0,200}?tokens).{0,200}?prompt", re.I
)


class ProviderError(Exception):
    def __init__(self, code: str, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.detail = detail
        self.retry_after = retry_after


def from_event(error: object) -> ProviderError:
    """Name the cause of an error that came inside a stream whose status was 200."""
    body = json.dumps(error)
    if _CREDIT.search(body):
        return ProviderError("no-credit")
    if _RATE.search(body):
        return ProviderError("rate-limited")
    if _TOO_LONG.search(body):
        return ProviderError("too-long")
    if _FILTERED.search(body):
        return ProviderError("refused")
    return ProviderError("provider-error")


def explain(error: Exception, key: str, began: bool) -> ProviderError:
    """Name the cause of an SDK's exception. `began` says whether any of the response had arrived."""
    if getattr(error, "status_code", None) is not None:
        return _from_status(error, key)
    # By name, since each SDK and its HTTP library has classes of its own.
    class_names = " ".join(kind.__name__ for kind in type(error).__mro__)
    while_connecting = "ConnectTimeout" in type(error.__cause__).__name__
    if "Timeout" in class_names and not while_connecting:
        return ProviderError("silent")
    if re.search("APIConnectionError|TransportError|OSError", class_names):
        return ProviderError("cut-off" if began else "unreachable")
    return ProviderError("unreadable")


def _from_status(error: Any, key: str) -> ProviderError:
    status = error.status_code
    body = getattr(error, "body", None)
    body_text = json.dumps(body, default=str)
    if status in (401, 403):
        return ProviderError("wrong-key")
    if status == 402 or _CREDIT.search(body_text):
        return ProviderError("no-credit")
    if status == 404 or "model_not_found" in body_text:
        return ProviderError("unknown-model")
    if status == 429:
        return ProviderError("rate-limited", retry_after=_retry_after(error.response.headers))
    if status == 413 or _TOO_LONG.search(body_text):
        return ProviderError("too-long")
    if status >= 500 or status in (408, 409):
        return ProviderError("overloaded")
    if _STALE.search(body_text):
        return ProviderError("stale-reasoning")
    return ProviderError("refused", _detail(body, key))


def _retry_after(headers: Any) -> float | None:
    try:
        return float(headers["retry-after"])
    except (KeyError, ValueError):
        return None


def _detail(body: object, key: str) -> str:
    """Dig out the provider's own sentence, without the key that it may quote."""
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    detail = clean(str(body or ""))
    if key:
        detail = detail.replace(key, "…")
    return detail[:DETAIL_CHARACTERS]
