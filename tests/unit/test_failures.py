"""Each way in which a provider fails gets the cause that says what to do about it. The errors are the SDKs' own."""

from importlib import import_module

import httpx2
import pytest

from chat import wording
from chat.providers import failures

REQUEST = httpx2.Request("POST", "http://127.0.0.1/v1/messages")
KEY = "sesame"


@pytest.fixture(params=["anthropic", "openai"])
def sdk(request):
    """Imported here, or every worker would spend seconds on them while it collects the tests."""
    return import_module(request.param)


def refusal(sdk, status, message="No.", headers=None):
    response = httpx2.Response(status, headers=headers, request=REQUEST)
    error = sdk.APIStatusError(message, response=response, body={"error": {"message": message}})
    return failures.explain(error, KEY, began=False)


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (403, "Your API key lacks this scope.", "forbidden"),
        (403, "Invalid API key.", "wrong-key"),
        (403, "Country, region, or territory not supported", "forbidden"),
        (400, "API key not valid. Please pass a valid API key.", "wrong-key"),
        (404, "model: claude-x", "unknown-model"),
        (404, "404 page not found", "not-found"),
        (404, "No endpoints found that support tool use.", "no-tools"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set', "no-tools"),
        (500, "tools param requires --jinja flag", "no-tools"),
        (400, "tools.0.input_schema: Field required", "refused"),
        (400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", "too-long"),
        (402, "No.", "no-credit"),
        (400, "Your credit balance is too low.", "no-credit"),
        (429, "insufficient_quota", "no-credit"),  # waiting would not help
        (429, "Slow down.", "rate-limited"),
        (400, "model_not_found", "unknown-model"),
        (413, "No.", "too-long"),
        (500, "The request exceeds the context size.", "too-long"),
        (529, "Overloaded.", "overloaded"),
        (408, "No.", "overloaded"),
        (400, "invalid_encrypted_content", "stale-reasoning"),
        (400, "Unknown field.", "refused"),
    ],
)
def test_a_status_and_its_words_name_the_cause(sdk, status, message, cause):
    assert refusal(sdk, status, message).code == cause
    assert cause in wording.ENDINGS


def test_the_providers_own_words_are_kept_short_and_without_the_key(sdk):
    detail = refusal(sdk, 400, f"Bad header {KEY}. " * 100).detail
    assert detail.startswith("Bad header …. Bad")
    assert len(detail) == failures.DETAIL_CHARACTERS


@pytest.mark.parametrize(
    ("status", "body", "cause", "detail"),
    [
        (
            403,
            {"message": "It requires moderation.", "metadata": {"flagged_input": "api key"}},
            "refused",
            "It requires moderation.",
        ),
        (
            400,
            {"message": "Provider failed", "metadata": {"raw": '{"error": {"message": "Bad image"}}'}},
            "refused",
            "Provider failed: Bad image",
        ),
        (
            422,
            {"message": {"detail": [{"loc": ["body", "x"], "msg": "Extra", "input": "context size"}]}},
            "refused",
            "body.x: Extra.",
        ),
        (400, [{"error": {"message": "Bad."}}], "refused", "Bad."),
        (404, "<html>No model here</html>", "not-found", ""),
    ],
)
def test_the_cause_and_the_words_are_dug_out_of_each_shape(sdk, status, body, cause, detail):
    error = sdk.APIStatusError("", response=httpx2.Response(status, request=REQUEST), body=body)
    failure = failures.explain(error, KEY, began=False)
    assert (failure.code, failure.detail) == (cause, detail)


def test_an_adapters_own_exception_is_logged_with_its_stack(monkeypatch):
    logged = []
    monkeypatch.setattr(failures.logger, "error", lambda _text, exc_info: logged.append(exc_info))
    assert failures.explain(error := KeyError("delta"), KEY, began=True).code == "unreadable"
    assert logged == [error]


@pytest.mark.parametrize(("header", "seconds"), [("2.5", 2.5), ("Wed, 21 Oct 2026 07:28:00 GMT", None)])
def test_retry_after_is_read_only_as_seconds(sdk, header, seconds):
    assert refusal(sdk, 429, headers={"Retry-After": header}).retry_after == seconds


@pytest.mark.parametrize("while_connecting", [httpx2.ConnectTimeout, httpx2.TimeoutException])
def test_a_timeout_is_silence_only_once_there_is_a_connection(sdk, while_connecting):
    timeout = sdk.APITimeoutError(REQUEST)
    timeout.__cause__ = httpx2.ReadTimeout("")
    assert failures.explain(timeout, KEY, began=False).code == "silent"
    timeout.__cause__ = while_connecting("")
    assert failures.explain(timeout, KEY, began=False).code == "unreachable"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ({"code": "insufficient_quota"}, "no-credit"),
        ({"code": 429}, "rate-limited"),
        ({"code": "context_length_exceeded"}, "too-long"),
        ({"code": 402, "message": "Insufficient credits"}, "no-credit"),
        ({"type": "invalid_request_error", "message": "Bad image"}, "forbidden"),
        ({"code": 502}, "provider-error"),
        ("Oops", "provider-error"),
    ],
)
def test_an_error_inside_a_stream(error, cause):
    assert failures.from_event(error).code == cause
