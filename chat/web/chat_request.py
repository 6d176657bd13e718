"""Reads a chat request, for REST and the socket alike.

Only its last message is new. The database is the history, so of the others only the ids are read.
Each field names the refusal that any fault in it gets, since those codes are promised to clients.
"""

from typing import Annotated, Any, Literal

from django.conf import settings
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, TypeAdapter

from chat import limits, wording
from chat.conversations.exchange import ChatRequest, Decisions, NewMessage
from chat.documents import uploads
from chat.errors import Refusal
from chat.web.fields import Id, Objects, Strict, or_refuse, or_refuse_id
from chat.zones import is_time_zone
from memory.parts import COPIED_TYPE, Approval
from memory.tool_calls import State
from memory.values import Json, clean, is_valid_id

ANCESTORS = 20
TEXT_PARTS = 100
REASON_CHARACTERS = 1000


def _known_time_zone(name: str) -> str:
    if not is_time_zone(name):
        raise ValueError("unknown time zone")
    return name


def _text_or_nothing(value: object) -> str | None:
    return value if isinstance(value, str) else None


_MessageId = Annotated[Id, or_refuse_id("The message's id")]
_Parts = Annotated[Objects, or_refuse("A message's parts must be a list of objects.")]
_LanguageTag = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{2,8}([-_][A-Za-z0-9]{1,8}){0,5}$")]
_TimeZone = Annotated[str, AfterValidator(_known_time_zone)]
_BAD_APPROVAL = or_refuse("An approval needs its id, and approved as true or false.")


class _Request(Strict):
    messages: Annotated[Objects, Field(min_length=1), or_refuse("messages must be a list of at least one message.")]
    trigger: Annotated[
        Literal["submit-message", "regenerate-message"],
        or_refuse("trigger must be submit-message or regenerate-message."),
    ] = "submit-message"
    chat_id: Annotated[Id | None, or_refuse_id("id")] = Field(None, alias="id")
    message_id: Annotated[Id | None, or_refuse_id("messageId")] = Field(None, alias="messageId")


class _Options(Strict):
    locale: Annotated[_LanguageTag | None, or_refuse("locale must be a language tag, such as en or ar-JO.")] = None
    time_zone: Annotated[_TimeZone | None, or_refuse("timeZone must be an IANA time zone, such as Asia/Amman.")] = (
        Field(None, alias="timeZone")
    )
    temporary: Annotated[bool | None, or_refuse("temporary must be true or false.")] = None
    folder: Annotated[Id | None, or_refuse_id("folder")] = None
    model: Annotated[str | None, or_refuse("model must be a model's id, as GET /models lists it.")] = None
    effort: Annotated[str | None, or_refuse("effort must be one that the model lists.")] = None


class _Delivery(Strict):
    stream: Annotated[bool, or_refuse("stream must be true or false.")] = True


class _AnsweredReply(Strict):
    """An assistant's message that comes back with the user's decisions on its tool calls."""

    parts: _Parts


class _Question(Strict):
    """The user's new message."""

    role: Annotated[
        Literal["user"],
        or_refuse("The last message must be the user's. Rawi takes no other message from a client.", "not_user"),
    ]
    parts: _Parts


class _QuestionPart(Strict):
    type: Annotated[
        Literal["text", "file"], or_refuse("A user's message may hold only text and file parts.", "unsupported_part")
    ]


class _TextPart(Strict):
    text: Annotated[str, or_refuse("A text part's text must be a string.")]


class _Decision(Strict):
    """All that is read of an answered call. Its arguments are those that Rawi stored."""

    approved: Annotated[bool, _BAD_APPROVAL]
    id: Annotated[Id, or_refuse_id("An approval's id")]
    reason: Annotated[str | None, BeforeValidator(_text_or_nothing)] = None


_request_object = TypeAdapter[Json](Annotated[dict[Any, Any], or_refuse("The request must be a JSON object.")])
_approval_object = TypeAdapter[Json](Annotated[dict[Any, Any], _BAD_APPROVAL])
_message_id = TypeAdapter[str](_MessageId)


def parse(data: Any, options: Any) -> ChatRequest:
    """Read a request, or raise a Refusal that names its first fault.

    `options` holds locale, timeZone and the like. Over HTTP that is the request, and on the socket its `body`.
    """
    request = _Request.model_validate(_request_object.validate_python(data, strict=True))
    if request.trigger == "submit-message" and (decisions := _decisions(request)):
        return decisions
    return _new_message(request, options)


def has_files(data: Json) -> bool:
    """Say whether a request that has not been checked yet brings any."""
    match data:
        case {"messages": [*_earlier, {"parts": list(parts)}]}:
            return any(isinstance(part, dict) and part.get("type") == "file" for part in parts)
    return False


def wants_a_stream(data: Json) -> bool:
    return _Delivery.model_validate(data).stream


def _decisions(request: _Request) -> Decisions | None:
    message = _answered_message(request)
    if message.get("role") != "assistant":
        return None
    reply = _AnsweredReply.model_validate(message)
    answered_calls = [part for part in reply.parts if part.get("state") == State.DECIDED]
    approvals = [_approval(call.get("approval")) for call in answered_calls]
    if not approvals:
        return None
    return Decisions(
        chat_id=request.chat_id or "",
        message_id=_message_id.validate_python(message.get("id"), strict=True),
        approvals={approval["id"]: approval for approval in approvals},
    )


def _answered_message(request: _Request) -> Json:
    """Return the last message, or an earlier one that messageId names."""
    if request.message_id:
        for message in reversed(request.messages):
            if message.get("id") == request.message_id:
                return message
    return request.messages[-1]


def _approval(given: Any) -> Approval:
    decision = _Decision.model_validate(_approval_object.validate_python(given, strict=True))
    approval: Approval = {"id": decision.id, "approved": decision.approved}
    if decision.reason is not None:
        approval["reason"] = clean(decision.reason)[:REASON_CHARACTERS]
    return approval


def _new_message(request: _Request, given_options: Json) -> NewMessage:
    *earlier, last = request.messages
    texts, files = _content(_Question.model_validate(last).parts)
    regenerate = request.trigger == "regenerate-message"
    if not (texts or files or regenerate):  # a message that is answered again is known by its id
        raise Refusal(wording.BLANK_MESSAGE, "blank_message")
    message_id = _message_id.validate_python(last.get("id"), strict=True)
    options = _Options.model_validate(given_options)
    return NewMessage(
        chat_id=request.chat_id or "",
        message_id=message_id,
        ancestors=_ancestors(earlier),
        texts=texts,
        uploads=files,
        regenerate=regenerate,
        edits="" if regenerate else request.message_id or "",
        locale=options.locale or settings.LANGUAGE_CODE,
        time_zone=options.time_zone or "UTC",
        temporary=bool(options.temporary),
        folder=options.folder or "",
        model=options.model,
        effort=options.effort,
    )


def _ancestors(earlier: list[Json]) -> list[str]:
    nearest_first = [message.get("id") for message in reversed(earlier[-ANCESTORS:])]
    return [name for name in nearest_first if isinstance(name, str) and is_valid_id(name)]


def _content(parts: list[Json]) -> tuple[list[str], list[uploads.Upload]]:
    by_type: dict[str, list[Json]] = {"text": [], "file": []}
    for part in parts:
        if part.get("type") == COPIED_TYPE:  # Rawi's own mark, which comes back with a message from history
            continue
        by_type[_QuestionPart.model_validate(part).type].append(part)
    typed = [_TextPart.model_validate(part).text for part in by_type["text"]]
    files = by_type["file"]

    if sum(map(len, typed)) > limits.MESSAGE_CHARACTERS or len(typed) > TEXT_PARTS:
        sentence = _("This message is too long. The limit is %(limit)s characters.")
        raise Refusal(sentence % {"limit": f"{limits.MESSAGE_CHARACTERS:,}"}, "message_too_long")
    if len(files) > limits.FILES:
        raise Refusal(_("A message may have %(limit)s files at most.") % {"limit": limits.FILES}, "too_many_files")
    texts = [text for text in map(clean, typed) if text.strip()]
    return texts, [uploads.read_part(part) for part in files]
