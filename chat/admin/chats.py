from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat.accounts import rights, suspension
from chat.admin import notes, transcripts
from chat.admin.base import OwnDeletion, act_on_each, actor, may_read_transcripts
from chat.moderation import actions as moderation
from memory import finding, index, ranking, reindexing, words
from memory.models import Backlog, Chat, Message, Report, User
from memory.values import clean

SEARCHED_MESSAGES = 5000
SEARCHED_TITLES = 10_000  # of the newest chats, since titles have no index

_CHAT_ACTIONS: dict[str, Callable[[User, Chat], bool]] = {
    "lock": lambda by, chat: moderation.set_locked(by, chat, True),
    "unlock": lambda by, chat: moderation.set_locked(by, chat, False),
    "stop": moderation.stop,
    "suspend": lambda by, chat: suspension.set_active(by, chat.user, False),
}


class ByUser(admin.RelatedFieldListFilter):
    """Offers only the user who is chosen, since a site may have thousands. A name in the list chooses one."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        chosen = [value for value in self.lookup_val or () if value.isdecimal() and len(value) < 18]
        return list(User.objects.filter(pk__in=chosen).values_list("pk", "username"))

    def has_output(self) -> bool:
        return bool(self.lookup_val)


@admin.register(Chat)
class ChatAdmin(OwnDeletion):
    about_people = True
    list_display = ["__str__", "title", "owner", "agent", "updated_at", "state"]
    list_filter = [("user", ByUser), "agent", "agent__project", "updated_at", "locked"]
    list_select_related = ["user", "agent"]
    sortable_by = ["updated_at"]
    search_fields = ["=user__username"]
    search_help_text = gettext_lazy("A username or, if you may read transcripts, words from a title or a message.")
    ordering = ["-updated_at", "-id"]
    actions = ["lock", "unlock", "stop", "suspend"]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(notes.page)
        return [path("notes/<int:user_id>/", view, {"site": self.admin_site}, name="notes"), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Chat]:
        # Of an agent that keeps no chats, only the turns that screening has flagged are kept.
        is_flagged = Q(pk__in=Report.objects.exclude(message=None).values("message__chat"))
        chats = Chat.objects.filter(Q(temporary=False) | Q(incognito=True) | is_flagged).defer("agent__system_prompt")
        if actor(request).is_superuser:
            return chats
        reachable_owner = rights.within_reach(actor(request)).filter(pk=OuterRef("user"))
        return chats.filter(Exists(reachable_owner))

    def get_list_display(self, request: HttpRequest) -> Any:
        # A title is message text.
        return [name for name in self.list_display if name != "title" or may_read_transcripts(request)]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # Any other, such as title__startswith, would let staff read text by guessing.
        field = lookup.partition("__")[0]
        return field in ("user", "agent", "updated_at", "locked") and super().lookup_allowed(lookup, value, request)

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        typed = clean(search_term).strip()
        if not typed:
            return queryset, False
        # Listed first, since PostgreSQL would read every chat to answer an OR with a subquery.
        named = list(User.objects.filter(username__iexact=typed).values_list("pk", flat=True))
        found = Q(user__in=named)
        if may_read_transcripts(request):
            found |= ranking.with_ids(_chats_holding(typed))
        return queryset.filter(found), False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_moderate_permission(self, request: HttpRequest) -> bool:
        return rights.has(actor(request), "moderate_chat")

    def delete_one(self, by: User, target: Chat) -> None:
        moderation.delete(by, target)

    @admin.display(description=gettext_lazy("status"))
    def state(self, chat: Chat) -> str:
        if chat.locked:
            return _("Locked")
        return _("Temporary") if chat.incognito else _("Open")

    @admin.display(description=gettext_lazy("user"))
    def owner(self, chat: Chat) -> str:
        return format_html('<a href="?user__id__exact={}">{}</a>', chat.user_id, chat.user.username)

    @admin.action(description=gettext_lazy("Lock"), permissions=["moderate"])
    def lock(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        act_on_each(request, chats, _CHAT_ACTIONS["lock"])

    @admin.action(description=gettext_lazy("Unlock"), permissions=["moderate"])
    def unlock(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        act_on_each(request, chats, _CHAT_ACTIONS["unlock"])

    @admin.action(description=gettext_lazy("Stop the running reply"), permissions=["moderate"])
    def stop(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        act_on_each(request, chats, _CHAT_ACTIONS["stop"])

    @admin.action(description=gettext_lazy("Suspend the user"), permissions=["suspend"])
    def suspend(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        one_for_each_user = {chat.user_id: chat for chat in chats}.values()
        act_on_each(request, one_for_each_user, _CHAT_ACTIONS["suspend"])

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """Show the chat's transcript in place of a form."""
        if not may_read_transcripts(request):
            raise PermissionDenied
        chat = self.get_object(request, object_id)
        if chat is None:
            raise Http404
        if request.method == "POST":
            _act_from_transcript(request, chat)
            return redirect(request.get_full_path())
        context = (
            self.admin_site.each_context(request) | transcripts.audit_and_read(request, chat) | {"opts": self.opts}
        )
        return TemplateResponse(request, "admin/memory/chat/transcript.html", context)


def _chats_holding(typed: str) -> set[int]:
    wanted = words.sought(typed)
    newest = index.newest_for_staff(wanted, SEARCHED_MESSAGES)
    if Backlog.objects.filter(name=reindexing.MESSAGES).exists():
        keys = list(User.objects.values_list("search_key", flat=True))
        newest = sorted(index.matches_among(keys, wanted).union(newest))[-SEARCHED_MESSAGES:]
    holding = Message.objects.filter(ranking.with_ids(newest), hidden=False).values_list("chat", flat=True)
    last_id = Chat.objects.aggregate(last=Max("id", default=0))["last"]
    titled = Chat.objects.filter(finding.title_matches(typed), pk__gt=last_id - SEARCHED_TITLES)
    return {*holding, *titled.values_list("pk", flat=True)}


def _act_from_transcript(request: HttpRequest, chat: Chat) -> None:
    """Do what a button asks. Its value is an action, with a message's key after a colon if it is for that one."""
    action, _colon, key = request.POST.get("action", "").partition(":")
    if action in _CHAT_ACTIONS:
        act_on_each(request, [chat], _CHAT_ACTIONS[action])
    elif action in ("hide", "unhide"):
        keys = [key] if key else request.POST.getlist("message")
        chosen = chat.messages.filter(key__in=list(map(clean, keys)))
        act_on_each(request, chosen, partial(moderation.set_hidden, hidden=action == "hide"))
    elif action == "resolve":
        transcripts.resolve_posted(request, Report.objects.filter(message__chat=chat))
