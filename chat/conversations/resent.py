"""A conversation as an OpenAI client sends it again with each request. chat.compatible.request reads it from JSON."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from django.utils.crypto import salted_hmac

from memory import clients, parts, tool_calls
from memory.clients import Asking, ClientSettings
from memory.models import User
from memory.parts import Part
from memory.tool_calls import State
from memory.values import Json, to_json


@dataclass
class SentTurn:
    """A question and what followed it. A history that slides may begin with a turn that has lost its question."""

    texts: list[str] = field(default_factory=list)
    files: list[Json] = field(default_factory=list)  # as `file` parts, which are read only if they are to be stored
    reply: list[Part] = field(default_factory=list)

    @property
    def has_question(self) -> bool:
        return bool(self.texts or self.files)

    @property
    def calls(self) -> list[Part]:
        return list(filter(clients.is_call, self.reply))

    @property
    def results(self) -> dict[str, str]:
        return {call["toolCallId"]: call["output"] for call in self.calls if call["state"] == State.SUCCEEDED}

    @property
    def ends_in_calls(self) -> bool:
        return bool(self.reply) and parts.is_tool(self.reply[-1])

    @property
    def is_only_results(self) -> bool:
        """Whether even its calls are missing, so that it makes sense only where they are stored."""
        return bool(self.reply) and tool_calls.name_of(self.reply[0]) == clients.TOOL_PREFIX

    def fingerprint(self, user: User) -> str:
        """Of its question. It is keyed, so that it says nothing of the words once they are deleted."""
        return salted_hmac(user.search_key, self._digest, algorithm="sha256").hexdigest()[:24]

    @cached_property
    def _digest(self) -> str:
        files = [hashlib.sha256(file["url"].encode(errors="replace")).hexdigest() for file in self.files]
        return to_json(["\n\n".join(text.strip() for text in self.texts), files])


@dataclass(frozen=True, kw_only=True)
class ClientRequest:
    turns: list[SentTurn]  # the last is a new question, or ends in the results of the client's tools
    settings: ClientSettings
    asking: Asking
    via: str  # the name of its key
    chat_id: str = ""  # if the client named one
    is_retry: bool = False  # by the client's own word
    has_waited: bool = False  # for a reply that was running in its chat
    is_aside: bool = False  # whether it only quotes a chat, as a request for a title may

    @property
    def brings_results(self) -> bool:
        return self.turns[-1].ends_in_calls
