"""The whole of a chat on a plain page. The chat page holds only the messages that have been scrolled to."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from chat.conversations import chats
from chat.pages.base import signed_in
from chat.rendering import messages, viewing
from memory.models import User
from memory.scope import Scope

MESSAGES_PER_PAGE = 1000


@signed_in("GET")
def page(request: HttpRequest, user: User, id: str) -> HttpResponse:
    chat = chats.get(user, id)
    shown = chat.messages.filter(shown=True).order_by("depth")
    page = Paginator(shown, MESSAGES_PER_PAGE).get_page(request.GET.get("page"))
    scope = Scope(user, chat.agent, chat)
    views = [messages.template_context(viewing.as_seen(scope, message)) for message in page]
    return render(request, "chat/print.html", {"title": chat.title, "chat": chat, "page": page, "views": views})
