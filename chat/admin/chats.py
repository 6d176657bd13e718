from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.html import format_html

from chat import audit
from chat.accounts import suspension as accounts
from chat.admin.base import DeletedByService, actor, apply
from chat.moderation import actions as moderation
from chat.rendering import messages
from memory import branches, index, search, words
from memory.models import Chat, Message, Report, User
from memory.parts import SEARCH_PART, clean
from memory.scope import Scope

TRANSCRIPT_PAGE = 100
SEARCHED_MESSAGES = 5000

_CHAT_ACTIONS: dict[str, Callable[[User, Chat], None]] = {
    "lock": lambda by, chat: moderation.set_locked(by, chat, True),
    "unlock": lambda by, chat: moderation.set_locked(by, chat, False),
    "stop": moderation.stop,
    "suspend": lambda by, chat: accounts.set_active(by, chat.user, False),
}


class ByUser(admin.RelatedFieldListFilter):
    """Offers only the user who is chosen, since a site may have thousands. A name in the list chooses one."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        chosen = [value for value in self.lookup_val or () if value.isdecimal() and len(value) < 18]
        return list(User.objects.filter(pk__in=chosen).values_list("pk", "username"))

    def has_output(self) -> bool:
        return bool(self.lookup_val)


def may_read(request: HttpRequest) -> bool:
    return actor(request).has_perm("memory.read_transcript")


@admin.register(Chat)
class ChatAdmin(DeletedByService):
    about_people = True
    list_display = ["__str__", "title", "owner", "agent", "updated_at", "state"]
    list_filter = [("user", ByUser), "agent", "agent__project", "updated_at", "locked"]
    list_select_related = ["user", "agent"]
    sortable_by = ["updated_at"]
    search_fields = ["=user__username"]
    search_help_text = "A username or, if you may read transcripts, words from a title or a message."
    ordering = ["-updated_at", "-id"]
    actions = ["lock", "unlock", "stop", "suspend"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Chat]:
        chats = Chat.objects.filter(temporary=False).defer("agent__system_prompt")
        by = actor(request)
        return chats if by.is_superuser else chats.filter(Exists(accounts.within_reach(by).filter(pk=OuterRef("user"))))

    def get_list_display(self, request: HttpRequest) -> Any:
        return [name for name in self.list_display if name != "title" or may_read(request)]  # a title is message text

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        return lookup.partition("__")[0] in ("user", "agent", "updated_at", "locked") and super().lookup_allowed(
            lookup, value, request
        )

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        if not (typed := clean(search_term).strip()):
            return queryset, False
        found = Q(user__in=User.objects.filter(username__iexact=typed))
        if may_read(request):
            keys = list(User.objects.values_list("search_key", flat=True))
            newest = sorted(index.matches_among(keys, words.query_terms(typed)))[-SEARCHED_MESSAGES:]
            holding = Message.objects.filter(pk__in=newest, hidden=False).values("chat")
            found |= Q(pk__in=holding) | search.title_matches(typed)
        return queryset.filter(found), False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_moderate_permission(self, request: HttpRequest) -> bool:
        return actor(request).has_perm("memory.moderate_chat")

    def has_suspend_permission(self, request: HttpRequest) -> bool:
        return actor(request).has_perm("memory.suspend_user")

    def delete_one(self, by: User, target: Chat) -> None:
        moderation.delete(by, target)

    def state(self, chat: Chat) -> str:
        return "Locked" if chat.locked else "Open"

    @admin.display(description="user")
    def owner(self, chat: Chat) -> str:
        return format_html('<a href="?user__id__exact={}">{}</a>', chat.user_id, chat.user.username)

    @admin.action(description="Lock", permissions=["moderate"])
    def lock(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        apply(request, chats, _CHAT_ACTIONS["lock"])

    @admin.action(description="Unlock", permissions=["moderate"])
    def unlock(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        apply(request, chats, _CHAT_ACTIONS["unlock"])

    @admin.action(description="Stop the running reply", permissions=["moderate"])
    def stop(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        apply(request, chats, _CHAT_ACTIONS["stop"])

    @admin.action(description="Suspend the user", permissions=["suspend"])
    def suspend(self, request: HttpRequest, chats: QuerySet[Chat]) -> None:
        apply(request, {chat.user_id: chat for chat in chats}.values(), _CHAT_ACTIONS["suspend"])

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """A chat's page is its transcript."""
        if not may_read(request):
            raise PermissionDenied
        if (chat := self.get_object(request, object_id)) is None:
            raise Http404
        if request.method == "POST":
            _act(request, chat)
            return redirect(request.get_full_path())
        audit.record(actor(request), "read", chat, chat.user_id)
        context = self.admin_site.each_context(request) | _transcript(request, chat) | {"opts": self.opts}
        return TemplateResponse(request, "admin/memory/chat/transcript.html", context)


def _act(request: HttpRequest, chat: Chat) -> None:
    action, _, key = request.POST.get("action", "").partition(":")
    if action in _CHAT_ACTIONS:
        apply(request, [chat], _CHAT_ACTIONS[action])
    elif action in ("hide", "unhide"):
        chosen = chat.messages.filter(key__in=[clean(k) for k in ([key] if key else request.POST.getlist("message"))])
        apply(request, chosen, lambda by, message: moderation.set_hidden(by, message, action == "hide"))


def _transcript(request: HttpRequest, chat: Chat) -> dict[str, Any]:
    """Every branch. Alternatives stand side by side, oldest first."""
    every, number = chat.messages.order_by("depth", "id"), request.GET.get("page")
    if sought := every.filter(key=clean(request.GET.get("m", ""))).first():
        earlier = every.filter(Q(depth__lt=sought.depth) | Q(depth=sought.depth, pk__lt=sought.pk))
        number = str(earlier.count() // TRANSCRIPT_PAGE + 1)
    page = Paginator(every, TRANSCRIPT_PAGE).get_page(number)
    listed, scope = list(page), Scope(chat.user, chat.agent, chat)
    alternatives = branches.siblings(chat, listed)
    reports = {report.message_id: report for report in Report.objects.filter(message__in=listed)}
    content = {m.pk: search.expanded(scope, m.parts) for m in listed}
    views = [messages.view(m, content[m.pk], alternatives.get(m.pk)) | {"report": reports.get(m.pk)} for m in listed]
    searches = [p["output"] for parts in content.values() for p in parts if p["type"] == SEARCH_PART and "output" in p]
    quoted = {result["chat"] for output in searches for result in output["results"]} - {chat.session_id}
    for other in chat.user.chats.filter(session_id__in=quoted):
        audit.record(actor(request), "read", other, chat.user_id, f"as search results in chat {chat.pk}")
    return {"title": chat.title or str(chat), "chat": chat, "page": page, "views": views, "for_staff": True}
