"""What one agent may remember of one user. Every read of memory starts here.

This is the only module that knows what each memory mode means. All others ask its `Rules`.
"""

from dataclasses import dataclass

from django.db.models import QuerySet

from memory.models import Agent, Chat, Message, Mode, ModelCall, User, Window


@dataclass(frozen=True)
class Rules:
    keeps_chats: bool  # if not, a turn is deleted soon after its reply, and no model sees it again
    history_is_the_chat: bool  # the model sees this chat's earlier turns, so a request must name its chat
    history_is_the_log: bool  # it sees the log: the user's turns with all such agents of the project


RULES: dict[str, Rules] = {
    Mode.NONE: Rules(keeps_chats=False, history_is_the_chat=False, history_is_the_log=False),
    Mode.SESSION: Rules(keeps_chats=True, history_is_the_chat=True, history_is_the_log=False),
    Mode.USER: Rules(keeps_chats=True, history_is_the_chat=False, history_is_the_log=True),
}
_LOGGED_MODES = [mode for mode, rules in RULES.items() if rules.history_is_the_log]


def rules_of(agent: Agent) -> Rules:
    """Return an agent's rules. Within one chat, ask its `Scope`, since a chat can be kept out of the log."""
    return RULES[agent.memory_mode]


@dataclass(frozen=True)
class Scope:
    user: User
    agent: Agent
    chat: Chat | None = None

    @classmethod
    def of_chat(cls, chat: Chat) -> "Scope":
        return cls(chat.user, chat.agent, chat)

    @property
    def mode(self) -> str:
        """The agent's mode, except that a chat which is kept out of the log remembers only itself."""
        if rules_of(self.agent).history_is_the_log and self.chat and not self.chat.remembered:
            return Mode.SESSION
        return self.agent.memory_mode

    @property
    def rules(self) -> Rules:
        return RULES[self.mode]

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

    def messages(self) -> QuerySet[Message]:
        """Return all that may be recalled, on any branch."""
        if self.rules.history_is_the_log:
            return Message.objects.filter(
                user=self.user,
                hidden=False,
                forgotten=False,
                chat__remembered=True,
                chat__temporary=False,
                chat__agent__project=self.agent.project_id,
                chat__agent__memory_mode__in=_LOGGED_MODES,
            )
        if self._is_one_chat:
            return Message.objects.filter(chat=self.chat, hidden=False)
        return Message.objects.none()

    def logged_chats(self) -> QuerySet[Chat]:
        """Return the user's chats with the agents that share this project's log."""
        return self.user.chats.filter(agent__project=self.agent.project_id, agent__memory_mode__in=_LOGGED_MODES)

    def window(self) -> Window:
        """Return the stored window, or an unsaved one if nothing has been cut yet."""
        owner = {"agent": self.agent} if self.rules.history_is_the_log else {"chat": self.chat}
        if self.rules.history_is_the_log or self.chat:
            for stored in Window.objects.filter(user=self.user, **owner)[:1]:
                return stored
        return Window(user=self.user, **owner)

    def calls(self) -> QuerySet[ModelCall]:
        """Return the ledger's rows for this conversation."""
        if self.rules.history_is_the_log:
            return ModelCall.objects.filter(user=self.user, agent=self.agent)
        if self._is_one_chat:
            return ModelCall.objects.filter(chat=self.chat)
        return ModelCall.objects.none()

    @property
    def _is_one_chat(self) -> bool:
        return self.rules.history_is_the_chat and self.chat is not None
