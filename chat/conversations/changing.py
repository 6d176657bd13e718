"""What a user can change about a chat: its title, its agent, its shown branch, and its marks."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.agents.lookup import get_agent
from chat.calls import titles
from chat.conversations import admission, chats, folders
from chat.errors import Refusal
from chat.runtime import topics
from memory import branches, log
from memory.models import Chat, User
from memory.scope import Scope, rules_of
from memory.storage import writing


def update(
    user: User,
    chat: Chat,
    *,
    title: str | None = None,
    agent: str = "",
    branch: str = "",
    folder: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    **marks: bool,
) -> None:
    """Make all of these changes or none.

    `agent` is a slug, and `branch` a key. `folder` is a key, or empty for none. `marks` are pinned and archived.
    """
    with writing(user.pk):
        if title is not None:
            _rename(chat, title)
        if agent:
            _move(user, chat, agent)
        if model is not None or effort is not None:
            chats.set_fields(chat, **choosing.changed(user, chat.agent, Choice.of(chat), model, effort)._asdict())
        if branch:
            _show_branch(chat, branch)
        if folder is not None:
            chats.set_fields(chat, folder=folders.get(user, folder) if folder else None)
        if marks:
            chats.set_fields(chat, **marks)


def update_several(user: User, own: QuerySet[Chat], *, folder: str | None, archived: bool | None) -> None:
    """Move or archive these chats of the user's, as `update` does one."""
    with writing(user.pk):
        if folder is not None:
            own.update(folder=folders.get(user, folder) if folder else None)
        if archived is not None:
            own.update(archived=archived)
        topics.announce_change(user.pk, "")


def _rename(chat: Chat, title: str) -> None:
    chat.set_title(title)
    if not chat.title:
        raise Refusal(_("The title is blank."), "blank_title")
    metadata = chat.metadata | {titles.RENAMED: True}
    chats.set_fields(chat, title=chat.title, title_words=chat.title_words, metadata=metadata)


def _move(user: User, chat: Chat, slug: str) -> None:
    agent = get_agent(user, slug)
    if agent == chat.agent:
        return
    if agent.project_id != chat.agent.project_id or not rules_of(agent).keeps_chats:
        raise Refusal(_("A chat can move only to an agent of its project that keeps chats."), "cannot_move")
    admission.check_unlocked(chat)
    admission.check_finished(branches.last_shown(chat))
    log.follow_chat_move(chat, Scope(user, agent, chat))
    chats.set_fields(chat, agent=agent)


def _show_branch(chat: Chat, key: str) -> None:
    message = chats.message_of(chat, key)
    if not message.shown:
        admission.check_finished(branches.last_shown(chat))
        branches.show(chat, message)
        chats.announce_change(chat)
