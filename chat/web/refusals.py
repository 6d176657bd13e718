"""A Refusal as an HTTP answer for a program or a script."""

from django.http import JsonResponse

from chat.errors import Refusal


def as_json(refusal: Refusal) -> JsonResponse:
    response = JsonResponse(refusal.as_json(), status=refusal.status)
    if refusal.retry_after:
        response["Retry-After"] = str(refusal.retry_after)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response
