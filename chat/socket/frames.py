"""Reads the frames that a client sends."""

from contextlib import suppress
from typing import IO, Annotated, Any, Literal

from django.conf import settings
from pydantic import BeforeValidator, Field, TypeAdapter

from chat.errors import Refusal
from chat.web.fields import Id, Strict, or_refuse, or_refuse_id
from memory.values import Json, clean

REQUEST_ID_CHARACTERS = 200

_ObjectOrNothing = Annotated[
    dict[Any, Any],
    BeforeValidator(lambda given: given or {}),
    or_refuse("A frame's body and headers must be objects.", "bad_frame"),
]
_agent_slug = TypeAdapter[str](Annotated[Id, or_refuse_id("body.agent")])
_chat_id = TypeAdapter[str](Annotated[Id, or_refuse_id("id")])


class Frame(Strict):
    """A frame that opens a request. `watch` is for Rawi's own pages."""

    type: Annotated[
        Literal["send", "resume", "watch"], or_refuse("A frame's type must be send, resume or abort.", "bad_frame")
    ]
    body: _ObjectOrNothing = Field(default_factory=dict)
    headers: _ObjectOrNothing = Field(default_factory=dict)

    def header(self, wanted: str) -> str | None:
        for name, value in self.headers.items():
            if name.lower() == wanted:
                return str(value)
        return None

    @property
    def wants_html(self) -> bool:
        return self.body.get("html") is True

    def agent_slug(self) -> str:
        return _agent_slug.validate_python(self.body.get("agent"), strict=True)


def request_id(given: Any) -> str:
    """Read the id first, so that any other refusal can name it."""
    name = given.get("requestId") if isinstance(given, dict) else None
    if not isinstance(name, str) or len(name) > REQUEST_ID_CHARACTERS:
        raise Refusal("A frame must be an object with a type and a requestId.", "bad_frame")
    return clean(name)


def request_id_in(file: IO[bytes]) -> str:
    """Find a large frame's id without holding the frame, so that it can be refused by name."""
    import ijson

    with suppress(ijson.JSONError, ValueError, Refusal):
        return request_id({"requestId": next(ijson.items(file, "requestId", buf_size=1 << 22), None)})
    return ""


def language(given: Json) -> str:
    """Choose the language of Rawi's own sentences. It never fails, since refusals need it too."""
    body = given.get("body")
    wanted = str(body.get("locale"))[:2] if isinstance(body, dict) else ""
    return wanted if wanted in dict(settings.LANGUAGES) else settings.LANGUAGE_CODE


def chat_id(given: Json) -> str:
    return _chat_id.validate_python(given.get("id"), strict=True)
