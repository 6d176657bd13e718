"""What one agent may remember of one user. Every read of memory starts here.

This is the only module that knows what each memory mode means. All others ask its `Rules`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec, TypeVar

from django.db.models import Q, QuerySet

from memory import prepared
from memory.models import Agent, Chat, Message, Mode, ModelCall, Note, Project, User, Window
from memory.models.notes import NoteQuerySet

P = ParamSpec("P")
Row = TypeVar("Row")


@dataclass(frozen=True)
class Rules:
    keeps_chats: bool = True  # if not, a turn is deleted soon after its reply, and no model sees it again
    history_is_the_chat: bool = False  # the model sees this chat's earlier turns, so a request must name its chat
    history_is_the_log: bool = False  # it sees the log: the user's turns with all such agents of the project
    searches: tuple[str, ...] = ()  # the modes of the project's agents whose chats it can search
    reads_notes: bool = False
    writes_notes: bool = False

    @property
    def crosses_chats(self) -> bool:
        return bool(self.searches)


RULES: dict[str, Rules] = {
    Mode.NONE: Rules(keeps_chats=False),
    Mode.SESSION: Rules(history_is_the_chat=True),
    Mode.LINKED: Rules(
        history_is_the_chat=True, searches=(Mode.LINKED, Mode.USER), reads_notes=True, writes_notes=True
    ),
    Mode.USER: Rules(history_is_the_log=True, searches=(Mode.USER,), reads_notes=True, writes_notes=True),
}


def rules_of(agent: Agent) -> Rules:
    """Return an agent's rules. Within one chat, ask its `Scope`, since the chat or the user may narrow them."""
    return RULES[agent.memory_mode]


@dataclass(frozen=True)
class Scope:
    user: User
    agent: Agent
    chat: Chat | None = None

    @classmethod
    def of_chat(cls, chat: Chat) -> "Scope":
        return cls(chat.user, chat.agent, chat)

    @classmethod
    def of_project(cls, user: User, project: Project) -> "Scope":
        """Return what an assistant outside Rawi may share: all that one of the project's `linked` agents would."""
        return cls(user, Agent(project=project, memory_mode=Mode.LINKED))

    @property
    def mode(self) -> str:
        """The agent's mode, except that a temporary chat, or one that is not remembered, sees no other chat."""
        if self.chat and self.chat.stands_apart and rules_of(self.agent).crosses_chats:
            return Mode.SESSION
        return self.agent.memory_mode

    @property
    def rules(self) -> Rules:
        rules = RULES[self.mode]
        if self.chat and self.chat.holds_a_clients_history:
            return replace(rules, history_is_the_chat=True)
        if not self.user.keeps_notes or (self.chat and self.chat.incognito):
            return replace(rules, reads_notes=False, writes_notes=False)
        if self.chat and not self.chat.remembered:
            return replace(rules, reads_notes=rules_of(self.agent).reads_notes)
        return rules

    @property
    def has_window(self) -> bool:
        """Whether there is a history to cut and summarise. A chat has none before its first message."""
        return self.rules.history_is_the_log or self._is_one_chat

    @property
    def is_summarised(self) -> bool:
        return self.agent.memory_summary and self.rules.keeps_chats

    @property
    def position_field(self) -> str:
        """The field of Message that orders this memory."""
        return "log_position" if self.rules.history_is_the_log else "depth"

    @property
    def instructions(self) -> str:
        return self.user.instructions if self.agent.user_instructions else ""

    def messages(self) -> QuerySet[Message]:
        """Return all that may be in the history, on any branch."""
        if self.rules.history_is_the_log:
            return self.searchable()
        if self._is_one_chat:
            return Message.objects.filter(chat=self.chat, hidden=False)
        return Message.objects.none()

    def searchable(self) -> QuerySet[Message]:
        """Return all that a search may find."""
        if not self.rules.crosses_chats:
            return self.messages()
        shared = Q(
            forgotten=False,
            chat__remembered=True,
            chat__temporary=False,
            chat__agent__project=self.agent.project_id,
            chat__agent__memory_mode__in=self.rules.searches,
        )
        if self._is_one_chat:
            shared |= Q(chat=self.chat)
        return Message.objects.filter(shared, user=self.user, hidden=False)

    def shared_chats(self) -> QuerySet[Chat]:
        """Return the user's chats with the agents whose chats this one can search."""
        return self.user.chats.filter(agent__project=self.agent.project_id, agent__memory_mode__in=self.rules.searches)

    def notes(self) -> NoteQuerySet:
        """Return the notes that the model may read, with those that have been replaced."""
        own = Note.objects.filter(user=self.user, project=self.agent.project_id).visible()
        return own if self.rules.reads_notes else own.none()

    def window(self) -> Window:
        """Return the stored window, or an unsaved one if nothing has been cut yet."""
        for stored in _stored_window(self) if self.has_window else ():
            return stored
        return Window(user=self.user, **self._owner_of_the_window)

    @property
    def _owner_of_the_window(self) -> dict[str, Any]:
        return {"agent": self.agent} if self.rules.history_is_the_log else {"chat": self.chat}

    def calls(self) -> QuerySet[ModelCall]:
        """Return the ledger's rows for this conversation."""
        if self.rules.history_is_the_log:
            in_a_chat_apart = Q(is_apart=True) | Q(chat__incognito=True) | Q(chat__remembered=False)
            return ModelCall.objects.filter(user=self.user, agent=self.agent).exclude(in_a_chat_apart)
        if self._is_one_chat:
            return ModelCall.objects.filter(chat=self.chat)
        return ModelCall.objects.none()

    @property
    def _is_one_chat(self) -> bool:
        return self.rules.history_is_the_chat and self.chat is not None and self.chat.pk is not None


@dataclass(frozen=True)
class _StandIn(Scope):
    """Has a scope's rules, and rows that hold nothing but ids."""

    given_rules: Rules = field(default_factory=Rules)

    @property
    def rules(self) -> Rules:
        return self.given_rules


def prepared_rows(
    build: Callable[Concatenate[Scope, P], QuerySet[Any, Row]],
) -> Callable[Concatenate[Scope, P], list[Row]]:
    """Do as `prepared.rows` does for a function of a scope, of which it may use only the rules and the ids."""

    @prepared.rows
    def by_ids(
        user: int, agent: int, project: int, chat: int, *values: Any, rules: Rules, has_chat: bool, **shape: Any
    ) -> Any:
        its_chat = Chat(pk=chat) if has_chat else None
        return build(_StandIn(User(pk=user), Agent(pk=agent, project_id=project), its_chat, rules), *values, **shape)

    def run(scope: Scope, /, *values: Any, **shape: Any) -> list[Row]:
        chat = scope.chat.pk if scope.chat else None
        ids = (scope.user.pk, scope.agent.pk or 0, scope.agent.project_id, chat or 0)
        return by_ids(*ids, *values, rules=scope.rules, has_chat=chat is not None, **shape)

    return run


@prepared_rows
def _stored_window(scope: Scope) -> QuerySet[Window]:
    return Window.objects.filter(user=scope.user, **scope._owner_of_the_window)[:1]
