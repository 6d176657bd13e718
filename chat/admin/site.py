"""The admin site itself: its sign-in, and the pages that belong to no model."""

from typing import Any

from allauth.account.adapter import get_adapter
from django.contrib import admin
from django.contrib.admin.forms import AdminAuthenticationForm
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path

from chat import providers
from chat.admin import attention, dashboard


class ThrottledSignIn(AdminAuthenticationForm):
    """Signs in through allauth, so that failures count toward the same throttle as on the other pages."""

    def clean(self) -> dict[str, Any]:
        if {"username", "password"} <= self.cleaned_data.keys():
            self.user_cache = get_adapter().authenticate(self.request, **self.cleaned_data)
            if self.user_cache is None:
                raise self.get_invalid_login_error()
            self.confirm_login_allowed(self.user_cache)
        return self.cleaned_data


class StaffSite(admin.AdminSite):
    site_header = site_title = "Rawi"
    index_title = "Administration"
    index_template = "admin/overview.html"
    login_form = ThrottledSignIn

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if request.method == "GET" and request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied
        return super().login(request, extra_context)

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        lessons = attention.of_all_models() if request.user.has_perm("memory.view_knownmodel") else []
        return super().index(request, {"lessons": lessons, "has_no_provider": providers.local_model() is not None})

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [
            path("dashboard/", self.admin_view(dashboard.page), name="dashboard"),
            path("dashboard/usage.csv", self.admin_view(dashboard.usage_csv), name="usage_csv"),
            *super().get_urls(),
        ]
