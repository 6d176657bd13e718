"""Has an idle server with no price read a cold conversation while its user types, so that the answer begins sooner."""

from contextlib import suppress
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from chat.agents import versions
from chat.calls import making, upcoming
from chat.calls.call import Call
from chat.errors import OverLimit
from chat.providers.description import ModelDescription, describe
from chat.runtime import tasks
from memory import cache, history
from memory.models import Agent, ModelCall, Outcome, Purpose
from memory.models.ledger import ModelCallQuerySet
from memory.prompt import Prompt
from memory.scope import Scope
from memory.storage import writing

NEWEST_CALLS = 1000  # of the whole site, among which the server's are looked for
BUSY_FOR = timedelta(minutes=10)  # a call that has been unfinished for longer was killed
UNLOADED_AFTER = timedelta(minutes=5)  # as Ollama does to a model that is not used


def start_if_cold(scope: Scope) -> None:
    model = describe(scope.agent)
    if not (model.reads_for_free and model.is_running):
        return
    calls = _recent_calls_to(scope.agent.provider)
    if not _has_answered_for_nothing(scope.agent, calls) or _is_busy(calls):
        return
    if _has_just_had_one(scope, calls):
        return
    with suppress(OverLimit):
        if call := _admit(scope, model, calls):
            tasks.soon(making.start_warming, call)


def is_busy(provider: str) -> bool:
    return _is_busy(_recent_calls_to(provider))


def _admit(scope: Scope, model: ModelDescription, calls: QuerySet[ModelCall]) -> Call | None:
    versions.record_prefix(scope.agent)  # since its row in the ledger names a version
    with writing(scope.user.pk):
        prompt = upcoming.after(scope, history.read(scope))
        if _is_busy(calls) or _is_warm(model, prompt, calls.order_by("-id").first()):
            return None
        call = Call(
            purpose=Purpose.PREFILL,
            user=scope.user,
            agent=scope.agent,
            chat=scope.chat if scope.chat and scope.chat.pk else None,
            prompt=prompt,
            previous=None,
            will_be_extended=False,
        )
        making.admit(call)
    return call


def _recent_calls_to(provider: str) -> ModelCallQuerySet:
    newest_id = ModelCall.objects.order_by("-id").values_list("pk", flat=True).first() or 0
    return ModelCall.objects.filter(pk__gt=newest_id - NEWEST_CALLS).to_provider(provider)


def _has_answered_for_nothing(agent: Agent, calls: ModelCallQuerySet) -> bool:
    """A router tells its price only with an answer."""
    answered = calls.to_model(agent.provider, agent.model).filter(outcome=Outcome.COMPLETE)
    return list(answered.order_by("-id").values_list("cost", flat=True)[:1]) == [None]


def _has_just_had_one(scope: Scope, calls: QuerySet[ModelCall]) -> bool:
    """Until they send something, a user gets one in five minutes. A server may charge without Rawi knowing."""
    recent = calls.filter(user=scope.user, started_at__gt=timezone.now() - UNLOADED_AFTER)
    return recent.order_by("-id").values_list("purpose", flat=True).first() == Purpose.PREFILL


def _is_busy(calls: QuerySet[ModelCall]) -> bool:
    return calls.filter(outcome=Outcome.UNFINISHED, started_at__gt=timezone.now() - BUSY_FOR).exists()


def _is_warm(model: ModelDescription, prompt: Prompt, last: ModelCall | None) -> bool:
    """Say whether the last thing that the server read was the start of this request. It may hold only one."""
    if last is None or last.started_at < timezone.now() - UNLOADED_AFTER:
        return False
    was_emptied = last.started_at.timestamp() < model.cache_rules(long_cache=False).emptied_at
    return not was_emptied and cache.extends(prompt, last.as_previous_request())
