"""The Refusal behind a failure, and a Refusal as an HTTP answer for a program or a script."""

from django.http import JsonResponse

from chat import errors
from chat.errors import Refusal
from chat.runtime import threads
from memory.models import User
from memory.values import Json


def behind(failure: Exception, user_id: int | None) -> Refusal | None:
    """Explain an exception that is no fault of Rawi's. Any request can fail if its user is erased while it runs."""
    if isinstance(failure, Refusal):
        return failure
    if isinstance(failure, threads.DATABASE_OUTAGE):
        return errors.database_unavailable()
    if user_id is not None and not User.objects.filter(pk=user_id).exists():
        return errors.signed_out()
    return None


def as_json(refusal: Refusal, body: Json | None = None) -> JsonResponse:
    response = JsonResponse(body or refusal.as_json(), status=refusal.status)
    if refusal.retry_after:
        response["Retry-After"] = str(refusal.retry_after)
    if refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response
