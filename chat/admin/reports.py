from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from chat.accounts import rights, suspension
from chat.admin.base import ReadOnly, act_on_each, actor, may_read_transcripts
from chat.moderation import actions as moderation
from chat.moderation import reports as reporting
from chat.rendering.viewing import Viewer, plain_text
from memory.models import Message, Origin, Report

EXCERPT_CHARACTERS = 110


@admin.register(Report)
class ReportAdmin(ReadOnly):
    """Lists the reports as a queue: open ones first, and the oldest of those first."""

    about_people = True
    list_filter = ["resolved", "origin", "project", "created_at"]
    list_select_related = ["message", "user", "rule"]
    ordering = ["resolved", "id"]
    actions = ["resolve", "hide", "unhide", "suspend"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Report]:
        return reporting.within_reach(actor(request)).prefetch_related("user__groups")

    def get_list_display(self, request: HttpRequest) -> Any:
        said = ["why_in_full", "excerpt"] if may_read_transcripts(request) else ["why"]
        return ["__str__", *said, "who", "when", "standing"]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # Any other, such as reason__contains, would let staff read a flag's text by guessing.
        return lookup.partition("__")[0] in self.list_filter and super().lookup_allowed(lookup, value, request)

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """Open the reported message in its transcript, in place of a form."""
        report = self.get_object(request, object_id) if self.has_view_permission(request) else None
        if report is None:
            raise Http404
        if report.message:
            transcript = reverse("admin:memory_chat_change", args=[report.message.chat_id])
            return redirect(f"{transcript}?m={report.message.key}#m{report.message.key}")
        if report.held_id:
            return redirect("admin:memory_heldchat_change", report.held_id)
        if report.place and report.user_id:
            messages.info(request, f"{report.heading} · {report.get_place_display()}")
            return redirect("admin:memory_user_change", report.user_id)
        messages.info(request, _("%(report)s is of a chat that has been erased.") % {"report": report})
        return redirect("admin:memory_report_changelist")

    def has_resolve_permission(self, request: HttpRequest) -> bool:
        return rights.has(actor(request), "change_report")

    @admin.display(description=_("reason"))
    def why(self, report: Report) -> str:
        """A flag's reason can quote the message."""
        return _why(report, report.reason if report.origin == Origin.USER else "")

    @admin.display(description=_("reason"))
    def why_in_full(self, report: Report) -> str:
        return _why(report, report.reason)

    @admin.display(description=_("message"))
    def excerpt(self, report: Report) -> object:
        if report.place:
            return report.get_place_display()
        if report.message is None:
            return _("Deleted, and held for staff") if report.held_id else _("Erased")
        return format_html("<bdi>{}</bdi>", _shortened(plain_text(report.message, Viewer.STAFF)))

    @admin.display(description=_("user"), ordering="user__username", empty_value="-")
    def who(self, report: Report) -> object:
        if report.user is None:
            return None
        groups = ", ".join(group.name for group in report.user.groups.all())
        name = report.user.get_full_name() or report.user.username
        return format_html('<bdi title="{}">{}</bdi><br><small><bdi>{}</bdi></small>', report.user, name, groups)

    @admin.display(description=_("when"), ordering="created_at")
    def when(self, report: Report) -> object:
        moment = timezone.localtime(report.created_at)
        return format_html("{}<br><small>{}</small>", date_format(moment, "j M Y"), date_format(moment, "H:i T"))

    @admin.display(description=_("status"), ordering="resolved")
    def standing(self, report: Report) -> str:
        is_hidden = report.message is not None and report.message.hidden
        states = [_("Resolved") if report.resolved else _("Open"), *([_("Hidden")] if is_hidden else [])]
        return " · ".join(map(str, states))

    @admin.action(description=_("Mark as resolved"), permissions=["resolve"])
    def resolve(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        act_on_each(request, reports, reporting.resolve)

    @admin.action(description=_("Hide the message, and resolve"), permissions=["resolve"])
    def hide(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        act_on_each(request, _messages_of(reports), lambda by, message: moderation.set_hidden(by, message, True))

    @admin.action(description=_("Show the message again"), permissions=["resolve"])
    def unhide(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        act_on_each(request, _messages_of(reports), lambda by, message: moderation.set_hidden(by, message, False))

    @admin.action(description=_("Suspend the user"), permissions=["resolve"])
    def suspend(self, request: HttpRequest, reports: QuerySet[Report]) -> None:
        users = {report.user for report in reports if report.user}
        act_on_each(request, users, lambda by, user: suspension.set_active(by, user, False))


def _why(report: Report, reason: str) -> str:
    return format_html("<strong>{}</strong><br><bdi>{}</bdi>", report.heading, _shortened(reason))


def _shortened(text: str) -> str:
    return Truncator(text[: EXCERPT_CHARACTERS + 1]).chars(EXCERPT_CHARACTERS)


def _messages_of(reports: QuerySet[Report]) -> Iterator[Message]:
    return (report.message for report in reports if report.message)
