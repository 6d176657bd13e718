"""What one agent may remember of one user. Every read of memory starts here."""

from dataclasses import dataclass

from django.db.models import QuerySet

from memory.models import Agent, Chat, Message, Mode, ModelCall, User, Window


@dataclass(frozen=True)
class Scope:
    user: User
    agent: Agent
    chat: Chat | None = None

    @property
    def mode(self) -> str:
        if self.agent.memory_mode == Mode.USER and self.chat and not self.chat.remembered:
            return Mode.SESSION
        return self.agent.memory_mode

    @property
    def position(self) -> str:
        """The field of Message that orders this memory."""
        return "log_position" if self.mode == Mode.USER else "depth"

    def messages(self) -> QuerySet[Message]:
        """All that may be recalled, on any branch."""
        if self.mode == Mode.USER:
            return Message.objects.filter(
                user=self.user,
                hidden=False,
                forgotten=False,
                chat__remembered=True,
                chat__temporary=False,
                chat__agent__project=self.agent.project_id,
                chat__agent__memory_mode=Mode.USER,
            )
        if self.mode == Mode.SESSION and self.chat:
            return Message.objects.filter(chat=self.chat, hidden=False)
        return Message.objects.none()

    def window(self) -> Window:
        """The stored window, or an unsaved one if nothing has been cut yet."""
        owner = {"agent": self.agent} if self.mode == Mode.USER else {"chat": self.chat}
        stored = Window.objects.filter(user=self.user, **owner)[:1] if self.mode == Mode.USER or self.chat else []
        return next(iter(stored), None) or Window(user=self.user, **owner)

    def calls(self) -> QuerySet[ModelCall]:
        """The requests of this conversation."""
        if self.mode == Mode.USER:
            return ModelCall.objects.filter(user=self.user, agent=self.agent)
        return (
            ModelCall.objects.filter(chat=self.chat)
            if self.mode == Mode.SESSION and self.chat
            else ModelCall.objects.none()
        )
