"""Everyone's API keys. Whoever may suspend a user may revoke theirs."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy

from chat import audit
from chat.accounts import keys, rights
from chat.admin.base import ReadOnly, act_on_each
from memory.models import ApiKey, User

_SHOWN = ("name", "user", "ending", "for_end_users", "created_at", "last_used_at", "expires_at")


@admin.register(ApiKey)
class KeyAdmin(ReadOnly):
    about_people = True
    list_display = _SHOWN
    fields = _SHOWN
    list_filter = ["for_end_users"]
    list_select_related = ["user"]
    search_fields = ["=user__username", "=ending"]
    ordering = ["-id"]
    actions = ["revoke"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_suspend_permission(request)

    @admin.action(description=gettext_lazy("Revoke"), permissions=["suspend"])
    def revoke(self, request: HttpRequest, chosen: QuerySet[ApiKey]) -> None:
        act_on_each(request, chosen, _revoke)


def _revoke(by: User, key: ApiKey) -> None:
    rights.require(by, "suspend_user", over=key.user_id)
    audit.record(by, "revoke-key", key, subject=key.user_id)
    keys.revoke(key)
