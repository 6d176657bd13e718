"""Finds the chat that an OpenAI client is going on with, from the history that it sends again."""

import re
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from chat.conversations import placing
from chat.conversations.resent import ClientRequest, SentTurn
from memory import blocks, branches, clients, parts
from memory.models import Agent, Chat, Message, Status, User
from memory.parts import Part
from memory.tool_calls import State

CANDIDATES = 50  # the newest questions with the same words
CHATS_WITH_CALLS = 20  # the newest, whose last replies are looked through for a call
RETRIED_WITHIN = timedelta(minutes=15)
SHARED_WORDS = 0.5  # of two system messages, for one to be the other with a new date or a few new facts


@dataclass(frozen=True)
class Place:
    """Where a request's last turn belongs."""

    chat: Chat
    follows: Message | None = None  # the reply before it
    question: Message | None = None  # if that is stored already
    reply: Message | None = None  # which that question has had
    has_slid: bool = False  # whether the chat has turns before those that were sent


@dataclass(frozen=True)
class _Match:
    reply: Message  # to the last of the turns
    has_slid: bool


def find(user: User, agent: Agent, request: ClientRequest) -> Place | None:
    own = user.chats.filter(agent=agent)
    chats = own.filter(session_id=request.chat_id) if request.chat_id else own.filter(temporary=False)
    *earlier, last = request.turns
    if request.brings_results and (match := _best(_matches(user, chats, request, request.turns))):
        return Place(match.reply.chat, None, match.reply.parent, match.reply, match.has_slid)
    if not any(turn.has_question or turn.calls for turn in earlier):
        return _first_turn_again(user, chats, request)
    match = _best(_matches(user, chats, request, earlier))
    if match is None:
        return None
    chat = match.reply.chat
    question = _asked_after(user, match.reply, last)
    return Place(chat, match.reply, question, question and placing.reply_to(chat, question), match.has_slid)


def _first_turn_again(user: User, chats: QuerySet[Chat], request: ClientRequest) -> Place | None:
    """The same first message is a new chat, unless the client says that it is trying again, or has reason to."""
    recent = _questions(user, chats, request.turns[-1]).filter(created_at__gt=timezone.now() - RETRIED_WITHIN)
    for question in recent.filter(chat__via=request.via).select_related("chat")[:1]:
        chat = question.chat
        reply = placing.reply_to(chat, question)
        is_the_same = request.chat_id or (question.depth == len(request.turns) - 1 and chat.client == request.settings)
        is_the_end = not chat.messages.filter(depth__gt=question.depth + 1).exists()
        if is_the_same and is_the_end and _is_another_try(request, reply):
            return Place(chat, None, question, reply, has_slid=question.depth >= len(request.turns))
    return None


def _questions(user: User, chats: QuerySet[Chat], turn: SentTurn) -> QuerySet[Message]:
    return Message.objects.filter(user=user, fingerprint=turn.fingerprint(user), chat__in=chats).order_by("-id")


def _matches(user: User, chats: QuerySet[Chat], request: ClientRequest, turns: list[SentTurn]) -> list[_Match]:
    """Return the stored replies whose paths end in these turns, the newest first."""
    is_answered_now = turns[-1] is request.turns[-1]
    found = []
    for reply in _replies_like(user, chats, turns[-1]):
        if not _says_the_same(reply, turns[-1], is_answered_now):
            continue
        if not request.chat_id and (not _is_the_same_errand(reply.chat, request) or _is_canned(user, reply, request)):
            continue
        if match := _with_earlier_turns(user, reply, turns):
            found.append(match)
    return found


def _replies_like(user: User, chats: QuerySet[Chat], turn: SentTurn) -> list[Message]:
    """Look them up by their question. Where that has slid away, the ids of their calls have to do."""
    if not turn.has_question:
        recent = chats.filter(client__isnull=False).order_by("-updated_at")[:CHATS_WITH_CALLS]
        return list(filter(None, map(branches.last_shown, recent))) if turn.calls else []
    questions = list(_questions(user, chats, turn).values_list("pk", "chat", "depth")[:CANDIDATES])
    if not questions:
        return []
    ids, chat_ids, depths = zip(*questions, strict=True)
    replies = Message.objects.filter(chat__in=chat_ids, depth__in={depth + 1 for depth in depths}, parent__in=ids)
    return list(replies.select_related("chat").order_by("-id"))


def _is_canned(user: User, reply: Message, request: ClientRequest) -> bool:
    """A reply that the client brought along, as an example or a greeting, opens all of its chats and names none.

    It counts only for another try at the very question that followed it.
    """
    if reply.metadata or not reply.chat.via:
        return False
    question = _asked_after(user, reply, request.turns[-1])
    return question is None or not _is_another_try(request, placing.reply_to(reply.chat, question))


def _asked_after(user: User, reply: Message, turn: SentTurn) -> Message | None:
    following = reply.chat.messages.filter(depth=reply.depth + 1, parent=reply, hidden=False)
    return following.filter(fingerprint=turn.fingerprint(user)).order_by("-id").first()


def _is_another_try(request: ClientRequest, earlier: Message | None) -> bool:
    return request.is_retry or earlier is None or earlier.status in (Status.FAILED, Status.STOPPED, Status.INTERRUPTED)


def _with_earlier_turns(user: User, reply: Message, turns: list[SentTurn]) -> _Match | None:
    sent_messages = 2 * len(turns) - (not turns[0].has_question)
    top = reply.depth + 1 - sent_messages
    if top < 0:
        return None
    before = branches.path_of(reply.chat, reply).filter(depth__gte=top, depth__lt=reply.depth - 1)
    stored = list(before.only("chat", "role", "status", "parts", "fingerprint").order_by("depth"))
    for turn in reversed(turns[:-1]):
        if not stored or not _says_the_same(stored.pop(), turn):
            return None
        if turn.has_question and not (stored and _asks_the_same(user, stored.pop(), turn)):
            return None
    return _Match(reply, has_slid=top > 0)


def _asks_the_same(user: User, question: Message, turn: SentTurn) -> bool:
    if question.fingerprint is None:  # it was sent some other way
        return question.role == "user" and _words(parts.text_of(question.parts)) == _words(" ".join(turn.texts))
    return question.fingerprint == turn.fingerprint(user)


def _says_the_same(reply: Message, turn: SentTurn, is_answered_now: bool = False) -> bool:
    """Say whether the client's copy is of this reply. It never had Rawi's own calls, and may have dropped its own."""
    stored_calls = {call["toolCallId"]: call for call in filter(clients.is_call, reply.parts)}
    if reply.role != "assistant" or any(call["toolCallId"] not in stored_calls for call in turn.calls):
        return False
    newest = {call["toolCallId"] for call in _last_step(turn.reply) if parts.is_tool(call)} if is_answered_now else ()
    for call_id, result in turn.results.items():
        stored = stored_calls[call_id]
        if call_id not in newest and stored["state"] == State.SUCCEEDED and stored["output"] != result:
            return False
    sent = _words(parts.text_of(turn.reply))
    return any(_is_a_copy(sent, _words(parts.text_of(view)), reply, turn) for view in _views_of(reply.parts))


def _views_of(reply: list[Part]) -> list[list[Part]]:
    """Return what a client may have kept of a reply: all, only its end, or the end of each round, as with JSON."""
    *earlier, last = blocks.steps(reply)
    ends_of_rounds = [part for step in earlier if any(map(clients.is_call, step)) for part in step]
    return [reply, last, ends_of_rounds + last]


def _is_a_copy(sent: str, said: str, reply: Message, turn: SentTurn) -> bool:
    if not turn.has_question:
        return sent in said if turn.ends_in_calls or reply.status != Status.COMPLETE else said.endswith(sent)
    if reply.status in (Status.STREAMING, Status.INTERRUPTED) and sent.startswith(said):
        return True  # the client has had more of it than was saved
    return said.startswith(sent) if turn.ends_in_calls or reply.status != Status.COMPLETE else sent == said


def _last_step(reply: list[Part]) -> list[Part]:
    return list(blocks.steps(reply))[-1]


def _words(text: str) -> str:
    return " ".join(text.split())


def _is_the_same_errand(chat: Chat, request: ClientRequest) -> bool:
    """A request for a title or a summary quotes a chat under a system message of its own."""
    sent = request.settings["instructions"]
    stored = chat.client["instructions"] if chat.client else ""
    if not sent or sent == stored:
        return True
    fewer, more = sorted((set(re.findall(r"\w+", text.casefold())) for text in (sent, stored)), key=len)
    return bool(fewer) and len(fewer & more) > SHARED_WORDS * len(fewer)


def _best(matches: list[_Match]) -> _Match | None:
    """Choose one, unless they are of chats that differ before what was sent."""
    newest_of_each = list({match.reply.chat_id: match for match in reversed(matches)}.values())
    could_differ = len(newest_of_each) > 1 and any(match.has_slid for match in newest_of_each)
    if could_differ and not all(_same_path(newest_of_each[0].reply, other.reply) for other in newest_of_each[1:]):
        return None
    # Two chats may have begun with the same words, and the one that has not gone on yet is the likelier.
    leaves = (match for match in matches if len(matches) > 1 and _is_a_leaf(match.reply))
    return next(leaves, matches[0] if matches else None)


def _same_path(one: Message, other: Message) -> bool:
    def texts(reply: Message) -> list[str]:
        path = branches.path_of(reply.chat, reply).filter(depth__lte=reply.depth).order_by("depth")
        return [_words(parts.text_of(content)) for content in path.values_list("parts", flat=True)]

    return one.depth == other.depth and texts(one) == texts(other)


def _is_a_leaf(reply: Message) -> bool:
    return not reply.chat.messages.filter(depth=reply.depth + 1, parent=reply).exists()
