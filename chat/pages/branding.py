"""The site's own logo and colour. Their addresses change with them, so browsers may keep them."""

from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from chat import site
from chat.web import colours

_KEPT = {"Cache-Control": "public, max-age=86400"}


@require_safe
def logo(request: HttpRequest) -> HttpResponse:
    stored = site.stored
    if not stored.logo_type:
        raise Http404
    # An SVG file may hold a script, which must not run even if it is opened by itself.
    headers = _KEPT | {
        "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    }
    return HttpResponse(bytes(stored.logo), content_type=stored.logo_type, headers=headers)


@require_safe
def style(request: HttpRequest) -> HttpResponse:
    accent = site.stored.accent
    if not accent:
        raise Http404
    rule = f":root {{ --brand-on-light: {colours.on_light(accent)}; --brand-on-dark: {colours.on_dark(accent)}; }}\n"
    return HttpResponse(rule, content_type="text/css", headers=_KEPT)
