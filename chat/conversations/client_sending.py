"""Takes an OpenAI client's request. It finds or makes the chat, and then goes the way of any other message."""

from dataclasses import replace

from django.conf import settings

from chat.agents import choosing
from chat.agents.choosing import Choice
from chat.agents.lookup import get_agent
from chat.conversations import admission, chats, client_history, placing, recognising, sending
from chat.conversations.exchange import NewMessage, ReplyToFollow
from chat.conversations.recognising import Place
from chat.conversations.resent import ClientRequest
from chat.documents import uploads
from chat.documents.storing import ReadFile
from chat.errors import BadParameter
from chat.providers.description import describe
from chat.replies import rows, run, running, stopping
from memory import branches, clients, parts, prompt, tool_calls
from memory.clients import Asking
from memory.models import Agent, Message, Status, User
from memory.models.fields import new_key
from memory.parts import Part
from memory.scope import Scope, rules_of
from memory.storage import writing

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_WORTH_REPEATING = (Status.COMPLETE, Status.AWAITING_APPROVAL)

Files = dict[int, list[ReadFile]]  # by the place of their turn in the request


def send(user: User, slug: str, request: ClientRequest) -> ReplyToFollow:
    """Return the reply that answers this request. Its metadata's `client` says where in it the answer begins."""
    agent = get_agent(user, slug)
    admission.check_agent(agent)
    files: Files = {}
    while True:
        with writing(user.pk):
            admission.check_still_active(user)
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
    if request.is_aside or not rules_of(agent).keeps_chats:
        return Place(placing.chat_for(user, agent, new_key(), temporary=True))
    place = recognising.find(user, agent, request)
    if place is None:
        chat = placing.chat_for(user, agent, request.chat_id or new_key(), temporary=False)
        return Place(chat, branches.last_shown(chat) if chat.pk else None, has_slid=chat.pk is not None)
    admission.check_unlocked(place.chat)
    place.chat.agent = agent  # which has its project and version loaded
    last = branches.last_shown(place.chat)
    if last is None or not running.is_alive_else_interrupt(last):
        return place
    # A client that goes on from a running reply, or tries again, has hung up on it.
    if last == place.follows or (last == place.reply and request.is_retry):
        stopping.stop_at_once(Message.objects.filter(pk=last.pk))
        return replace(place, reply=place.reply and Message.objects.get(pk=place.reply.pk))
    # Anything else would have to wait for that reply, or take its place.
    return place if request.chat_id else Place(placing.chat_for(user, agent, new_key(), temporary=False))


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
    if request.is_retry and place.reply and _has_answered(place.reply, request):
        return ReplyToFollow(scope, place.reply)
    _keep_settings(place, request)
    follows = place.follows
    if chat.pk is None:
        follows = client_history.store(chat, request.turns[:-1], files)
    elif follows:
        _take_late_results(follows, request)
    if place.reply and request.brings_results and _awaits(place.reply, request):
        return _go_on(scope, place.reply, request)

    turn = request.turns[-1]
    so_far, already_sent = _start_of_reply(place, request)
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


def _has_answered(reply: Message, request: ClientRequest) -> bool:
    """Say whether this reply's last round was the answer to this very request."""
    asking = reply.metadata.get("client")
    if (
        asking is None
        or reply.hidden
        or reply.status not in _WORTH_REPEATING
        or reply.metadata.get("reason") == "budget"
    ):
        return False
    return _results_in(reply.parts[: asking["first_part"]]) == request.turns[-1].results


def _results_in(content: list[Part]) -> dict[str, str]:
    return {call["toolCallId"]: call["output"] for call in filter(clients.is_call, content) if "output" in call}


def _awaits(reply: Message, request: ClientRequest) -> bool:
    open_calls = {call["toolCallId"] for call in reply.parts if tool_calls.waits_for_its_client(call)}
    last_call = request.turns[-1].calls[-1]["toolCallId"]
    if reply.status != Status.AWAITING_APPROVAL or reply.hidden or last_call not in open_calls:
        return False
    if missing := open_calls - request.turns[-1].results.keys():
        raise BadParameter("messages", f"the tool call {min(missing)} has no result.")
    return True


def _go_on(scope: Scope, reply: Message, request: ClientRequest) -> ReplyToFollow:
    choosing.check(scope.user, scope.agent, Choice(*reply.metadata.get("choice", ())))
    admission.admit_message(scope.user, scope.agent)
    usage: dict[str, object] = dict(reply.metadata.get("usage", {}))
    before = {name: count for name in _COUNTS if isinstance(count := usage.get(name), int)}
    asking: Asking = request.asking | {"first_part": len(reply.parts), "usage_before": before}
    reply.metadata["client"] = asking
    reply.metadata.pop("spent", None)  # the agent's ceilings hold for each request
    rows.record_decisions(reply, _with_results(reply.parts, request.turns[-1].results), goes_on=True)
    run.start_on_commit(scope, reply)
    chats.announce_change(reply.chat)
    return ReplyToFollow(scope, reply)


def _take_late_results(reply: Message, request: ClientRequest) -> None:
    """Store results that come together with the next question, so that their calls do not end as cancelled."""
    if reply.status == Status.AWAITING_APPROVAL and len(request.turns) > 1:
        rows.record_decisions(reply, _with_results(reply.parts, request.turns[-2].results), goes_on=False)


def _start_of_reply(place: Place, request: ClientRequest) -> tuple[list[Part], int]:
    """Return the parts that the new reply begins with, and how many of them the client has had."""
    turn = request.turns[-1]
    stored = [] if place.reply is None or place.reply.hidden else place.reply.parts
    answered = [index for index, part in enumerate(stored) if part.get("toolCallId") in turn.results]
    had = _with_results(stored[: _end_of_step(stored, answered[-1])], turn.results) if answered else turn.reply
    had = tool_calls.close_all(had, tool_calls.NOT_RUN)
    # What the agent's own tools did before a failure is not done again.
    kept = rows.kept_for_a_retry(place.reply) if place.reply else []
    can_be_kept = kept[: len(had)] == had and not any(map(clients.is_call, kept[len(had) :]))
    return (kept if can_be_kept else had), len(had)


def _end_of_step(content: list[Part], index: int) -> int:
    later_steps = (at for at in range(index, len(content)) if parts.kind_of(content[at]) is parts.Kind.STEP_START)
    return next(later_steps, len(content))


def _with_results(content: list[Part], results: dict[str, str]) -> list[Part]:
    return [
        tool_calls.answered_by_its_client(part, results[part["toolCallId"]])
        if clients.is_call(part) and part["toolCallId"] in results
        else part
        for part in content
    ]
