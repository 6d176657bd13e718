from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from chat.accounts import rights, suspension
from chat.admin.base import ReadOnly, act_on_each, actor, may_read_transcripts
from chat.moderation import actions as moderation
from chat.moderation.reports import resolve as resolve_report
from chat.rendering.viewing import Viewer, plain_text
from memory.models import Report, User

EXCERPT_CHARACTERS = 160


@admin.register(Report)
class ReportAdmin(ReadOnly):
    """Lists the reports as a queue: open ones first, and the oldest of those first."""

    about_people = True
    list_display = ["__str__", "reason", "reply", "user", "created_at", "hidden", "resolved"]
    list_filter = ["resolved", "created_at"]
    list_select_related = ["message__user"]
    ordering = ["resolved", "id"]
    actions = ["resolve", "hide", "unhide", "suspend"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Report]:
        return Report.objects.filter(message__user__in=rights.within_reach(actor(request)))

    def get_list_display(self, request: HttpRequest) -> Any:
        return [name for name in self.list_display if name != "reply" or may_read_transcripts(request)]

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """Open the reported reply in its transcript, in place of a form."""
        report = self.get_object(request, object_id) if self.has_view_permission(request) else None
        if report is None:
            raise Http404
        transcript = reverse("admin:memory_chat_change", args=[report.message.chat_id])
        key = report.message.key
        return redirect(f"{transcript}?m={key}#m{key}")

    def has_resolve_permission(self, request: HttpRequest) -> bool:
        return rights.has(actor(request), "change_report")

    def reply(self, report: Report) -> str:
        return plain_text(report.message, Viewer.STAFF)[:EXCERPT_CHARACTERS]

    def user(self, report: Report) -> User:
        return report.message.user

    @admin.display(boolean=True)
    def hidden(self, report: Report) -> bool:
        return report.message.hidden

    @admin.action(description="Mark as resolved", permissions=["resolve"])
    def resolve(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        act_on_each(request, reports, resolve_report)

    @admin.action(description="Hide the reply, and resolve", permissions=["resolve"])
    def hide(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        act_on_each(request, reports, lambda by, report: moderation.set_hidden(by, report.message, True))

    @admin.action(description="Show the reply again", permissions=["resolve"])
    def unhide(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        act_on_each(request, reports, lambda by, report: moderation.set_hidden(by, report.message, False))

    @admin.action(description="Suspend the user", permissions=["resolve"])
    def suspend(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        users = {report.message.user for report in reports}
        act_on_each(request, users, lambda by, user: suspension.set_active(by, user, False))
