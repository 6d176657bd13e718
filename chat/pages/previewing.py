"""The frame in which a model's HTML is shown."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_safe

# The model's page is in a frame within this one, and inherits all of this. `default-src` also keeps it from
# navigating itself, which a sandbox alone allows.
_POLICY = [
    "sandbox allow-scripts allow-forms",  # a form's script may run, though `form-action` sends it nowhere
    "default-src 'none'",
    "script-src 'unsafe-inline' 'unsafe-eval' data:",
    "style-src 'unsafe-inline'",
    "img-src data: blob:",
    "media-src data: blob:",
    "font-src data:",
    "form-action 'none'",
    "base-uri 'none'",
    "require-trusted-types-for 'script'",  # which lets static/js/blocks.js see all the HTML that a script adds
    "frame-ancestors 'self'",
]


@xframe_options_sameorigin
@require_safe
def frame(request: HttpRequest) -> HttpResponse:
    """It is empty until one of Rawi's own pages fills it, so a public share may use it too."""
    response = render(request, "chat/preview_frame.html")
    response["Content-Security-Policy"] = "; ".join(_POLICY)
    # Second guards, where a browser has them, against WebRTC and names that are looked up ahead.
    response["Connection-Allowlist"] = "()"
    response["X-DNS-Prefetch-Control"] = "off"
    return response
