"""The audit log and the ledger, which nobody can edit."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from chat.admin.base import ReadOnly
from chat.web.numbers import dollars
from memory.models import AuditEntry, ModelCall


@admin.register(AuditEntry)
class AuditAdmin(ReadOnly):
    about_people = True
    list_display = ["at", "actor", "action", "target", "subject", "detail"]
    list_filter = ["action", "at"]
    list_select_related = ["actor", "subject"]
    search_fields = ["=actor__username", "=subject__username", "=target"]
    ordering = ["-id"]


@admin.register(ModelCall)
class LedgerAdmin(ReadOnly):
    about_people = True
    list_display = [
        "started_at",
        "user",
        "agent",
        "purpose",
        "outcome",
        "verdict",
        "input_tokens",
        "cache_read_tokens",
        "output_tokens",
        "paid",
    ]
    list_filter = ["agent", "day"]
    list_select_related = ["user", "agent"]
    search_fields = ["=trace_id", "=user__username"]
    sortable_by = ()
    ordering = ["-id"]

    @admin.display(description=_("cost"))
    def paid(self, call: ModelCall) -> str:
        return dollars(call.cost)
