"""Screening as a turn meets it. Every entry point starts its reply through chat.replies.run, which comes here."""

import asyncio
import time
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from django.db.models import Q, QuerySet

from chat.runtime import threads
from chat.screening import checks
from memory.metadata import ReplyMetadata, Screening
from memory.models import Check, Message, Project, Rule
from memory.scope import Scope

POLL_SECONDS = 0.05  # for a check that another task has claimed


class Outcome(Enum):
    PASSED = auto()
    BLOCKED = auto()
    UNAVAILABLE = auto()  # and the project stops messages while that is so


@dataclass(frozen=True)
class ScreenedTurn:
    question: Message
    reply: Message
    of_question: list[Check]  # and of what else its user has sent
    of_reply: list[Check]
    awaited_first: QuerySet[Check] | None

    @property
    def withholds_reply(self) -> bool:
        return any(check.is_awaited for check in self.of_reply)

    def start_on_question(self) -> None:
        for check in self.of_question:
            if not check.is_awaited:
                checks.start(check.pk)

    async def wait_for_question(self) -> Outcome:
        """Also wait for earlier ones, or stopping a reply would slip its question into the history unjudged."""
        if self.awaited_first is None:
            return Outcome.PASSED
        if not await _settled(self.awaited_first):
            return Outcome.UNAVAILABLE
        blocked = Message.objects.filter(pk__in=[self.question.pk, self.reply.pk], screening__blocked=True)
        return Outcome.BLOCKED if await threads.query_retrying(blocked.exists) else Outcome.PASSED

    async def wait_for_reply(self) -> None:
        await _settled(Check.objects.filter(message=self.reply.pk, is_awaited=True, results_from=None))

    def with_advice(self, metadata: ReplyMetadata) -> ReplyMetadata:
        notices = [each for message in (self.question, self.reply) for each in screening_of(message).get("notices", ())]
        if notices := list(dict.fromkeys(notices)):
            metadata = metadata | {"advice": notices}
        return metadata | {"detail": " ".join(notices)} if metadata.get("reason") == "blocked" else metadata

    def start_on_reply(self) -> None:
        for check in self.of_reply:
            if not check.is_awaited:
                checks.start(check.pk)


def prepare(scope: Scope, reply: Message) -> ScreenedTurn | None:
    """Store the checks of a turn whose reply is about to start or go on. Callers hold `writing` for the user."""
    project = scope.agent.project
    if not project.is_screened:
        return None
    question = reply.parent
    assert question
    rules = list(project.rules.filter(enabled=True))
    on_messages = [rule for rule in rules if rule.on_messages]
    screening = reply.screened
    is_new = question.screening is None
    of_question = _queue(question, on_messages, project, earlier=_mark_as_screened(question)) if is_new else []
    # Each request of a client can bring results of its tools, and other system messages.
    if "client" in reply.metadata and (reply.parts or not is_new):
        of_question += _queue(reply, on_messages, project, results_from=screening.get("results_up_to", 0))
        screening["results_up_to"] = len(reply.parts)
    reply.checks.filter(results_from=None).delete()  # of what it said before a pause, which is judged with the rest
    of_reply = _queue(reply, [rule for rule in rules if rule.on_replies], project)
    awaited = _before_a_reply(scope, question)
    turn = ScreenedTurn(question, reply, of_question, of_reply, awaited if awaited.exists() else None)
    reply.screening = screening | ({"withheld": True} if turn.withholds_reply else {})
    reply.hidden = reply.hidden or turn.withholds_reply
    Message.objects.filter(pk=reply.pk).update(screening=reply.screening, hidden=reply.hidden)
    return turn


def screen_again(reply: Message) -> None:
    """Have an ended reply judged with the next message, since its client has added to it."""
    if reply.screening is not None and not reply.hidden:
        reply.screening = None
        Message.objects.filter(pk=reply.pk).update(screening=None)


def screening_of(message: Message) -> Screening:
    """Read it afresh."""
    stored = Message.objects.filter(pk=message.pk).only("screening").first()
    return stored.screened if stored else {}


def _mark_as_screened(question: Message) -> list[int]:
    """Return the ids of the messages before it that never were, such as those of an import or a client's history."""
    path = Message.objects.filter(chat=question.chat_id, shown=True, depth__lt=question.depth)
    is_all_screened = question.parent is None or question.parent.screening is not None
    unscreened = path.none() if is_all_screened else path.filter(screening__isnull=True, hidden=False)
    earlier = list(unscreened.order_by("-depth").values_list("pk", flat=True))
    unscreened.update(screening={})
    question.screening = {}
    Message.objects.filter(pk=question.pk).update(screening={})
    return earlier


def _queue(message: Message, rules: list[Rule], project: Project, **what: Any) -> list[Check]:
    def is_awaited(rule: Rule) -> bool:
        return rule.blocks or (project.stops_unscreened and rule.failing_since is not None)

    queued = [Check(message=message, rule=rule, is_awaited=is_awaited(rule), **what) for rule in rules]
    return Check.objects.bulk_create(queued)


def _before_a_reply(scope: Scope, question: Message) -> QuerySet[Check]:
    """Those of other chats count too, if the agent can read them."""
    of_what_was_sent = Q(message__role="user") | Q(results_from__isnull=False)
    awaited = Check.objects.filter(of_what_was_sent, is_awaited=True, message__user=question.user_id)
    if scope.rules.crosses_chats:
        return awaited.filter(rule__project=scope.agent.project_id)
    return awaited.filter(message__chat=question.chat_id)


async def _settled(awaited: QuerySet[Check]) -> bool:
    """Give each of these checks one try, here or wherever it is under way. Return whether none is left."""
    attempts_before: dict[int, int] = {}
    while pending := await threads.query_retrying(_progress_of, awaited):
        untried = [(pk, until) for pk, tries, until in pending if attempts_before.setdefault(pk, tries) == tries]
        if not untried:
            return False
        if free := [pk for pk, claimed_until in untried if claimed_until < time.time()]:
            await asyncio.wait(map(checks.start, free))
        else:
            await asyncio.sleep(POLL_SECONDS)
    return True


def _progress_of(awaited: QuerySet[Check]) -> list[tuple[int, int, float]]:
    return list(awaited.values_list("pk", "attempts", "claimed_until"))
