from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.gzip import GZipMiddleware
from django.middleware.locale import LocaleMiddleware
from django.utils import translation
from django.utils.translation import gettext as _

from chat.pages import errors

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

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        # allauth asks the sign-on server for its addresses with requests, whose errors are all OSError.
        if request.path.startswith("/accounts/oidc/") and isinstance(exception, OSError):
            sentence = _("The sign-on server cannot be reached. Try again later, or tell an administrator.")
            return errors.other_server_is_down(request, sentence, exception)
        return None


class LanguageMiddleware(LocaleMiddleware):
    """Keeps the admin in English: Rawi's part of it is not translated, and half a translation reads worse."""

    def process_request(self, request: HttpRequest) -> None:
        super().process_request(request)
        if request.path.startswith("/admin/"):
            translation.activate("en")
