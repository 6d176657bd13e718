"""The copies that staff keep of deleted chats. They go by the permissions of chats, and each reading is recorded."""

from collections import defaultdict
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from chat import audit
from chat.accounts import rights
from chat.admin import transcripts
from chat.admin.base import OwnDeletion, actor, may_read_transcripts
from chat.conversations import holds
from chat.web import downloads
from memory.models import HeldChat, HeldFile, User


@admin.register(HeldChat)
class HeldChatAdmin(OwnDeletion):
    about_people = True
    list_display = ["__str__", "title", "username", "project", "deleted_at", "until"]
    list_select_related = ["project"]
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[HeldChat]:
        return holds.within_reach(actor(request))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return may_read_transcripts(request) and HeldChat.objects.exists()

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return may_read_transcripts(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return rights.has(actor(request), "delete_chat")

    def delete_one(self, by: User, target: HeldChat) -> None:
        audit.record(by, "delete", target, target.user_id)
        holds.erase(HeldChat.objects.filter(pk=target.pk))

    def get_urls(self) -> list[URLPattern]:
        return [path("files/<int:pk>/", self.admin_site.admin_view(self.file), name="held_file"), *super().get_urls()]

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """Show the copy in place of a form."""
        if not may_read_transcripts(request):
            raise PermissionDenied
        held = self.get_object(request, object_id)
        if held is None:
            raise Http404
        if request.method == "POST":
            transcripts.resolve_posted(request, held.reports.all())
            return redirect(request.get_full_path())
        audit.record(actor(request), "read", held, held.user_id)
        page = Paginator(held.messages.order_by("id"), transcripts.MESSAGES_PER_PAGE).get_page(request.GET.get("page"))
        files = defaultdict(list)
        for file in held.files.defer("data").order_by("id"):
            files[file.message_key].append(file)
        context = {
            "title": held.title or str(held),
            "held": held,
            "page": page,
            "views": [(message, files[message.key]) for message in page],
            "reports": held.reports.select_related("rule").order_by("id"),
        }
        return TemplateResponse(request, "admin/memory/chat/held.html", self.admin_site.each_context(request) | context)

    def file(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not may_read_transcripts(request):
            raise PermissionDenied
        file = get_object_or_404(HeldFile, pk=pk, chat__in=self.get_queryset(request))
        audit.record(actor(request), "read", file, file.chat.user_id)
        return downloads.from_bytes(bytes(file.data), file.name, file.media_type)
