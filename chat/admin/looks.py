"""The one page of the site's name, logo, colour, notice and terms."""

import base64
import re
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from chat import limits
from chat.accounts import second_factor, terms
from chat.admin.base import ForAdministrators, actor
from chat.documents import extract, extracting
from chat.documents.readers.found import Unreadable
from chat.providers import registry
from memory.models import Site

READ_SECONDS = 30
_SVG = re.compile(rb"<svg[\s>]")


class SiteForm(forms.ModelForm):
    new_logo = forms.FileField(
        label=_("Logo"), required=False, help_text=_("A square PNG, JPEG, WebP or SVG file of 2 MB at most.")
    )
    has_no_logo = forms.BooleanField(label=_("Go back to Rawi's logo"), required=False)
    asks_again = forms.BooleanField(label=_("Have everyone accept them again"), required=False)

    def clean_new_logo(self) -> tuple[bytes, str] | None:
        upload = self.cleaned_data["new_logo"]
        if upload is None:
            return None
        if upload.size <= limits.LOGO_BYTES and (logo := _as_logo(upload.read())):
            return logo
        raise forms.ValidationError(_("Rawi cannot use this file as a logo."))

    def clean_accent(self) -> str:
        typed: str = self.cleaned_data["accent"].lower().removeprefix("#")
        spelt_out = "".join(2 * digit for digit in typed) if len(typed) == 3 else typed
        return f"#{spelt_out}" if spelt_out else ""


@admin.register(Site)
class SiteAdmin(ForAdministrators):
    form = SiteForm

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        looks = ["new_logo", *(["has_no_logo"] if obj and obj.logo_type else []), "accent"]
        first = {"fields": looks, "description": _("RAWI_SITE_NAME sets the name.")}
        signing_in: dict[str, Any] = {"fields": ["notice", "staff_need_second_factor"]}
        if not second_factor.is_set_up(actor(request)):
            signing_in["description"] = _("You have no second factor. If you require one, you set yours up next.")
        return [
            (None, first if settings.RAWI_SITE_NAME else {"fields": ["name", *looks]}),
            (_("Signing in"), signing_in),
            (_("Terms"), {"fields": ["terms", *(["asks_again"] if obj and obj.terms else [])]}),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        return redirect("admin:memory_site_change", Site.objects.get_or_create(pk=1)[0].pk)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Site, form: Any, change: bool) -> None:
        given = form.cleaned_data
        if given["new_logo"] or given["has_no_logo"]:
            obj.logo, obj.logo_type = given["new_logo"] or (b"", "")
        has_new_terms = obj.terms and (given["asks_again"] or not form.initial["terms"])
        if has_new_terms:
            obj.terms_version += 1
            terms.accept(actor(request), obj.terms_version)  # having written them
        obj.save()
        registry.announce()


def _as_logo(data: bytes) -> tuple[bytes, str] | None:
    if extract.kind_of(data) != "image":
        return (data, "image/svg+xml") if _SVG.search(data[:2000]) else None
    try:
        picture = extracting.logo(data, READ_SECONDS)
    except Unreadable:
        return None
    return base64.b64decode(picture["data"]), picture["media_type"]
