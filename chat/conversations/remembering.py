"""What an agent will be shown next, and the user's say in it."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from chat.agents import editing as agents
from chat.errors import Refusal
from memory import history, summary, tokens
from memory.models import Chat, Message, Mode, Window
from memory.parts import clean, text_of
from memory.prompt import Said, size
from memory.scope import Scope
from memory.storage import writing


@dataclass(frozen=True)
class Turn:
    role: str
    text: str
    chat: Chat


@dataclass(frozen=True)
class Preview:
    summary: str
    turns: list[Turn]
    tokens: dict[str, int]  # by layer
    cut_by: str  # the limit that last moved the window
    first_in_view: int | None  # a message's id


def preview(scope: Scope) -> Preview:
    view = history.look(scope)
    window, ratio = view.window, view.earlier.token_ratio if view.earlier else 1
    text = window.next_summary if window.next_summary and (view.cut or summary.is_due(window)) else window.summary
    text = text if scope.agent.memory_summary else ""
    static, kept = agents.prefix_of(scope.agent), view.kept
    chats = scope.user.chats.in_bulk({said.chat_id for said in kept})
    layers = {
        "tools": static.tool_tokens,
        "system": static.tokens - static.tool_tokens,
        "summary": round(tokens.estimate(text) * ratio) if text else 0,
        "history": round(sum(map(size, kept)) * ratio),
    }
    turns = [Turn(said.role, _gist(said), chats[said.chat_id]) for said in kept if said.chat_id in chats]
    cut_by = view.cut.limit if view.cut else window.cut_by
    here = [said.message_id for said in kept if scope.chat and said.chat_id == scope.chat.pk]
    return Preview(text, turns, layers, cut_by, here[0] if here else None)


def rewrite_summary(scope: Scope, text: str) -> None:
    if scope.mode == Mode.NONE or (scope.mode == Mode.SESSION and scope.chat is None):
        raise Refusal(_("There is no summary here yet."))
    if len(text) > summary.MAX_LENGTH:
        raise Refusal(_("A summary may have %(limit)s characters at most.") % {"limit": f"{summary.MAX_LENGTH:,}"})
    with writing(scope.user.pk):
        # The user saw the summary for the next request, so the cut that goes with it is stored first.
        if cut := history.look(scope).cut:
            summary.advance(scope, cut)
        summary.rewrite(scope, clean(text).replace("\r\n", "\n").strip())


def start_afresh(scope: Scope) -> None:
    """The project's `user` agents forget all that was said so far. No chat is deleted."""
    if scope.mode != Mode.USER:
        raise Refusal(_("This agent does not remember across chats."))
    project = scope.agent.project_id
    with writing(scope.user.pk):
        logged = scope.user.chats.filter(agent__project=project, agent__memory_mode=Mode.USER)
        Message.objects.filter(chat__in=logged, forgotten=False).update(forgotten=True, log_position=None)
        Window.objects.filter(user=scope.user, agent__project=project).delete()


def _gist(said: Said) -> str:
    return text_of(said.parts)[:200] or ", ".join(part["filename"] for part in said.parts if "filename" in part)
