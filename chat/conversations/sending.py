"""Takes a message: one transaction stores it with an empty reply, and then the reply starts."""

from datetime import datetime
from zoneinfo import ZoneInfo

from django.utils import timezone

from chat import wording
from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.agents.lookup import get_agent
from chat.calls import titles
from chat.conversations import admission, approvals, chats, folders, placing
from chat.conversations.exchange import ChatRequest, Decisions, NewMessage, ReplyToFollow
from chat.documents import storing, uploads
from chat.documents.storing import ReadFile
from chat.errors import Refusal
from chat.replies import rows, run, running
from memory import branches, inserts, log, parts, prepared, prompt, summary
from memory.metadata import ReplyMetadata
from memory.models import Agent, Chat, Message, Status, User
from memory.scope import Scope


def send(user: User, slug: str, request: ChatRequest) -> ReplyToFollow:
    """Take a request to an agent, and return its reply, which has only just begun. With files it can take seconds."""
    agent = get_agent(user, slug)
    admission.check_agent(agent)
    with admission.screening_even_so(user, agent, request.texts if isinstance(request, NewMessage) else []):
        return _send(user, agent, request)


def _send(user: User, agent: Agent, request: ChatRequest) -> ReplyToFollow:
    files = _read_files(user, agent, request) if isinstance(request, NewMessage) else []
    with admission.writing_for(user):
        chat = placing.chat_for(user, agent, request.chat_id, isinstance(request, NewMessage) and request.temporary)
        scope = Scope(user, agent, chat)
        if isinstance(request, Decisions):
            return approvals.decide(scope, chat, request)
        _put_in_folder(user, chat, request.folder)
        return accept(scope, chat, request, files)


def resume(user: User, slug: str, chat_id: str) -> ReplyToFollow | None:
    """Return the reply that is running in this chat, if any."""
    replies = Message.objects.filter(chat__in=chats.with_aside(user.pk, chat_id), status=Status.STREAMING)
    for reply in replies.select_related("chat__agent__project"):
        if reply.chat.agent.slug == slug and running.is_alive_else_interrupt(reply):
            return ReplyToFollow(Scope(user, reply.chat.agent, reply.chat), reply)
    return None


def _put_in_folder(user: User, chat: Chat, key: str) -> None:
    """A chat's first message names its folder, and so does each lone turn, which is a first message too."""
    if chat.pk is None:
        chat.folder = folders.get(user, key) if key else None
    elif chat.holds_lone_turns:
        chats.set_fields(chat, folder=folders.get(user, key) if key else None)


def _read_files(user: User, agent: Agent, request: NewMessage) -> list[ReadFile]:
    if not request.uploads:
        return []
    stored = Message.objects.filter(chat__user=user, chat__session_id=request.chat_id, client_id=request.message_id)
    if request.regenerate and stored.filter(role="user").exists():
        return []
    admission.check_limits(user, agent)  # first, so that a message which would be refused costs no reading
    chat = user.chats.filter(session_id=request.chat_id, agent=agent).first()
    choice = choosing.changed(user, agent, Choice.of(chat), request.model, request.effort)
    return uploads.prepare(user, choosing.agent_with(agent, choice), request.uploads)


def _keep_choice(scope: Scope, chat: Chat, request: NewMessage) -> Choice:
    choice = choosing.changed(scope.user, scope.agent, Choice.of(chat), request.model, request.effort)
    choosing.check(scope.user, scope.agent, choice)
    if chat.pk is None:
        chat.model, chat.effort = choice
    elif choice != Choice.of(chat):
        chats.set_fields(chat, **choice._asdict())
    return choice


def accept(scope: Scope, chat: Chat, request: NewMessage, files: list[ReadFile]) -> ReplyToFollow:
    """Store a message in its chat, and start its reply. Callers hold `writing` for the user."""
    is_stored = chat.pk is not None
    question = placing.repeated_question(chat, request, files) if is_stored else None
    if question and not request.regenerate and (reply := placing.reply_to(chat, question)):
        return ReplyToFollow(scope, reply)  # the client is trying again, and gets the reply that it missed

    if question is None and not (request.texts or files):
        raise Refusal(wording.BLANK_MESSAGE, "blank_message")

    last = branches.last_shown(chat) if is_stored else None
    admission.make_idle(last)
    admission.admit_message(scope.user, scope.agent)
    choice = _keep_choice(scope, chat, request)
    so_far = []
    if question:
        if earlier := placing.reply_to(chat, question):
            so_far = rows.kept_for_a_retry(earlier)
        branches.end_at(chat, question)
        _remember_shown_branch(scope, chat, question.depth)
        log.withdraw(question)
    else:
        parent = _show_parent(scope, chat, request, last)
        question = _store_question(scope, chat, request, files, parent)
    metadata: ReplyMetadata = {"choice": list(choice)} if any(choice) else {}
    if request.asking:
        metadata["client"] = request.asking
    reply = rows.begin(scope.user, chat, question, so_far if request.so_far is None else request.so_far, metadata)
    if last:
        prepared.update(Chat, {"id": chat.pk}, updated_at=timezone.now(), archived=False)
    chats.announce_change(chat)
    run.start_on_commit(scope, reply, is_new_chat=last is None)
    return ReplyToFollow(scope, reply)


def _show_parent(scope: Scope, chat: Chat, request: NewMessage, last: Message | None) -> Message | None:
    """Find the message that the new one follows, and make the shown branch end there."""
    if last is None:
        return None
    parent = placing.parent_for(chat, request, last)
    if parent != last:
        branches.end_at(chat, parent)
    _remember_shown_branch(scope, chat, parent.depth + 1 if parent else 0)
    return parent


def _remember_shown_branch(scope: Scope, chat: Chat, question_depth: int) -> None:
    """Have memory follow the branch that is being sent on, which may be another than before, or an imported one."""
    summary.follow_branch(chat)
    if scope.rules.history_is_the_log:
        log.append_what_is_outside(chat, question_depth)


def _store_question(
    scope: Scope, chat: Chat, request: NewMessage, files: list[ReadFile], parent: Message | None
) -> Message:
    content = [each.file.as_part() for each in files] + [parts.text_part(text) for text in request.texts]
    if chat.pk is None:
        chat.set_title("" if chat.holds_lone_turns else chats.title_from(content))
        if request.is_from_the_pages and not chat.temporary:
            chat.metadata = {titles.AWAITS_TITLE: True}
        inserts.insert(chat)
    now = datetime.now(ZoneInfo(request.time_zone))
    chat_number = chat.pk if scope.rules.history_is_the_log else None  # to tell the log's chats apart
    header = prompt.context_header(now, request.locale, scope.user.tier, chat_number)
    question = Message(
        chat=chat,
        user=scope.user,
        parent=parent,
        depth=parent.depth + 1 if parent else 0,
        client_id=request.message_id,
        role="user",
        parts=content,
        header="" if chat.holds_a_clients_history else header,  # its client's next request would lack it
        fingerprint=request.fingerprint,
    )
    inserts.insert(question)
    storing.save_attachments(question, files)
    return question
