"""All of a user's data as a zip that Rawi imports whole, and one chat as Markdown."""

import json
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import OuterRef, QuerySet, Subquery

from chat.accounts import devices, second_factor
from chat.rendering.viewing import Viewer, as_seen
from chat.transfer import filing, memories
from chat.transfer.formats.rawi import VERSION
from memory import metadata, parts, tool_calls, web
from memory.models import Attachment, Chat, Message, Origin, Rating, Share, Summary, User, Window
from memory.parts import Kind, Part
from memory.scope import Scope
from memory.values import Json

_PROFILE = ("username", "email", "first_name", "last_name", "tier", "date_joined", "terms_accepted_at")
_DEVICES = ("kind", "program", "address", "seen_at")
_KEYS = ("name", "for_end_users", "created_at", "last_used_at", "expires_at")
_SHARES = ("chat__session_id", "end__key", "title", "public", "with_files", "created_at")
_USAGE = (
    "started_at",
    "agent__slug",
    "purpose",
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "cost",
)


def everything(user: User) -> IO[bytes]:
    """Write the zip into a temporary file, which the caller closes."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    chats = Chat.objects.kept_by(user)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        _write_chats(archive, user, chats)
        _write_files(archive, user, chats)
        lists = {
            "account.json": _account(user),
            memories.FILE_NAME: memories.as_json(user),
            filing.FILE_NAME: filing.as_json(user),
        }
        for name, content in lists.items():
            archive.writestr(name, json.dumps(content, cls=DjangoJSONEncoder, ensure_ascii=False, indent=1))
    return file


def as_markdown(chat: Chat) -> str:
    """Write the shown branch as Markdown."""
    scope = Scope.of_chat(chat)
    blocks = [f"# {chat.title}"]
    for message in chat.messages.filter(shown=True, hidden=False).order_by("depth"):
        speaker = chat.user.username if message.role == "user" else chat.agent.name
        blocks.append(f"## {speaker}")
        blocks += _markdown(as_seen(scope, message).parts)
    return "\n\n".join(blocks) + "\n"


def _markdown(content: list[Part]) -> Iterator[str]:
    for part in content:
        match parts.kind_of(part):
            case Kind.TEXT:
                yield part["text"]
            case Kind.REASONING:
                yield "\n".join(f"> {line}" for line in part["text"].splitlines())
            case Kind.FILE:
                yield f"Attached: {part['filename']}"
            case Kind.SOURCE:
                yield f"[{part['sourceId']}] is {part['title']}"
            case Kind.WEB_SOURCE:
                yield from (
                    f"[{each['sourceId']}] is <{each['url']}> {each['title']}" for each in web.listed_in([part])
                )
            case Kind.TOOL:
                call = {name: part.get(name) for name in ("input", "output", "errorText") if name in part}
                pretty = json.dumps(call, ensure_ascii=False, indent=2)
                yield f"Tool: {tool_calls.name_of(part)}\n\n```json\n{pretty}\n```"


def _write_chats(archive: zipfile.ZipFile, user: User, chats: QuerySet[Chat]) -> None:
    """Write one JSON array, a chat at a time."""
    with archive.open("conversations.json", "w", force_zip64=True) as listing:
        listing.write(b"[")
        separator = "\n"
        for chat in chats.select_related("agent").defer("agent__system_prompt").order_by("id"):
            listing.write((separator + json.dumps(_chat(user, chat), ensure_ascii=False)).encode())
            separator = ",\n"
        listing.write(b"\n]\n")


def _write_files(archive: zipfile.ZipFile, user: User, chats: QuerySet[Chat]) -> None:
    attached = Attachment.objects.filter(message__chat__in=chats, message__hidden=False)
    in_folders = user.documents.exclude(folder=None)
    for key in [*attached.values_list("key", flat=True), *in_folders.values_list("key", flat=True)]:
        # A query for each, so that memory holds one file at a time.
        for data in Attachment.objects.filter(key=key).values_list("data", flat=True):
            archive.writestr(f"files/{key}", bytes(data))


def _chat(user: User, chat: Chat) -> Json:
    scope = Scope(user, chat.agent, chat)
    messages = list(chat.messages.order_by("id"))
    keys: dict[int | None, str] = {message.pk: message.key for message in messages}
    shown = [message for message in messages if message.shown]
    last_shown = max(shown, key=lambda message: message.depth, default=None)
    return {
        "rawi": VERSION,
        "id": chat.session_id,
        "title": chat.title,
        "agent": chat.agent.slug,
        "model": chat.model,
        "effort": chat.effort,
        "via": chat.via,
        "client": chat.client,
        "pinned": chat.pinned,
        "archived": chat.archived,
        "remembered": chat.remembered,
        "created_at": chat.created_at.isoformat(),
        "updated_at": chat.updated_at.isoformat(),
        "shown": last_shown.key if last_shown else None,
        "messages": [_message(scope, message, keys.get(message.parent_id)) for message in messages],
    }


def _message(scope: Scope, message: Message, parent_key: str | None) -> Json:
    return {
        "key": message.key,
        "parent": parent_key,
        "id": message.client_id,
        "role": message.role,
        "status": message.status,
        "hidden": message.hidden,
        "forgotten": message.forgotten,
        "disowned": bool(message.disowned),
        "created_at": message.created_at.isoformat(),
        "metadata": metadata.public(message.metadata),
        "parts": [_with_path_in_zip(part) for part in as_seen(scope, message, Viewer.EXPORT).parts],
    }


def _with_path_in_zip(part: Part) -> Part:
    if parts.kind_of(part) is not Kind.FILE:
        return part
    if not Attachment.objects.filter(key=parts.file_key(part)).exists():
        return parts.text_part(f"[{part['filename']}, which was deleted]")
    return part | {"url": f"files/{parts.file_key(part)}"}


def _account(user: User) -> Json:
    in_use = Summary.objects.filter(window=OuterRef("pk"), claimed_until=0, start__lte=OuterRef("start"))
    windows = Window.objects.filter(user=user).exclude(chat__temporary=True)
    windows = windows.annotate(summary=Subquery(in_use.order_by("-id").values("text")[:1])).filter(summary__gt="")
    return {
        "profile": {name: getattr(user, name) for name in _PROFILE},
        "summaries": list(windows.values("chat__session_id", "agent__slug", "summary")),
        "reports": list(user.reports.filter(origin=Origin.USER).values("message__key", "reason", "created_at")),
        "flags": list(user.reports.exclude(origin=Origin.USER).values("message__key", "origin", "created_at")),
        "held_chats": list(user.held_chats.values("deleted_at", "until")),  # whose text is for staff alone
        "groups": [group.name for group in user.memberships],
        "has_second_factor": second_factor.is_set_up(user),
        "devices": [{name: getattr(device, name) for name in _DEVICES} for device in devices.of(user)],
        "ratings": list(Rating.objects.filter(message__user=user).values("message__key", "is_up", "created_at")),
        "shares": list(Share.objects.filter(chat__user=user).order_by("id").values(*_SHARES)),
        "keys": list(user.api_keys.order_by("id").values(*_KEYS)),
        "usage": list(user.calls.order_by("id").values(*_USAGE)),
    }
