"""Gives every error the shape {"error": {"code", "message"}}."""

from typing import Any

from django.core import exceptions as django
from django.http import Http404, JsonResponse
from rest_framework import exceptions

from chat import errors
from chat.errors import Refusal
from chat.runtime import threads as runtime

_CODES = {401: "unauthenticated", 403: "forbidden", 404: "not_found"}


def respond(refusal: Refusal) -> JsonResponse:
    response = JsonResponse(refusal.as_json(), status=refusal.status)
    if refusal.retry_after:
        response["Retry-After"] = str(refusal.retry_after)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def handle(error: Exception, context: Any) -> JsonResponse | None:
    match error:
        case Refusal():
            return respond(error)
        case Http404():
            return respond(errors.NotFound("There is nothing at this address."))
        case django.ValidationError():
            return respond(Refusal(_sentence(error.message_dict if hasattr(error, "error_dict") else error.messages)))
        case exceptions.ValidationError():
            return respond(Refusal(_sentence(error.detail)))
        case exceptions.APIException():
            refusal = Refusal(error.detail, _CODES.get(error.status_code, error.default_code))
            refusal.status = error.status_code
            return respond(refusal)
    return respond(errors.database_unavailable()) if isinstance(error, runtime.OUTAGE) else None


def _sentence(detail: Any) -> str:
    if isinstance(detail, dict):
        return " ".join(f"{name}: {_sentence(why)}".removeprefix("non_field_errors: ") for name, why in detail.items())
    return " ".join(map(_sentence, detail)) if isinstance(detail, list) else str(detail)
