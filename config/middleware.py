from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.middleware.locale import LocaleMiddleware
from django.utils import translation

_POLICY = [
    "default-src 'self'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data: blob:",
    "object-src 'none'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
]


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


class LanguageMiddleware(LocaleMiddleware):
    """Keeps the admin in English: Rawi's part of it is not translated, and half a translation reads worse."""

    def process_request(self, request: HttpRequest) -> None:
        super().process_request(request)
        if request.path.startswith("/admin/"):
            translation.activate("en")
