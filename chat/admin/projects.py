from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from chat.admin.base import Audited, warn_of_unpriced
from chat.usage import budgets
from chat.web.numbers import dollars
from memory.models import DEFAULT_PROJECT, Project


@admin.register(Project)
class ProjectAdmin(Audited):
    list_display = ["name", "slug", "monthly_cost_limit", "retention_days"]
    prepopulated_fields = {"slug": ["name"]}
    readonly_fields = ["spent_this_month"]
    ordering = ["id"]

    def spent_this_month(self, project: Project) -> str:
        return dollars(budgets.project_spending(project) if project.pk else 0)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        if _is_default(obj):
            return [*self.readonly_fields, "slug"]
        return self.readonly_fields

    def get_prepopulated_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return {} if obj else self.prepopulated_fields

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not _is_default(obj) and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: Project, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if obj.monthly_cost_limit is not None:
            warn_of_unpriced(request, obj.agents.all())


def _is_default(project: Project | None) -> bool:
    return project is not None and project.slug == DEFAULT_PROJECT
