from typing import Any

from allauth.account import admin as accounts_admin
from allauth.account.adapter import get_adapter
from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str
from allauth.socialaccount import admin as social_admin
from django.contrib import admin
from django.contrib.admin.forms import AdminAuthenticationForm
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
from chat.accounts import suspension as accounts
from chat.admin.base import Audited, DeletedByService, actor, apply, warn_of_unpriced
from chat.agents import editing as agents
from chat.errors import Refusal
from chat.usage import budgets
from chat.web.tags import count, dollars
from memory.models import User

_RIGHTS = ("is_staff", "is_superuser", "groups", "user_permissions")

# Sign-in providers come from the environment, and whoever could edit these could sign in as anyone.
admin.site.unregister(
    [accounts_admin.EmailAddress, social_admin.SocialAccount, social_admin.SocialApp, social_admin.SocialToken, Group]
)


class ThrottledSignIn(AdminAuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if {"username", "password"} <= self.cleaned_data.keys():
            self.user_cache = get_adapter().authenticate(self.request, **self.cleaned_data)
            if self.user_cache is None:
                raise self.get_invalid_login_error()
            self.confirm_login_allowed(self.user_cache)
        return self.cleaned_data


class UserForm(UserChangeForm):
    def clean(self) -> dict[str, Any] | None:
        if not all(self.cleaned_data.get(name, True) for name in ("is_active", "is_staff", "is_superuser")):
            try:
                accounts.keep_an_administrator(self.instance)
            except Refusal as refusal:
                raise ValidationError(str(refusal)) from None
        return super().clean()


@admin.register(User)
class UserAdmin(DeletedByService, django_auth.UserAdmin):
    about_people = True
    form = UserForm
    list_display = ["username", "standing", "tier", "is_staff", "date_joined", "chats"]
    list_filter = ["awaiting_approval", "is_active", "is_staff", "groups"]
    actions = ["activate", "suspend", "reset_link"]
    readonly_fields = ["standing", "left_today", "left_this_month", "last_login", "date_joined"]
    fieldsets = [
        (None, {"fields": ["username", "password", "email", "standing", "is_active", "last_login", "date_joined"]}),
        ("Spending", {"fields": ["tier", "daily_token_limit", "left_today", "monthly_cost_limit", "left_this_month"]}),
        ("Rights", {"fields": _RIGHTS}),
    ]

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        fieldsets = super().get_fieldsets(request, obj)
        if actor(request).is_superuser:
            return fieldsets
        withheld = [*_RIGHTS, "password"]
        if not actor(request).has_perm("memory.view_modelcall"):
            withheld += ["left_today", "left_this_month"]
        kept = [(name, {"fields": [f for f in given["fields"] if f not in withheld]}) for name, given in fieldsets]
        return [fieldset for fieldset in kept if fieldset[1]["fields"]]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and _may_touch(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and _may_touch(request, obj)

    def has_suspend_permission(self, request: HttpRequest) -> bool:
        return actor(request).has_perm("memory.suspend_user")

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if change and "is_active" in form.changed_data:
            accounts.set_active(actor(request), obj, obj.is_active)
        if obj.monthly_cost_limit is not None:
            warn_of_unpriced(request, agents.usable_by(obj))

    def check_deletion(self, by: User, target: User) -> None:
        accounts.require(by, "delete_user", target.pk)
        if target == by:
            raise Refusal("To erase your own account, use Settings.")

    def delete_one(self, by: User, target: User) -> None:
        self.check_deletion(by, target)
        audit.record(by, "erase", target)
        accounts.erase(target)

    @admin.display(description="status")
    def standing(self, user: User) -> str:
        return "Active" if user.is_active else "Awaiting approval" if user.awaiting_approval else "Suspended"

    def chats(self, user: User) -> str:
        return format_html(
            '<a href="{}?user__id__exact={}">Chats</a>', reverse("admin:memory_chat_changelist"), user.pk
        )

    def left_today(self, user: User) -> str:
        return f"{count(tokens.left)} tokens" if (tokens := budgets.daily_tokens(user)) else "No limit"

    def left_this_month(self, user: User) -> str:
        return dollars(cost.left) if (cost := budgets.monthly_cost(user)) else "No limit"

    @admin.action(description="Approve or reinstate", permissions=["suspend"])
    def activate(self, request: HttpRequest, users: QuerySet[User]) -> None:
        apply(request, users, lambda by, user: accounts.set_active(by, user, True))

    @admin.action(description="Suspend", permissions=["suspend"])
    def suspend(self, request: HttpRequest, users: QuerySet[User]) -> None:
        apply(request, users, lambda by, user: accounts.set_active(by, user, False))

    @admin.action(description="Make a link that resets the password", permissions=["change"])
    def reset_link(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse:
        links = []

        def make(by: User, user: User) -> None:
            accounts.require(by, "change_user", user.pk)
            keys = {"uidb36": user_pk_to_url_str(user), "key": default_token_generator.make_token(user)}
            links.append((user, request.build_absolute_uri(reverse("account_reset_password_from_key", kwargs=keys))))
            audit.record(by, "reset-link", user)

        apply(request, users, make)
        context = self.admin_site.each_context(request) | {"title": "Password reset links", "links": links}
        return TemplateResponse(request, "admin/reset_links.html", context)


@admin.register(Group)
class GroupAdmin(Audited, django_auth.GroupAdmin):
    """A group grants rights, so only administrators may write one."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return actor(request).is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return actor(request).is_superuser

    has_delete_permission = has_change_permission


def _may_touch(request: HttpRequest, user: User | None) -> bool:
    return user is None or accounts.within_reach(actor(request)).filter(pk=user.pk).exists()
