"""Who is told of flags, failures and budgets, by mail or by webhook."""

from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from chat.admin.base import ForAdministrators, act_on_each
from chat.errors import Refusal
from chat.outbox import sending, webhooks
from chat.outbox.faults import Undelivered
from memory.models import Delivery, Occasion, Recipient, User
from memory.models.outbox import ALERTS


class RecipientForm(forms.ModelForm):
    occasions = forms.MultipleChoiceField(
        label=_("When"), choices=[(each.value, each.label) for each in ALERTS], widget=forms.CheckboxSelectMultiple
    )

    def clean(self) -> dict[str, Any] | None:
        user, webhook = self.cleaned_data.get("user"), self.cleaned_data.get("webhook")
        if bool(user) == bool(webhook):
            raise forms.ValidationError(_("Give either a member of staff or a webhook's address."))
        if webhook and not _is_address(webhook):
            self.add_error("webhook", _("Give an address that starts with https:// or http://."))
        if user and not settings.RAWI_MAIL_URL:
            self.add_error("user", _("This site cannot send mail until RAWI_MAIL_URL is set."))
        elif user and not user.email:
            self.add_error("user", _("They have no email address. Give them one under Users."))
        return super().clean()


@admin.register(Recipient)
class RecipientAdmin(ForAdministrators):
    form = RecipientForm
    list_display = ["whom", "project", "standing"]
    list_select_related = ["user", "project"]
    ordering = ["id"]
    readonly_fields = ["secret", "standing"]
    actions = ["send_trial"]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        stored = [*(["secret"] if obj.webhook else []), "standing"] if obj else []
        return ["user", "webhook", "project", "occasions", *stored]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "user":
            options["queryset"] = User.objects.filter(is_staff=True, is_active=True).order_by("username")
        return super().formfield_for_foreignkey(db_field, request, **options)

    def save_model(self, request: HttpRequest, obj: Recipient, form: Any, change: bool) -> None:
        obj.save()
        obj.deliveries.exclude(attempts=0).update(due_at=0)  # since the change may have mended it

    def response_add(self, request: HttpRequest, obj: Recipient, post_url_continue: Any = None) -> HttpResponse:
        if obj.webhook:  # whose secret is needed next
            return redirect("admin:memory_recipient_change", obj.pk)
        return super().response_add(request, obj, post_url_continue)

    @admin.display(description=_("to"))
    def whom(self, recipient: Recipient) -> str:
        return str(recipient.user or urlsplit(recipient.webhook).hostname)

    @admin.display(description=_("signing secret"))
    def secret(self, recipient: Recipient) -> str:
        return format_html('<code id="secret" dir="ltr">{}</code>', webhooks.secret_of(recipient))

    @admin.display(description=_("status"))
    def standing(self, recipient: Recipient) -> object:
        failed = recipient.deliveries.exclude(fault="").order_by("id").last()
        return _("Failing: %(why)s") % {"why": failed.fault} if failed else _("In use")

    @admin.action(description=_("Send a trial"))
    def send_trial(self, request: HttpRequest, recipients: QuerySet[Recipient]) -> None:
        act_on_each(request, recipients, _send_trial)


def _send_trial(by: User, recipient: Recipient) -> None:
    try:
        sending.deliver(Delivery(recipient=recipient, occasion=Occasion.TRIAL, path=reverse("admin:index")))
    except Undelivered as fault:
        raise Refusal(_("The trial failed. %(why)s") % {"why": fault}) from None


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.split() == [url]
    except ValueError:
        return False
