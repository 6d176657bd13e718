"""The site's terms, which anyone may read."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_http_methods

from chat import site
from chat.accounts import terms
from chat.rendering import markdown
from memory.models import User


@require_http_methods(["GET", "POST"])
def page(request: HttpRequest) -> HttpResponse:
    stored = site.stored
    if not stored.terms:
        raise Http404
    user = request.user if isinstance(request.user, User) else None
    # Only the version that they had before them.
    if user and request.POST.get("version") == str(stored.terms_version):
        terms.accept(user)
        wanted = request.GET.get("next", "")
        return redirect(wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "/")
    context = {
        "terms": mark_safe(markdown.render(stored.terms)),
        "version": str(stored.terms_version),
        "must_accept": user is not None and site.has_terms_for(user),
    }
    return render(request, "account/terms.html", context)
