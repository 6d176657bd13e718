"""Sorts what can go wrong with a provider into a few causes. chat.wording has a sentence for each."""

import json
import logging
import re
from contextlib import suppress
from typing import Any

from memory.values import clean

PASSING = ("overloaded", "unreachable", "provider-error")  # the causes that are worth another try
REJECTIONS = (
    "rate-limited",
    "no-credit",
    "too-long",
    "refused",
    "forbidden",
    "no-tools",
    *PASSING,
)  # of a request, at no charge
MAY_HAVE_BEEN_CHARGED = ("silent", "cut-off", "unreadable")
DETAIL_CHARACTERS = 300

_CREDIT = re.compile(r"credit.balance|spend.limit|usage.limit|insufficient.quota", re.I)
_RATE = re.compile(r'rate.limit|"code": 429', re.I)
_FILTERED = re.compile(
    r"content.(filter|policy|management)|usage polic|invalid_prompt|data_inspection|moderation|was flagged", re.I
)
_STALE = re.compile(
    r"different conversation|Invalid `(signature|encrypted_\w+)`|invalid_encrypted_content|required following item"
    r"|search result for citation|without .{0,30}web_search_tool_result"
)
_TOO_LONG = re.compile(
    r"prompt is too long|context.(length|window|size)|too many tokens|maximum(?>.{0,200}?tokens).{0,200}?prompt"
    r"|token count.{0,40}exceeds the maximum",
    re.I,
)
_INVALID = re.compile(r'invalid_request|permission_error|"code": 4(?!08)\d\d\b')
_WRONG_KEY = re.compile(r"key not valid|key.invalid|(incorrect|invalid|pass a valid|expired).(api.?)?key", re.I)
# As Ollama, vLLM, llama.cpp and OpenRouter say it, and as others do.
_NO_TOOLS = re.compile(
    r"(not|n't) support (tool|function)|enable-auto-tool-choice|tools param requires|endpoints found that support tool"
    r"|(tools|tool (use|calling)|function calling)\W{0,3} (is |are )?(not (supported|enabled|allowed)|unsupported)"
    r"|(unsupported|unknown|unrecognized)[\w ]{0,30}:? \W{0,2}tools\W",
    re.I,
)
_ECHOES = ("flagged_input", "input")  # fields in which an error repeats the user's own words

logger = logging.getLogger("rawi.providers")


class ProviderError(Exception):
    def __init__(self, code: str, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(code)
        self.code = code
        self.detail = detail
        self.retry_after = retry_after
        self.status: int | None = None  # of the HTTP response
        self.about = ""  # all that the provider said, for an adapter to look through


def from_event(error: object) -> ProviderError:
    """Name the cause of an error that came inside a stream whose status was 200. Its detail may hold the key."""
    text = _as_text(error)
    detail = _detail(error, key="")
    if _CREDIT.search(text) or '"code": 402' in text:
        return ProviderError("no-credit")
    if _RATE.search(text):
        return ProviderError("rate-limited")
    if _TOO_LONG.search(text):
        return ProviderError("too-long")
    if _NO_TOOLS.search(text):
        return ProviderError("no-tools", detail)
    if _FILTERED.search(text):
        return ProviderError("refused", detail)
    if _INVALID.search(text):
        return ProviderError("forbidden", detail)
    return ProviderError("provider-error")


def explain(error: Exception, key: str, began: bool) -> ProviderError:
    """Name the cause of an SDK's exception. `began` says whether any of the response had arrived."""
    if (status := getattr(error, "status_code", None)) is not None:
        failure = _from_status(error, key)
        failure.status = status
        failure.about = _as_text(getattr(error, "body", None))
        return failure
    # By name, since each SDK and its HTTP library has classes of its own.
    class_names = " ".join(kind.__name__ for kind in type(error).__mro__)
    # Not any "Timeout": OpenAI's SDK calls a dropped connection one too.
    if {type(error).__name__, type(error.__cause__).__name__} & {"ReadTimeout", "TimeoutError"}:
        return ProviderError("silent")
    if re.search("APIConnectionError|TransportError|OSError|ClientError|HttpProcessingError", class_names):
        return ProviderError("cut-off" if began else "unreachable")
    if not isinstance(error, json.JSONDecodeError):  # so the fault may well be the adapter's
        logger.error("a provider's answer could not be read", exc_info=error)
    return ProviderError("unreadable")


def _from_status(error: Any, key: str) -> ProviderError:
    status = error.status_code
    body = getattr(error, "body", None)
    text = _as_text(body)
    detail = _detail(body, key)
    if status == 401 or (status in (400, 403) and _WRONG_KEY.search(text)):
        return ProviderError("wrong-key")
    if status == 402 or _CREDIT.search(text):
        return ProviderError("no-credit")
    if status == 403:
        return ProviderError("refused" if _FILTERED.search(text) else "forbidden", detail)
    if status == 429:
        return ProviderError("rate-limited", retry_after=_retry_after(error.response.headers))
    if _NO_TOOLS.search(text):
        return ProviderError("no-tools", detail)
    if "model_not_found" in text or (status == 404 and re.search("model|deployment", detail, re.I)):
        return ProviderError("unknown-model", detail)
    if status == 404:
        return ProviderError("not-found", detail)
    if status == 413 or _TOO_LONG.search(text):
        return ProviderError("too-long")
    if status >= 500 or status in (408, 409):
        return ProviderError("overloaded")
    if _STALE.search(text):
        return ProviderError("stale-reasoning")
    return ProviderError("refused", detail)


def _retry_after(headers: Any) -> float | None:
    try:
        return float(headers["retry-after"])
    except (KeyError, ValueError):
        return None


def _as_text(body: object) -> str:
    return json.dumps(_without_echoes(body), default=str)


def _without_echoes(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_echoes(each) for name, each in value.items() if name not in _ECHOES}
    return [_without_echoes(each) for each in value] if isinstance(value, list) else value


def _detail(body: object, key: str) -> str:
    """Dig out the provider's own words, without the key that they may quote."""
    detail = clean(_words(body))
    if key:
        detail = detail.replace(key, "…")
    return detail[:DETAIL_CHARACTERS]


def _words(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_words, value))
    if not isinstance(value, dict):
        text = str(value or "").strip()
        return "" if text.startswith("<") else text  # a proxy's page of HTML
    if "msg" in value and isinstance(place := value.get("loc"), list):  # one fault of a 422
        return f"{'.'.join(map(str, place))}: {value['msg']}."
    own = _words(value.get("error") or value.get("message") or value.get("detail"))
    # OpenRouter says only that the provider behind it failed, and passes that one's answer on.
    raw = value["metadata"].get("raw") if isinstance(value.get("metadata"), dict) else None
    with suppress(ValueError, TypeError):
        raw = json.loads(raw)  # type: ignore[arg-type]
    return ": ".join(filter(None, [own, _words(raw)]))
