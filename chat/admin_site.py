from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, path


class StaffSite(admin.AdminSite):
    """Django loads this before the models, hence the late imports."""

    site_header = site_title = "Rawi"
    index_title = "Administration"
    index_template = "admin/overview.html"

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        from chat.admin.users import ThrottledSignIn

        if request.method == "GET" and request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied
        self.login_form = ThrottledSignIn
        return super().login(request, extra_context)

    def get_urls(self) -> list[URLPattern | URLResolver]:
        from chat.admin import dashboard

        return [
            path("dashboard/", self.admin_view(dashboard.page), name="dashboard"),
            path("dashboard/usage.csv", self.admin_view(dashboard.usage_csv), name="usage_csv"),
            *super().get_urls(),
        ]
