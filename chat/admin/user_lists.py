"""Importing a list of people: the file, its preview, and the sheet of links to print.

Nothing is stored for the preview, so its form carries the file.
"""

import base64
import binascii
from dataclasses import replace

from django.conf import settings
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from chat import limits
from chat.accounts import rights
from chat.admin import qr_codes
from chat.admin.base import actor
from chat.documents.uploads import safe_name
from chat.errors import Refusal
from chat.people import importing
from chat.people.planning import Options
from chat.people.welcomes import Slip
from memory.values import Json

ROWS_SHOWN = 500  # of each kind


def page(request: HttpRequest) -> HttpResponse:
    if not rights.has(actor(request), "add_user"):
        raise PermissionDenied
    context: Json = {"most_bytes": limits.LIST_BYTES, "rows_shown": ROWS_SHOWN}
    if request.method == "POST":
        try:
            context |= _import(request)
        except Refusal as refusal:
            messages.error(request, str(refusal))
    return _page(request, "admin/memory/user/import.html", _("Import a list"), context)


def sheet(request: HttpRequest, slips: list[Slip]) -> HttpResponse:
    return _page(request, "admin/memory/user/welcome.html", _("Links to choose a password"), _to_print(request, slips))


def _import(request: HttpRequest) -> Json:
    given = request.POST
    data, name = _file_in(request)
    options = Options("create_groups" in given, "replace_groups" in given)
    if "import" in given:
        result = importing.carry_out(actor(request), data, name, options, by_mail="by_mail" in given)
        return {"is_done": True, "plan": result.plan, "mailed": result.mailed} | _to_print(request, result.slips)
    plan = importing.preview(actor(request), data, name, options).plan
    if any(failure.code == "group_not_found" for failure in plan.failures) and rights.has(actor(request), "add_group"):
        options = replace(options, create_groups=True)  # the preview names them, so a misspelt one is seen
        plan = importing.preview(actor(request), data, name, options).plan
    return {
        "plan": plan,
        "previewed": [(_("New"), plan.created), (_("Changed"), plan.updated)],
        "options": options,
        "name": name,
        "carried": base64.b64encode(data).decode(),
        "can_mail": settings.RAWI_MAIL_URL and any("email" in entry.fields for entry in plan.created),
        "could_replace_groups": any(entry.listed and entry.had - entry.listed for entry in plan.entries),
    }


def _file_in(request: HttpRequest) -> tuple[bytes, str]:
    if upload := request.FILES.get("file"):
        return upload.read(), safe_name(upload.name or "")
    try:
        return base64.b64decode(request.POST["carried"]), safe_name(request.POST.get("name", ""))
    except (KeyError, binascii.Error, ValueError):
        raise Refusal(_("Choose a file to import.")) from None


def _to_print(request: HttpRequest, slips: list[Slip]) -> Json:
    urls = [request.build_absolute_uri(slip.path) for slip in slips]
    printed = [(slip.user, url, qr_codes.of(url)) for slip, url in zip(slips, urls, strict=True)]
    return {"slips": printed}


def _page(request: HttpRequest, template: str, title: str, context: Json) -> HttpResponse:
    return TemplateResponse(request, template, admin.site.each_context(request) | context | {"title": title})
