"""Errors in OpenAI's shape."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.views.decorators.csrf import csrf_exempt

from chat import errors
from chat.errors import BadParameter, Refusal
from chat.runtime import threads
from chat.web import refusals
from memory.values import Json

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {"agent_not_found": "model_not_found"}
# The SDKs would try a 409 or a 429 again by themselves.
_WORTH_RETRYING = ("too_many_messages", "too_many_replies", "chat_busy", "rate_limit_exceeded")

AsyncView = Callable[..., Coroutine[Any, Any, HttpResponseBase]]


def shaped(*methods: str) -> Callable[[AsyncView], AsyncView]:
    """Keep a view to these methods, and answer its refusals. It goes by a bearer token, and never by a cookie."""

    def decorate(view: AsyncView) -> AsyncView:
        @csrf_exempt
        @wraps(view)
        async def answering(request: HttpRequest, **arguments: str) -> HttpResponseBase:
            try:
                if request.method not in methods:
                    return _wrong_method(methods)
                return await view(request, **arguments)
            except Refusal as refusal:
                return as_response(refusal)
            except threads.DATABASE_OUTAGE:
                return as_response(errors.database_unavailable())

        return answering

    return decorate


def as_json(refusal: Refusal) -> Json:
    kind = "server_error" if refusal.status >= 500 else _TYPES.get(refusal.status, "invalid_request_error")
    param = refusal.param if isinstance(refusal, BadParameter) else None
    return {
        "error": {"message": str(refusal), "type": kind, "param": param, "code": _CODES.get(refusal.code, refusal.code)}
    }


def as_response(refusal: Refusal) -> JsonResponse:
    response = refusals.as_json(refusal, as_json(refusal))
    if refusal.status in (409, 429) and refusal.code not in _WORTH_RETRYING:
        response["x-should-retry"] = "false"
    # Django would log a 502 as an error of Rawi's. Whatever failed has been logged already, with its cause.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


def _wrong_method(methods: tuple[str, ...]) -> JsonResponse:
    refusal = Refusal(f"This address takes {' and '.join(methods)} only.", "method_not_allowed")
    refusal.status = 405
    response = as_response(refusal)
    response["Allow"] = ", ".join(methods)
    return response
