from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chat import site
from chat.admin import qr_codes
from chat.admin.base import Audited, actor
from chat.people import groups, invitations
from memory.models import Invitation


@admin.register(Invitation)
class InvitationAdmin(Audited):
    list_display = ["__str__", "group", "uses", "max_uses", "expires_at"]
    list_select_related = ["group"]
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Invitation]:
        """To see a link is to be able to give its group."""
        return Invitation.objects.filter(group__in=groups.givable_by(actor(request)))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["link", "group", "expires_at", "max_uses", "uses"] if obj else ["group", "expires_at", "max_uses"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ["link", "group", "uses"] if obj else []

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        givable = groups.givable_by(actor(request)).order_by("name")
        return super().formfield_for_foreignkey(db_field, request, queryset=givable, **options)

    def save_model(self, request: HttpRequest, obj: Invitation, form: Any, change: bool) -> None:
        obj.made_by = actor(request)
        obj.save(update_fields=["made_by", "expires_at", "max_uses"] if change else None)  # people may be joining

    def response_add(self, request: HttpRequest, obj: Invitation, post_url_continue: Any = None) -> HttpResponse:
        return redirect("admin:memory_invitation_change", obj.pk)

    @admin.display(description=_("link"))
    def link(self, invitation: Invitation) -> str:
        if why := invitations.why_closed(invitation):
            return why
        url = site.address() + invitations.path_of(invitation)
        return format_html(
            '<code id="link" dir="ltr">{}</code><img class="qr" src="{}" alt="{}" width="180" height="180">',
            url,
            qr_codes.of(url),
            _("QR code"),
        )
