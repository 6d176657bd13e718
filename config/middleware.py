import gzip
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.utils.cache import patch_vary_headers
from django.utils.translation import gettext as _
from servestatic.middleware import ServeStaticMiddleware

from chat.errors import database_unavailable
from chat.pages import errors
from chat.runtime import threads

_COMPRESSED = ("/static/js/", "/static/css/")  # small files, so it takes under a millisecond
_WAYS_IN = ("/accounts/", "/admin/login/", "/welcome/", "/join/")
_POLICY = [
    "default-src 'self'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data: blob:",
    "object-src 'none'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
]


class StaticMiddleware(ServeStaticMiddleware):
    """Compresses the pages' scripts and styles. ServeStatic would only do so in a build step, and there is none."""

    async def __call__(self, request: HttpRequest) -> Any:
        response: Any = await super().__call__(request)
        if not (request.path.startswith(_COMPRESSED) and request.method == "GET" and response.status_code == 200):
            return response
        patch_vary_headers(response, ["Accept-Encoding"])
        if "gzip" not in request.headers.get("Accept-Encoding", ""):
            return response
        packed = gzip.compress(b"".join([chunk async for chunk in response]), compresslevel=6)
        headers = {**response.headers, "Content-Encoding": "gzip", "Content-Length": str(len(packed))}
        return HttpResponse(packed, headers=headers)


class PageMiddleware(GZipMiddleware):
    """Sets the Content-Security-Policy, and compresses pages. Streams are left alone, as gzip would hold them back."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        # form-action covers redirects too, and single sign-on redirects to wherever its provider says.
        forms = [] if settings.RAWI_OIDC_APPS else ["form-action 'self'"]
        response.headers.setdefault("Content-Security-Policy", "; ".join(_POLICY + forms))
        if response.streaming or not response.get("Content-Type", "").startswith("text/html"):
            return response
        response.headers.setdefault("Cache-Control", "no-store")  # or Back would show a chat after sign-out
        return super().process_response(request, response)

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, threads.DATABASE_OUTAGE) and request.path.startswith(_WAYS_IN):
            return errors.show(request, database_unavailable())
        # allauth asks the sign-on server for its addresses with requests, whose errors are all OSError.
        if request.path.startswith("/accounts/oidc/") and isinstance(exception, OSError):
            sentence = _("The sign-on server cannot be reached. Try again later, or tell an administrator.")
            return errors.other_server_is_down(request, sentence, exception)
        return None
