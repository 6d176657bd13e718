"""Every topic, with the shape of its events. They are plain JSON, since they cross Redis and reach pages."""

from typing import Any, Literal, NotRequired, TypedDict, final

from chat.runtime.events import Topic
from memory.metadata import ReplyMetadata
from memory.parts import Part

# `[index, part]` sets a part. `[index, offset, text]` replaces a part's text from that offset on.
Change = list[Any]


@final
class ReplyGrew(TypedDict):
    revision: int  # one more than the event before
    changes: list[Change]


@final
class ReplyEnded(TypedDict):
    """The whole reply, as it was stored."""

    revision: int
    status: str
    parts: list[Part]
    metadata: ReplyMetadata


@final
class ReplyChangedElsewhere(TypedDict):
    """Someone other than its run has ended it, so the row must be read."""

    reread: Literal[True]


ReplyEvent = ReplyGrew | ReplyEnded | ReplyChangedElsewhere


class StopRequest(TypedDict):
    reply: int


class News(TypedDict):
    """What a user's open pages are told."""

    kind: Literal["watching", "changed", "deleted", "import"]
    chat: NotRequired[str]  # changed: the chat's id, or "" for many
    chats: NotRequired[list[str]]  # deleted
    share: NotRequired[float]  # import: how much is done


class AccessChanged(TypedDict):
    user: int  # whose credentials are to be checked again


class ProvidersChanged(TypedDict):
    changed: Literal[True]


STOPS: Topic[StopRequest] = Topic("stops")
ACCESS: Topic[AccessChanged] = Topic("access")
PROVIDERS: Topic[ProvidersChanged] = Topic("providers")


def reply(reply_id: int) -> Topic[ReplyEvent]:
    return Topic(f"reply.{reply_id}")


def user(user_id: int) -> Topic[News]:
    return Topic(f"user.{user_id}")


def announce_change(user_id: int, chat_id: str) -> None:
    """Tell the user's open pages, once the transaction commits. An empty id stands for many chats."""
    user(user_id).publish_on_commit({"kind": "changed", "chat": chat_id})
