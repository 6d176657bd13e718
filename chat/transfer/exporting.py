"""All of a user's data as a zip that Rawi imports whole, and one chat as Markdown."""

import json
import tempfile
import zipfile
from collections.abc import Iterator

from django.core.serializers.json import DjangoJSONEncoder
from django.http import HttpResponseBase
from django.utils.text import slugify

from chat.transfer.formats.rawi import VERSION
from chat.web import downloads
from memory import parts, search
from memory.models import Attachment, Chat, Message, Report, User, Window
from memory.parts import Json, Part
from memory.scope import Scope

_PROFILE = ("username", "email", "first_name", "last_name", "tier", "date_joined")
_USAGE = (
    "started_at",
    "agent__slug",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cost",
)


def everything(user: User) -> HttpResponseBase:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    own = Chat.objects.kept_by(user)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("conversations.json", "w", force_zip64=True) as listing:
            listing.write(b"[")
            for number, chat in enumerate(own.select_related("agent").defer("agent__system_prompt").order_by("id")):
                listing.write(f"{',' * bool(number)}\n{json.dumps(_chat(chat), ensure_ascii=False)}".encode())
            listing.write(b"\n]\n")
        attached = Attachment.objects.filter(message__chat__in=own, message__hidden=False)
        for key in attached.values_list("key", flat=True):
            for data in Attachment.objects.filter(key=key).values_list("data", flat=True):
                archive.writestr(f"files/{key}", bytes(data))
        archive.writestr(
            "account.json", json.dumps(_account(user), cls=DjangoJSONEncoder, ensure_ascii=False, indent=1)
        )
    return downloads.from_file(file, "rawi-export.zip", "application/zip")


def as_markdown(chat: Chat) -> HttpResponseBase:
    lines, scope = [f"# {chat.title}"], Scope(chat.user, chat.agent, chat)
    for message in chat.messages.filter(shown=True, hidden=False).order_by("depth"):
        lines.append(f"## {chat.user.username if message.role == 'user' else chat.agent.name}")
        lines += _markdown(search.expanded(scope, message.parts))
    name = f"{slugify(chat.title, allow_unicode=True)[:60] or 'chat'}.md"
    return downloads.from_bytes("\n\n".join(lines) + "\n", name, "text/markdown; charset=utf-8")


def _markdown(content: list[Part]) -> Iterator[str]:
    for part in parts.public(content):
        if part["type"] == "text":
            yield part["text"]
        elif part["type"] == "reasoning":
            yield "\n".join(f"> {line}" for line in part["text"].splitlines())
        elif part["type"] == "file":
            yield f"Attached: {part['filename']}"
        elif parts.is_tool(part):
            call = {name: part[name] for name in ("input", "output", "errorText") if name in part}
            yield f"Tool: {parts.tool_name(part)}\n\n```json\n{json.dumps(call, ensure_ascii=False, indent=2)}\n```"


def _chat(chat: Chat) -> Json:
    messages = list(chat.messages.order_by("id"))
    keys = {message.pk: message.key for message in messages}
    last = max((message for message in messages if message.shown), key=lambda message: message.depth, default=None)
    return {
        "rawi": VERSION,
        "id": chat.session_id,
        "title": chat.title,
        "agent": chat.agent.slug,
        "pinned": chat.pinned,
        "archived": chat.archived,
        "remembered": chat.remembered,
        "created_at": chat.created_at.isoformat(),
        "updated_at": chat.updated_at.isoformat(),
        "shown": last and last.key,
        "messages": [_message(message, keys.get(message.parent_id or 0)) for message in messages],
    }


def _message(message: Message, parent: str | None) -> Json:
    content = [] if message.hidden else parts.public(message.parts)
    return {
        "key": message.key,
        "parent": parent,
        "id": message.client_id,
        "role": message.role,
        "status": message.status,
        "hidden": message.hidden,
        "forgotten": message.forgotten,
        "created_at": message.created_at.isoformat(),
        "metadata": {name: value for name, value in message.metadata.items() if name not in ("spent", "detail")},
        "parts": [p | {"url": f"files/{p['url'].rpartition('/')[2]}"} if p["type"] == "file" else p for p in content],
    }


def _account(user: User) -> Json:
    windows = Window.objects.filter(user=user).exclude(summary="")
    return {
        "profile": {name: getattr(user, name) for name in _PROFILE},
        "summaries": list(windows.values("chat__session_id", "agent__slug", "summary")),
        "reports": list(Report.objects.filter(message__user=user).values("message__key", "reason", "created_at")),
        "usage": list(user.calls.order_by("id").values(*_USAGE)),
    }
