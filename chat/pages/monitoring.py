import prometheus_client
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare

from chat.errors import Unauthenticated
from chat.web import refusals


def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.RAWI_METRICS_TOKEN:
        raise Http404
    if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {settings.RAWI_METRICS_TOKEN}"):
        return refusals.as_json(Unauthenticated("Send RAWI_METRICS_TOKEN as Authorization: Bearer TOKEN."))
    return HttpResponse(prometheus_client.generate_latest(), content_type=prometheus_client.CONTENT_TYPE_LATEST)
