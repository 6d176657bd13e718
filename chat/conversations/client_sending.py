"""Takes an OpenAI client's request. It finds or makes the chat, and then goes the way of any other message."""

from dataclasses import replace

from django.conf import settings
from django.core.cache import cache

from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.agents.lookup import get_agent
from chat.conversations import admission, chats, client_history, client_rounds, placing, recognising, sending
from chat.conversations.exchange import NewMessage, ReplyToFollow
from chat.conversations.recognising import Place
from chat.conversations.resent import ClientRequest
from chat.documents import uploads
from chat.documents.storing import ReadFile
from chat.errors import BadParameter, Conflict, OverLimit, Unavailable
from chat.providers.description import describe
from chat.replies import rows, run, running
from memory import branches, clients, prompt
from memory.clients import Asking
from memory.models import Agent, Message, User
from memory.models.fields import new_key
from memory.scope import Scope, rules_of
from memory.storage import writing

REFUSAL_SECONDS = 120  # for which an SDK may go on trying
NO_PERSON_IS_QUICKER_SECONDS = 2
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")

Files = dict[int, list[ReadFile]]  # by the place of their turn in the request


class StillReplying(Exception):
    """The request should be made again once this reply has ended, with `has_waited`."""

    def __init__(self, reply: Message, is_abandoned: bool) -> None:
        self.reply = reply
        self.is_abandoned = is_abandoned  # by its client, and so is to be stopped


def send(user: User, slug: str, request: ClientRequest) -> ReplyToFollow:
    """Return the reply that answers this request. Its metadata's `client` says where in it the answer begins."""
    # The retry of a refused request has nothing to pick up, and must not take the reply of another with its words.
    refusal_key = f"refused:{request.turns[-1].fingerprint(user)}"
    if request.is_retry and cache.get(refusal_key):
        request = replace(request, is_retry=False)
    agent = get_agent(user, slug)
    try:
        with admission.screening_even_so(user, agent, request.turns[-1].texts):
            return _send(user, agent, request)
    except (OverLimit, Conflict, Unavailable):
        with writing():
            cache.set(refusal_key, True, REFUSAL_SECONDS)
        raise


def _send(user: User, agent: Agent, request: ClientRequest) -> ReplyToFollow:
    admission.check_agent(agent)
    files: Files = {}
    while True:
        with admission.writing_for(user):
            place = _place_for(user, agent, request)
            with_files = (index for index in _turns_to_store(request, place) if request.turns[index].files)
            unread = [index for index in with_files if index not in files]
            _check_model(agent, place, request)
            if not unread:
                return _accept(Scope(user, agent, place.chat), place, request, files)
        # Outside the transaction, since it takes seconds. The chat may move on meanwhile, hence the loop.
        admission.check_limits(user, agent)
        reading = choosing.agent_with(agent, Choice.of(place.chat))
        for index in unread:
            files[index] = uploads.prepare(user, reading, list(map(uploads.read_part, request.turns[index].files)))


def _place_for(user: User, agent: Agent, request: ClientRequest) -> Place:
    is_kept = rules_of(agent).keeps_chats and not request.is_aside
    place = recognising.find(user, agent, request) if is_kept else None
    if place and _can_go_on(place, request):
        admission.check_unlocked(place.chat)
        place.chat.agent = agent  # which has its project and version loaded
        return place
    if request.turns[-1].is_only_results:
        raise BadParameter("messages", "no chat of this agent's waits for these results. Send their calls too.")
    chat = placing.chat_for(user, agent, (is_kept and request.chat_id) or new_key(), temporary=not is_kept)
    return Place(chat, branches.last_shown(chat) if chat.pk else None, has_slid=chat.pk is not None)


def _can_go_on(place: Place, request: ClientRequest) -> bool:
    """Say whether the chat is free. If a reply is running in it, the request gets a chat of its own, or waits."""
    last = branches.last_shown(place.chat)
    if last is None or not running.is_alive_else_interrupt(last):
        return True
    is_abandoned = last == place.follows  # since its client goes on from it
    if not request.has_waited and (is_abandoned or _may_be_for_a_title(last, place)):
        raise StillReplying(last, is_abandoned)
    return bool(request.chat_id)  # which is then refused as busy


def _may_be_for_a_title(running_reply: Message, place: Place) -> bool:
    """A program asks for one the moment that a reply has ended, and has no use for a stream."""
    asking = running_reply.metadata.get("client")
    if asking is None or asking["streams"] or place.follows is None or running_reply == place.reply:
        return False
    return 0 <= running_reply.created_at.timestamp() - place.follows.heartbeat < NO_PERSON_IS_QUICKER_SECONDS


def _turns_to_store(request: ClientRequest, place: Place) -> range:
    count = len(request.turns)
    if place.chat.pk is None:
        return range(count)
    return range(0) if place.question else range(count - 1, count)


def _check_model(agent: Agent, place: Place, request: ClientRequest) -> None:
    model = describe(choosing.agent_with(agent, Choice.of(place.chat)))
    effort = request.settings["effort"]
    if effort and not model.takes_effort(effort):
        listed = f"It has {', '.join(model.efforts)}." if model.efforts else "It has none."
        raise BadParameter("reasoning_effort", f"this agent's model does not have that effort. {listed}")
    if model.refuses_tools and clients.tools_of(request.settings):
        raise BadParameter("tools", "this agent's model takes none.")


def _accept(scope: Scope, place: Place, request: ClientRequest, files: Files) -> ReplyToFollow:
    chat = place.chat
    if request.is_retry and place.reply and client_rounds.has_answered(place.reply, request):
        return ReplyToFollow(scope, place.reply)
    _keep_settings(place, request)
    follows = place.follows
    if chat.pk is None:
        follows = client_history.store(chat, request.turns[:-1], files)
    elif follows:
        client_rounds.take_late_results(follows, request)
    if place.reply and request.brings_results and client_rounds.awaits(place.reply, request):
        return _go_on(scope, place.reply, request)

    turn = request.turns[-1]
    so_far, already_sent = client_rounds.start_of_reply(place, request)
    message = NewMessage(
        chat_id=chat.session_id,
        message_id=place.question.client_id if place.question else new_key(),
        ancestors=[follows.client_id] if follows else [],
        texts=turn.texts if turn.has_question else [prompt.OPENING],
        uploads=[],
        regenerate=place.question is not None,
        edits="",
        locale=settings.LANGUAGE_CODE,
        time_zone="UTC",
        asking=request.asking | {"first_part": already_sent, "usage_before": {}},
        fingerprint=turn.fingerprint(scope.user),
        so_far=so_far,
    )
    return sending.accept(scope, chat, message, files.get(len(request.turns) - 1, []))


def _keep_settings(place: Place, request: ClientRequest) -> None:
    chat = place.chat
    wanted = request.settings.copy()
    if chat.client and place.has_slid and not wanted["instructions"]:  # its system message has slid out too
        wanted["instructions"] = chat.client["instructions"]
    if chat.pk is None:
        chat.client = wanted
        chat.via = request.via
    elif chat.client != wanted:
        chats.set_fields(chat, client=wanted)


def _go_on(scope: Scope, reply: Message, request: ClientRequest) -> ReplyToFollow:
    choosing.check(scope.user, scope.agent, Choice(*reply.metadata.get("choice", ())))
    admission.admit_message(scope.user, scope.agent)
    usage: dict[str, object] = dict(reply.metadata.get("usage", {}))
    before = {name: count for name in _COUNTS if isinstance(count := usage.get(name), int)}
    asking: Asking = request.asking | {"first_part": len(reply.parts), "usage_before": before}
    reply.metadata["client"] = asking
    reply.metadata.pop("spent", None)  # the agent's ceilings hold for each request
    rows.record_decisions(reply, client_rounds.with_results(reply.parts, request.turns[-1].results), goes_on=True)
    run.start_on_commit(scope, reply)
    chats.announce_change(reply.chat)
    return ReplyToFollow(scope, reply)
