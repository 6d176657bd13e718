"""The admin site itself: its first page, its navigation, and what staff must do before it opens."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path, reverse
from django.utils.translation import gettext_lazy as _

from chat import providers, site
from chat.admin import attention, dashboard
from chat.admin.base import actor
from chat.admin.signing_in import SignIn
from chat.web import conditions
from memory.values import Json

# By what staff do, and not by Django's apps.
SECTIONS = {
    _("People"): ("User", "Group", "Invitation", "ApiKey"),
    _("Moderation"): ("Report", "Chat", "HeldChat", "Rule", "Recipient"),
    _("Agents and models"): ("Agent", "Project", "StoredProvider", "KnownModel", "SavedPrompt"),
    _("Settings"): ("Site", "Features", "Embedding"),
    _("Records"): ("ModelCall", "AuditEntry"),
}


class StaffSite(admin.AdminSite):
    index_title = _("Administration")
    index_template = "admin/overview.html"

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def after_conditions(request: HttpRequest, *args: Any, **options: Any) -> Any:
            is_leaving = request.path == reverse("admin:logout")
            first = None if is_leaving else conditions.detour(request, actor(request))
            return first or view(request, *args, **options)

        return super().admin_view(after_conditions, cacheable)

    def login(self, request: HttpRequest, extra_context: Json | None = None) -> Any:
        if request.method == "GET" and request.user.is_authenticated:
            if not self.has_permission(request):
                raise PermissionDenied
            return redirect("admin:index")
        return SignIn.as_view()(request)

    def each_context(self, request: HttpRequest) -> Json:
        context = super().each_context(request)
        pages = {page["object_name"]: page for app in context["available_apps"] for page in app["models"]}
        sections = [(title, [pages[name] for name in names if name in pages]) for title, names in SECTIONS.items()]
        return context | {"site_title": site.name(), "site_header": site.name(), "sections": sections}

    def index(self, request: HttpRequest, extra_context: Json | None = None) -> TemplateResponse:
        items = attention.needed_by(actor(request))
        return super().index(request, {"items": items, "has_no_provider": providers.local_model() is not None})

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Json | None = None) -> Any:
        return self.index(request)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [
            path("dashboard/", self.admin_view(dashboard.page), name="dashboard"),
            path("dashboard/usage.csv", self.admin_view(dashboard.usage_csv), name="usage_csv"),
            *super().get_urls(),
        ]
