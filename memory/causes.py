"""Finds out why a request does not extend its conversation's last one. Fingerprints only show that it does not."""

from dataclasses import replace
from datetime import UTC, datetime

from memory import cache
from memory.cache import PreviousRequest, Verdict
from memory.models import Message, ModelCall, Outcome, Purpose
from memory.prompt import Prompt
from memory.scope import Scope

CALLS_COMPARED = 50


def compare(
    scope: Scope, question: Message, prompt: Prompt, previous: PreviousRequest | None, summary_series: int
) -> tuple[PreviousRequest | None, Verdict]:
    """Return the request to hold this one against, and the cause to give if it does not extend that."""
    if previous is None or cache.extends(prompt, previous) or previous.prefix_fingerprint != prompt.prefix.fingerprint:
        return previous, Verdict.HISTORY_CHANGED
    asked_before = Message.objects.filter(pk=previous.question_id or 0, user=scope.user).defer("parts").first()
    if asked_before is None or asked_before.hidden or _is_an_edit(question, asked_before):
        return previous, Verdict.HISTORY_CHANGED
    if asked_before.chat_id == question.chat_id and (earlier := _request_on_this_branch(question, prompt)):
        # The conversation's own counts go on from its last request.
        own = {name: getattr(previous, name) for name in ("call_id", "earlier_turns", "warming_cost")}
        return replace(earlier.as_previous_request(), **own), Verdict.HISTORY_CHANGED
    if asked_before.forgotten and scope.rules.crosses_chats:
        return previous, Verdict.STARTED_AFRESH
    if previous.summary_series != summary_series:
        return previous, Verdict.SUMMARY_CHANGED
    is_another_turn = asked_before.pk != question.pk
    if scope.rules.history_is_the_log and is_another_turn and _has_another_reply(scope, question, previous.began):
        return previous, Verdict.OTHER_BRANCH
    return previous, _change_around(scope, question, asked_before)


def _is_an_edit(question: Message, asked_before: Message) -> bool:
    beside_it = Message.objects.filter(chat=question.chat_id, depth=question.depth, parent=question.parent_id)
    return question.pk > asked_before.pk and beside_it.exclude(pk=question.pk).exists()


def _request_on_this_branch(question: Message, prompt: Prompt) -> ModelCall | None:
    """Find the last request that this one repeats: for its own question, or if that is new, for the one before."""
    calls = ModelCall.objects.filter(chat=question.chat_id, purpose=Purpose.REPLY, input_tokens__gt=0)
    newest_first = calls.exclude(outcome=Outcome.UNFINISHED).order_by("-id")
    one_before = Message.objects.filter(pk=question.parent_id or 0).values("parent")
    own = list(newest_first.filter(question_id=question.pk)[:CALLS_COMPARED])
    candidates = own or newest_first.filter(question_id__in=one_before)[:CALLS_COMPARED]
    return next((call for call in candidates if call.tip_fingerprint in prompt.chain), None)


def _has_another_reply(scope: Scope, question: Message, since: float) -> bool:
    """Say whether a turn of the log has been answered again, which also moves it to the log's end."""
    recent_chats = scope.shared_chats().filter(updated_at__gt=datetime.fromtimestamp(since, UTC))
    replaced = Message.objects.filter(chat__in=recent_chats, role="assistant", shown=False, left_at__gt=since)
    in_the_log = scope.messages().filter(role="user", shown=True, pk__in=replaced.values("parent"))
    return in_the_log.exclude(pk=question.pk).exists() or replaced.filter(parent=question).exists()


def _change_around(scope: Scope, question: Message, asked_before: Message) -> Verdict:
    """Say what has become of the turn that the last request was for."""
    replies = Message.objects.filter(chat=asked_before.chat_id, depth=asked_before.depth + 1, parent=asked_before)
    reply = replies.only("shown", "created_at").order_by("-id").first()
    if reply is None or asked_before.pk == question.pk:
        return Verdict.HISTORY_CHANGED
    if not reply.shown:
        return Verdict.OTHER_BRANCH
    if not scope.rules.history_is_the_log:
        return Verdict.HISTORY_CHANGED
    if asked_before.log_position is None:  # it is still being answered
        return Verdict.OTHER_CHAT
    began = round(reply.created_at.timestamp() * 1e6)
    joined_meanwhile = scope.messages().filter(log_position__gt=began, log_position__lt=asked_before.log_position)
    was_overtaken = joined_meanwhile.exclude(chat=asked_before.chat_id).exists()
    return Verdict.OTHER_CHAT if was_overtaken else Verdict.HISTORY_CHANGED
