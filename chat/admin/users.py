from typing import Any

from allauth.account import admin as accounts_admin
from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str
from allauth.socialaccount import admin as social_admin
from django.contrib import admin
from django.contrib.auth import admin as django_auth
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html

from chat import audit
from chat.accounts import addresses, erasure, rights, suspension
from chat.admin.base import Audited, OwnDeletion, act_on_each, actor, may_read_transcripts, warn_of_unpriced
from chat.agents import lookup
from chat.errors import Refusal
from chat.usage import budgets
from chat.web.numbers import count, dollars
from memory.models import User

_RIGHTS = ("is_staff", "is_superuser", "groups", "user_permissions")

# Sign-in providers come from the environment, and whoever could edit these could sign in as anyone.
admin.site.unregister(
    [accounts_admin.EmailAddress, social_admin.SocialAccount, social_admin.SocialApp, social_admin.SocialToken, Group]
)


class UserForm(UserChangeForm):
    def clean(self) -> dict[str, Any] | None:
        stays_administrator = all(
            self.cleaned_data.get(name, True) for name in ("is_active", "is_staff", "is_superuser")
        )
        if not stays_administrator:
            try:
                rights.keep_an_administrator(self.instance)
            except Refusal as refusal:
                raise ValidationError(str(refusal)) from None
        return super().clean()


@admin.register(User)
class UserAdmin(OwnDeletion, django_auth.UserAdmin):
    about_people = True
    form = UserForm
    list_display = ["username", "standing", "tier", "is_staff", "date_joined", "chats"]
    list_filter = ["awaiting_approval", "is_active", "is_staff", "groups", ("owner", admin.RelatedOnlyFieldListFilter)]
    actions = ["activate", "suspend", "reset_link"]
    readonly_fields = ["standing", "left_today", "left_this_month", "last_login", "date_joined"]
    fieldsets = [
        (None, {"fields": ["username", "password", "email", "standing", "is_active", "last_login", "date_joined"]}),
        ("Spending", {"fields": ["tier", "daily_token_limit", "left_today", "monthly_cost_limit", "left_this_month"]}),
        ("Rights", {"fields": _RIGHTS}),
    ]

    def get_list_display(self, request: HttpRequest) -> Any:
        return [*self.list_display, "their_notes"] if may_read_transcripts(request) else self.list_display

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if actor(request).is_superuser:
            return fieldsets
        withheld = [*_RIGHTS, "password"]
        if not rights.has(actor(request), "view_modelcall"):
            withheld += ["left_today", "left_this_month"]
        kept = []
        for title, options in fieldsets:
            if fields := [name for name in options["fields"] if name not in withheld]:
                kept.append((title, {"fields": fields}))
        return kept

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        fixed = super().get_readonly_fields(request, obj)
        # An end user is found by their name, and must never have rights.
        return [*fixed, "username", "email", *_RIGHTS] if obj and obj.owner_id else fixed

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and _may_touch(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and _may_touch(request, obj)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if change and "is_active" in form.changed_data:  # first, since it goes by what is stored
            suspension.set_active(actor(request), obj, obj.is_active)
        super().save_model(request, obj, form, change)
        if change and "email" in form.changed_data:
            addresses.forget_others(obj)
        if obj.monthly_cost_limit is not None:
            warn_of_unpriced(request, lookup.usable_by(obj))

    def check_deletion(self, by: User, target: User) -> None:
        rights.require(by, "delete_user", over=target.pk)
        if target == by:
            raise Refusal("To erase your own account, use Settings.")

    def delete_one(self, by: User, target: User) -> None:
        self.check_deletion(by, target)
        audit.record(by, "erase", target)
        erasure.erase(target)

    @admin.display(description="status")
    def standing(self, user: User) -> str:
        if user.is_active:
            return "End user" if user.owner_id else "Active"
        return "Awaiting approval" if user.awaiting_approval else "Suspended"

    def chats(self, user: User) -> str:
        chat_list = reverse("admin:memory_chat_changelist")
        return format_html('<a href="{}?user__id__exact={}">Chats</a>', chat_list, user.pk)

    @admin.display(description="notes")
    def their_notes(self, user: User) -> str:
        return format_html('<a href="{}">Notes</a>', reverse("admin:notes", args=[user.pk]))

    def left_today(self, user: User) -> str:
        tokens = budgets.daily_tokens(user)
        return f"{count(tokens.left)} tokens" if tokens else "No limit"

    def left_this_month(self, user: User) -> str:
        cost = budgets.monthly_cost(user)
        return dollars(cost.left) if cost else "No limit"

    @admin.action(description="Approve or reinstate", permissions=["suspend"])
    def activate(self, request: HttpRequest, users: QuerySet[User]) -> None:
        act_on_each(request, users, lambda by, user: suspension.set_active(by, user, True))

    @admin.action(description="Suspend", permissions=["suspend"])
    def suspend(self, request: HttpRequest, users: QuerySet[User]) -> None:
        act_on_each(request, users, lambda by, user: suspension.set_active(by, user, False))

    @admin.action(description="Make a link that resets the password", permissions=["change"])
    def reset_link(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse:
        links = []

        def make(by: User, user: User) -> None:
            rights.require(by, "change_user", over=user.pk)
            keys = {"uidb36": user_pk_to_url_str(user), "key": default_token_generator.make_token(user)}
            path = reverse("account_reset_password_from_key", kwargs=keys)
            links.append((user, request.build_absolute_uri(path)))
            audit.record(by, "reset-link", user)

        act_on_each(request, users, make)
        context = self.admin_site.each_context(request) | {"title": "Password reset links", "links": links}
        return TemplateResponse(request, "admin/reset_links.html", context)


@admin.register(Group)
class GroupAdmin(Audited, django_auth.GroupAdmin):
    """Groups, which only administrators may write, since they grant rights."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return actor(request).is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor(request).is_superuser

    has_delete_permission = has_change_permission


def _may_touch(request: HttpRequest, user: User | None) -> bool:
    return user is None or rights.reaches(actor(request), user.pk)
