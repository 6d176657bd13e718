from typing import Any

from allauth.account import admin as accounts_admin
from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str
from allauth.mfa import admin as second_factor_admin
from allauth.socialaccount import admin as social_admin
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth import admin as django_auth
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat import audit
from chat.accounts import addresses, erasure, rights, second_factor, suspension
from chat.admin import user_lists
from chat.admin.base import OwnDeletion, act_on_each, actor, may_read_transcripts, warn_of_unpriced
from chat.agents import lookup
from chat.errors import Refusal
from chat.people import groups, welcomes
from chat.usage import budgets
from chat.web.numbers import count, dollars
from memory.models import User

_RIGHTS = ("is_staff", "is_superuser", "user_permissions")

# Sign-in providers come from the environment, and whoever could edit these could sign in as anyone.
admin.site.unregister([accounts_admin.EmailAddress, second_factor_admin.Authenticator])
admin.site.unregister([social_admin.SocialAccount, social_admin.SocialApp, social_admin.SocialToken])


class UserForm(UserChangeForm):
    def clean_groups(self) -> list[Group]:
        """Keep those that were not among the choices, being an administrator's to give and take."""
        choices: Any = self.fields["groups"]
        return [*self.cleaned_data["groups"], *self.instance.groups.exclude(pk__in=choices.queryset)]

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
    list_display = ["username", "whole_name", "its_groups", "standing", "is_staff", "chats"]
    change_list_template = "admin/memory/user/list.html"
    list_filter = ["awaiting_approval", "is_active", "is_staff", "groups", ("owner", admin.RelatedOnlyFieldListFilter)]
    actions = ["activate", "suspend", "reset_link", "welcome_by_mail", "welcome_on_paper", "remove_second_factor"]
    readonly_fields = ["standing", "has_second_factor", "left_today", "left_this_month", "last_login", "date_joined"]
    fieldsets = [
        (None, {"fields": ["username", "first_name", "last_name", "email", "groups"]}),
        (
            gettext_lazy("Signing in"),
            {"fields": ["standing", "is_active", "password", "has_second_factor", "last_login", "date_joined"]},
        ),
        (
            gettext_lazy("Spending"),
            {"fields": ["tier", "daily_token_limit", "left_today", "monthly_cost_limit", "left_this_month"]},
        ),
        (gettext_lazy("Rights"), {"fields": _RIGHTS}),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return User.objects.prefetch_related("groups")

    def get_urls(self) -> list[URLPattern]:
        return [path("import/", self.admin_site.admin_view(user_lists.page), name="import_users"), *super().get_urls()]

    def get_actions(self, request: HttpRequest) -> Any:
        actions = super().get_actions(request)
        return {name: each for name, each in actions.items() if name != "welcome_by_mail" or settings.RAWI_MAIL_URL}

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "groups":
            options |= {"queryset": groups.givable_by(actor(request)).order_by("name"), "help_text": ""}
        return super().formfield_for_manytomany(db_field, request, **options)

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
        return [*fixed, "username", "email", "groups", *_RIGHTS] if obj and obj.owner_id else fixed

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
            raise Refusal(_("To erase your own account, use Settings."))

    def delete_one(self, by: User, target: User) -> None:
        self.check_deletion(by, target)
        audit.record(by, "erase", target)
        erasure.erase(target)

    @admin.display(description=gettext_lazy("status"))
    def standing(self, user: User) -> str:
        if user.is_active:
            return _("End user") if user.owner_id else _("Active")
        return _("Awaiting approval") if user.awaiting_approval else _("Suspended")

    @admin.display(description=gettext_lazy("name"), ordering="last_name")
    def whole_name(self, user: User) -> str:
        return format_html("<bdi>{}</bdi>", user.get_full_name())

    @admin.display(description=gettext_lazy("groups"))
    def its_groups(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))

    @admin.display(description=gettext_lazy("second factor"), boolean=True)
    def has_second_factor(self, user: User) -> bool:
        return second_factor.is_set_up(user)

    @admin.display(description=gettext_lazy("chats"))
    def chats(self, user: User) -> str:
        chat_list = reverse("admin:memory_chat_changelist")
        return format_html('<a href="{}?user__id__exact={}">{}</a>', chat_list, user.pk, _("Chats"))

    @admin.display(description=gettext_lazy("notes"))
    def their_notes(self, user: User) -> str:
        return format_html('<a href="{}">{}</a>', reverse("admin:notes", args=[user.pk]), _("Notes"))

    @admin.display(description=gettext_lazy("left today"))
    def left_today(self, user: User) -> str:
        tokens = budgets.daily_tokens(user)
        return _("%(count)s tokens") % {"count": count(tokens.left)} if tokens else _("No limit")

    @admin.display(description=gettext_lazy("left this month"))
    def left_this_month(self, user: User) -> str:
        own = budgets.monthly_cost(user)
        shared = [f"{group}: {dollars(cost.left)}" for group, cost in budgets.shared_by(user)]
        return " · ".join([dollars(own.left), *shared] if own else shared) or _("No limit")

    @admin.action(description=gettext_lazy("Approve or reinstate"), permissions=["suspend"])
    def activate(self, request: HttpRequest, users: QuerySet[User]) -> None:
        act_on_each(request, users, lambda by, user: suspension.set_active(by, user, True))

    @admin.action(description=gettext_lazy("Suspend"), permissions=["suspend"])
    def suspend(self, request: HttpRequest, users: QuerySet[User]) -> None:
        act_on_each(request, users, lambda by, user: suspension.set_active(by, user, False))

    @admin.action(description=gettext_lazy("Make a link that resets the password"), permissions=["change"])
    def reset_link(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse:
        links = []

        def make(by: User, user: User) -> None:
            rights.require(by, "change_user", over=user.pk)
            keys = {"uidb36": user_pk_to_url_str(user), "key": default_token_generator.make_token(user)}
            path = reverse("account_reset_password_from_key", kwargs=keys)
            links.append((user, request.build_absolute_uri(path)))
            audit.record(by, "reset-link", user)

        act_on_each(request, users, make)
        context = self.admin_site.each_context(request) | {"title": _("Password reset links"), "links": links}
        return TemplateResponse(request, "admin/reset_links.html", context)

    @admin.action(description=gettext_lazy("Mail new people a link to choose a password"), permissions=["change"])
    def welcome_by_mail(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse | None:
        return _welcome(request, users, by_mail=True)

    @admin.action(description=gettext_lazy("Print new people a link to choose a password"), permissions=["change"])
    def welcome_on_paper(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse | None:
        return _welcome(request, users, by_mail=False)

    @admin.action(description=gettext_lazy("Remove the second factor"), permissions=["change"])
    def remove_second_factor(self, request: HttpRequest, users: QuerySet[User]) -> None:
        def remove(by: User, user: User) -> bool:
            rights.require(by, "change_user", over=user.pk)
            return second_factor.remove(by, user)

        act_on_each(request, users, remove)


def _welcome(request: HttpRequest, chosen: QuerySet[User], by_mail: bool) -> HttpResponse | None:
    mailed, slips = welcomes.renew(actor(request), chosen, by_mail)
    if mailed:
        messages.success(request, _("Mails on their way: %(count)s.") % {"count": count(mailed)})
    if passed_over := chosen.count() - mailed - len(slips):
        sentence = _("Left out, since they have signed in, have a password, or are not yours to change: %(count)s.")
        messages.warning(request, sentence % {"count": count(passed_over)})
    return user_lists.sheet(request, slips) if slips else None


def _may_touch(request: HttpRequest, user: User | None) -> bool:
    return user is None or rights.reaches(actor(request), user.pk)
