"""Gives every error the shape {"error": {"code", "message"}}."""

from typing import Any

from django.core import exceptions as django
from django.http import Http404, JsonResponse
from rest_framework import exceptions

from chat import errors
from chat.errors import Refusal
from chat.web import refusals

_CODES = {401: "unauthenticated", 403: "forbidden", 404: "not_found"}


def handle(error: Exception, context: Any) -> JsonResponse | None:
    """Answer an exception from an API view. None leaves it to Django, which logs it and answers 500."""
    request = context["request"]
    # Asked for with care, since reading `user` would authenticate again.
    user_id = request.user.pk if hasattr(request, "_user") else None
    refusal = _as_refusal(error) or refusals.behind(error, user_id)
    return refusals.as_json(refusal) if refusal else None


def _as_refusal(error: Exception) -> Refusal | None:
    match error:
        case Http404():
            return errors.NotFound("There is nothing at this address.")
        case django.ValidationError():
            is_by_field = hasattr(error, "error_dict")
            return Refusal(_sentence(error.message_dict if is_by_field else error.messages))
        case exceptions.ValidationError():
            return Refusal(_sentence(error.detail))
        case exceptions.APIException():
            refusal = Refusal(error.detail, _CODES.get(error.status_code, error.default_code))
            refusal.status = error.status_code
            return refusal
    return None


def _sentence(detail: Any) -> str:
    """Join nested validation errors into one line that names each field."""
    if isinstance(detail, dict):
        by_field = (f"{name}: {_sentence(why)}" for name, why in detail.items())
        return " ".join(line.removeprefix("non_field_errors: ") for line in by_field)
    if isinstance(detail, list):
        return " ".join(map(_sentence, detail))
    return str(detail)
