"""The list of chats."""

from collections import defaultdict
from datetime import date
from itertools import groupby

from django.db.models import QuerySet, Window
from django.db.models.functions import RowNumber
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from chat import limits
from chat.agents import lookup
from chat.conversations.listing import newest_chats
from chat.pages.base import signed_in, whole_number
from memory import words
from memory.models import Chat, Folder, User
from memory.values import Json, clean

CHATS_PER_PAGE = 40
MAX_PINNED = 200
CHATS_IN_A_FOLDER = 20  # its page and the filter have the rest


def context(user: User) -> Json:
    """Return what a page with the sidebar needs."""
    return {
        "sidebar": _listing(user),
        "agents": list(lookup.usable_by(user).defer("system_prompt")),
        "has_chats_from_apps": Chat.objects.kept_by(user).filter(via__isnull=False).exists(),
    }


@signed_in("GET")
def listing(request: HttpRequest, user: User) -> HttpResponse:
    wanted = whole_number(request, "count") or 0
    count = min(limits.LIST_RESULTS, max(CHATS_PER_PAGE, wanted))
    found = _listing(user, clean(request.GET.get("show", "")), request.GET.get("cursor", ""), count)
    return render(request, "chat/chat_list.html", {"sidebar": found})


def _listing(user: User, show: str = "", cursor: str = "", count: int = CHATS_PER_PAGE) -> Json:
    """Group a page of chats under headings.

    `show` is empty for all, "archived", "apps", "no-apps", "agent:SLUG" or "folder:KEY".
    """
    own = Chat.objects.kept_by(user).filter(archived=show == "archived")
    if show.startswith("agent:"):
        own = own.filter(agent__slug=show.removeprefix("agent:"))
    elif show in ("apps", "no-apps"):
        own = own.filter(via__isnull=show == "no-apps")
    elif show.startswith("folder:"):
        own = own.filter(folder__key=show.removeprefix("folder:"))
    is_first_page = not cursor
    groups = []
    if is_first_page and (pinned := newest_chats(own.filter(pinned=True), MAX_PINNED).chats):
        groups.append((_("Pinned"), pinned))
    unpinned = own.filter(pinned=False)
    is_flat = show not in ("", "no-apps")  # with no chat under its folder
    page = newest_chats(unpinned if is_flat else unpinned.filter(folder=None), count, cursor)
    today = timezone.localdate()
    for heading, chats in groupby(page.chats, lambda chat: _heading(timezone.localdate(chat.updated_at), today)):
        groups.append((heading, list(chats)))
    folders = _folders(user, unpinned.none() if is_flat else unpinned) if is_first_page else []
    return {"groups": groups, "folders": folders, "cursor": page.next_cursor, "first": is_first_page}


def _folders(user: User, chats: QuerySet[Chat]) -> list[tuple[Folder, list[Chat]]]:
    """Return each folder with the newest of these chats that it holds."""
    folders = sorted(user.folders.defer("instructions"), key=lambda folder: words.fold(folder.name))
    place = Window(RowNumber(), partition_by="folder", order_by=["-updated_at", "-id"])
    newest = chats.filter(folder__in=folders).defer("client").annotate(place=place).filter(place__lte=CHATS_IN_A_FOLDER)
    by_folder: dict[int | None, list[Chat]] = defaultdict(list)
    by_id: dict[int | None, Folder] = {folder.pk: folder for folder in folders}
    for chat in newest.order_by("-updated_at", "-id"):
        chat.folder = by_id[chat.folder_id]  # or each row would make a query
        by_folder[chat.folder_id].append(chat)
    return [(folder, by_folder[folder.pk]) for folder in folders]


def _heading(day: date, today: date) -> str:
    days_ago = (today - day).days
    if days_ago <= 0:
        return _("Today")
    if days_ago == 1:
        return _("Yesterday")
    if days_ago <= 7:
        return _("Previous 7 days")
    if days_ago <= 30:
        return _("Previous 30 days")
    return date_format(day, "F Y")
