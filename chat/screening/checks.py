"""Carries checks out. A check is a row until it is settled, so a restart loses none, and any process can claim it."""

import asyncio
import logging
import time
from dataclasses import dataclass
from functools import partial

from django.db import IntegrityError
from django.db.models import QuerySet

from chat.providers.failures import ProviderError
from chat.runtime import claims, tasks, threads
from chat.screening import asking, judging, material, verdicts
from chat.screening.material import Piece
from memory.models import Check, Judge, Message, Project, Status
from memory.scope import Scope
from memory.storage import writing

CLAIM_SECONDS = 15
AT_ONCE = 20  # of those that no reply has started
READ_TOGETHER = 500

logger = logging.getLogger("rawi.screening")


@dataclass(frozen=True)
class _Case:
    check: Check
    scope: Scope
    pieces: list[Piece]


def start(check_id: int) -> asyncio.Task[None]:
    """It is a task of its own, so that Stop does not keep a message from being judged."""
    return tasks.spawn(_carry_out(check_id))


async def carry_out_due() -> None:
    """Take up those that failed, and those whose process died."""
    due = Check.objects.filter(due_at__lte=time.time(), claimed_until__lt=time.time())
    ready = due.exclude(message__status=Status.STREAMING).order_by("due_at", "id").values_list("pk", flat=True)
    if not tasks.draining and (ids := await threads.query(list, ready[:AT_ONCE])):
        await asyncio.wait(map(start, ids))


def queue_for_imported(project: Project, messages: list[Message]) -> list[int]:
    """Other chats can find these at once, so phrases are sought now. Callers hold `writing`."""
    *earlier, last = messages
    ids = [message.pk for message in earlier if not message.hidden]
    rules = project.rules.filter(enabled=True, judge=Judge.PHRASES, on_messages=True) if project.is_screened else ()
    return [Check.objects.create(message=last, rule=rule, earlier=ids, is_awaited=False).pk for rule in rules]


def settle_now(pending: QuerySet[Check]) -> None:
    """Judge by phrases at once. What needs a model is reported as unscreened."""
    for pk in list(pending.values_list("pk", flat=True)):
        if case := _read(Check.objects.filter(pk=pk)):
            rule = case.check.rule
            unread = judging.Findings(is_partial=bool(case.pieces), was_asked=False)
            verdicts.settle(
                case.check, judging.by_phrases(rule, case.pieces) if rule.judge == Judge.PHRASES else unread
            )


async def _carry_out(check_id: int) -> None:
    row = Check.objects.filter(pk=check_id)
    if not await threads.query_retrying(_claim, row.filter(claimed_until__lt=time.time())):
        return
    with claims.kept(partial(_claim, row.filter(claimed_until__gt=0)), CLAIM_SECONDS):
        case = await threads.in_thread(_read, row)
        if case is None:
            return
        try:
            findings = await judging.judge(case.check.rule, case.scope, case.pieces)
        except ProviderError as error:
            await threads.query_retrying(verdicts.fail, case.check, error.code)
        except IntegrityError:  # its user was erased meanwhile
            return
        except Exception:
            logger.exception("screening failed")
            await threads.query_retrying(verdicts.fail, case.check, "internal")
        else:
            await threads.query_retrying(verdicts.settle, case.check, findings)


def _claim(row: QuerySet[Check]) -> bool:
    with writing():
        return bool(row.update(claimed_until=time.time() + CLAIM_SECONDS))


def _read(row: QuerySet[Check]) -> _Case | None:
    check = row.select_related("rule__project", "message__user", "message__chat__agent__project").first()
    if check is None:
        return None
    message = check.message
    scope = Scope(message.user, message.chat.agent, message.chat)
    with_images = asking.sees_images(check.rule, scope)
    if check.results_from is None:
        pieces = material.of(message, with_images)
    else:
        pieces = material.results_in(message, check.results_from)
    is_of_what_was_sent = message.role == "user" or check.results_from is not None
    if is_of_what_was_sent and message.chat.client and (instructions := message.chat.client["instructions"]):
        pieces.append(Piece(message.pk, instructions))  # a client's system messages are its user's words too
    for start_at in range(0, len(check.earlier), READ_TOGETHER):
        ids = check.earlier[start_at : start_at + READ_TOGETHER]
        for earlier in Message.objects.filter(pk__in=ids, chat=message.chat_id).order_by("-depth"):
            pieces += material.of(earlier, with_images)
    return _Case(check, scope, pieces)
