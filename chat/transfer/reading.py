"""Reads a user's imported chats for notes, when they ask for it. Only what they typed is sent, one chat to a call."""

import time
from dataclasses import dataclass
from functools import partial

from django.db import IntegrityError
from django.db.models import Exists, OuterRef, QuerySet

from chat import providers
from chat.agents import lookup, prompts
from chat.calls import noting, side
from chat.errors import OverLimit
from chat.providers.description import describe
from chat.providers.failures import ProviderError
from chat.runtime import claims, tasks, threads, topics
from chat.usage import budgets
from memory import parts, refused, showing, tokens
from memory.blocks import StoredMessage
from memory.models import Chat, Message, Project, Purpose, Reading, User
from memory.prompt import Preamble
from memory.scope import Scope
from memory.storage import writing

RECENT_CHATS = 50
MESSAGES = 100  # the newest of each chat
MESSAGE_CHARACTERS = 2000  # more than this is mostly pasted text
CHAT_TOKENS = 8000
EXPECTED_OUTPUT_TOKENS = 300
CLAIM_SECONDS = 10  # renewed while its process lives
READ = "read"


@dataclass(frozen=True)
class Offer:
    chats: list[Chat]
    tokens: int
    cost: float | None  # with nothing read from the cache; None if a model has no price


@dataclass(frozen=True)
class Progress:
    waiting: int
    failure: str  # a key of chat.wording.ENDINGS, or empty


def unread(user: User, project: Project) -> list[Chat]:
    """Return those of the recent imported chats that can be read, and that have not been."""
    writers = [agent for agent in lookup.usable_by(user).filter(project=project) if _writes_notes(Scope(user, agent))]
    # A message that was sent in Rawi has a header.
    is_imported = Exists(Message.objects.filter(chat=OuterRef("pk"), depth__lte=1, role="user", header=""))
    imported = Chat.objects.kept_by(user).filter(is_imported, agent__in=writers, remembered=True)
    recent = list(imported.select_related("agent", "user").order_by("-updated_at")[:RECENT_CHATS]) if writers else []
    taken_on = set(Reading.objects.filter(chat__in=recent, outcome__in=("", READ)).values_list("chat", flat=True))
    # As after an import of Rawi's own export.
    noted = set(user.notes.filter(source__chat__in=recent, by_user=False).values_list("source__chat", flat=True))
    return [chat for chat in recent if chat.pk not in taken_on | noted]


def offer(user: User, project: Project) -> Offer:
    chats = unread(user, project)
    total = 0
    cost: float | None = 0.0
    for chat in chats:
        side_call = _side_call(Scope.of_chat(chat))
        read = side_call.prompt([]).tokens if side_call.turns else 0
        written = EXPECTED_OUTPUT_TOKENS if read else 0
        total += read + written
        rates = describe(chat.agent).rates(long_cache=False)
        cost = cost + rates.cost(total=read, output=written) if rates and cost is not None else None
    return Offer(chats, total, cost)


def begin(user: User, project: Project, chat_ids: list[str]) -> None:
    """Have those chats read whose cost the user was shown. Raises OverLimit."""
    budgets.check(user, project)
    with writing(user.pk):
        chats = [chat for chat in unread(user, project) if chat.session_id in chat_ids]
        Reading.objects.filter(chat__user=user).exclude(outcome__in=("", READ)).delete()
        Reading.objects.bulk_create(Reading(chat=chat) for chat in chats)
    _start(user.pk)


def cancel(user: User) -> None:
    with writing(user.pk):
        _waiting().filter(chat__user=user).delete()


def progress(user: User) -> Progress:
    own = Reading.objects.filter(chat__user=user)
    failure = own.exclude(outcome__in=("", READ)).values_list("outcome", flat=True).first()
    return Progress(own.filter(outcome="").count(), failure or "")


def start_waiting() -> None:
    """Go on with the readings that no process is at, as after a restart."""
    for user_id in set(_waiting().values_list("chat__user", flat=True)):
        _start(user_id)


def _writes_notes(scope: Scope) -> bool:
    return noting.is_allowed(scope, Preamble(), turns=[])


def _waiting() -> QuerySet[Reading]:
    return Reading.objects.filter(outcome="")


def _start(user_id: int) -> None:
    """Claim the user's oldest chat. They are read in order, so that a later fact replaces an earlier one."""
    own = _waiting().filter(chat__user=user_id)
    if tasks.draining or own.filter(claimed_until__gt=time.time()).exists():
        return
    with writing(user_id):
        now = time.time()
        reading = own.select_related("chat__user", "chat__agent__project").order_by("chat__updated_at").first()
        if reading is None or own.filter(claimed_until__gt=now).exists():
            return
        own.filter(pk=reading.pk).update(claimed_until=now + CLAIM_SECONDS)
    tasks.soon(tasks.spawn, _read(reading))


async def _read(reading: Reading) -> None:
    with claims.kept(partial(_renew, reading), CLAIM_SECONDS):
        outcome = await _ask(Scope.of_chat(reading.chat))
    await threads.query_retrying(_end, reading, outcome)


async def _ask(scope: Scope) -> str | None:
    """Return the reading's outcome, or None if the chat is no longer to be read."""
    agent = scope.agent
    is_usable = scope.user.is_active and agent.enabled and agent.provider in providers.configured()
    if not is_usable or not _writes_notes(scope):
        return None
    try:
        side_call = await threads.query_retrying(_side_call, scope)
        if side_call.turns:
            await side.ask(side_call)
    except ProviderError as error:
        return READ if error.code in refused.REASONS else error.code  # asking again would not help
    except OverLimit:
        return "budget"
    except IntegrityError:  # it was deleted meanwhile
        return None
    return READ


def _end(reading: Reading, outcome: str | None) -> None:
    user_id = reading.chat.user_id
    with writing(user_id):
        row = Reading.objects.filter(pk=reading.pk)
        if outcome is None:
            row.delete()
        elif outcome == READ:
            row.update(outcome=outcome)
        else:  # the others would fail too
            _waiting().filter(chat__user=user_id).update(outcome=outcome)
        topics.announce_change(user_id, "")
    _start(user_id)


def _side_call(scope: Scope) -> side.SideCall:
    turns = _typed_by_the_user(scope)
    return side.SideCall(
        purpose=Purpose.NOTES,
        instruction=prompts.read("reading"),
        agent=scope.agent,
        user=scope.user,
        chat=scope.chat,
        preamble=showing.around(scope, [], summary="", snapshot=None).preamble,
        turns=turns,
        use_tool=partial(noting.use_tool, scope, Preamble(), turns),
    )


def _typed_by_the_user(scope: Scope) -> list[StoredMessage]:
    questions = scope.searchable().filter(chat=scope.chat, role="user", shown=True, forgotten=False, disowned=None)
    turns = []
    left = CHAT_TOKENS
    for message in questions.order_by("-depth")[:MESSAGES]:
        text = parts.text_of(message.parts)[:MESSAGE_CHARACTERS]
        left -= tokens.estimate(text)
        if left < 0:
            break
        header = f"<context>{message.created_at:%a %Y-%m-%d}</context>"
        if text.strip():
            turns.append(StoredMessage("user", [parts.text_part(text)], header, message_id=message.pk))
    return turns[::-1]


def _renew(reading: Reading) -> None:
    Reading.objects.filter(pk=reading.pk).update(claimed_until=time.time() + CLAIM_SECONDS)
