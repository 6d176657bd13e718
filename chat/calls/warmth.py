"""Records what a call has left in the cache, for the keep-alives that may follow it."""

from django.db.models import F, Value
from django.db.models.functions import Coalesce

from chat.agents.choosing import Choice
from chat.calls.call import Call
from memory.cache import Lifetime
from memory.models import ModelCall, Purpose, WarmChat, WarmPrefix
from memory.scope import rules_of

NEARLY_ALL = 0.9


def record(call: Call) -> None:
    """Callers hold `writing`, and have just stored the call's row."""
    row = call.row
    if not (call.agent.is_on_autopilot and row.was_taken):
        return
    if call.purpose is Purpose.REPLY and call.previous:
        ModelCall.objects.filter(pk=call.previous.call_id).update(resumed_after=row.gap_seconds)
        WarmChat.objects.filter(call=call.previous.call_id).delete()
    if call.model.terms() is None:
        return
    if call.purpose is Purpose.REPLY:
        _record_chat(call)
    elif call.keeps_alive:
        _renew_chat(call, call.keeps_alive.call_id, call.keeps_alive.began)
    _record_prefix(call)


def _record_chat(call: Call) -> None:
    row = call.row
    if rules_of(call.agent).keeps_chats and row.warm_for and _is_cached(call, NEARLY_ALL * row.request_tokens):
        began = row.started_at.timestamp()
        WarmChat.objects.create(call=row, lifetime=str(row.lifetime), used_at=began, expires_at=began + row.warm_for)


def _renew_chat(keep_alive: Call, call_id: int, began: float) -> None:
    row = keep_alive.row
    kept = ModelCall.objects.filter(pk=call_id)
    kept.update(warming_cost=Coalesce("warming_cost", Value(0.0)) + (row.cost or 0))
    if not _is_cached(keep_alive, NEARLY_ALL * row.input_tokens):
        return
    expires_at = row.started_at.timestamp() + keep_alive.cache_rules.renews_for
    if keep_alive.previous:
        kept.update(warm_for=expires_at - began)
    # One that had to write is the last, or a model that never keeps them would be paid for a write each time.
    was_a_write = (row.cache_read_tokens or 0) < NEARLY_ALL * row.input_tokens
    entry = WarmChat.objects.filter(call=call_id)
    entry.update(expires_at=expires_at, keep_alives=F("keep_alives") + 1, is_claimed=was_a_write)


def _record_prefix(call: Call) -> None:
    row = call.row
    tokens = round(row.static_tokens * row.token_ratio)
    if call.lifetimes.prefix is Lifetime.NONE or tokens < call.cache_rules.minimum or not _is_cached(call, 1):
        return
    began = row.started_at.timestamp()
    before = call.warm_prefix
    was_read = not row.reported or (row.cache_read_tokens or 0) > tokens / 2
    # A read renews an entry for the lifetime that it was written with, whatever this call asked for.
    lifetime = before.lifetime if before and was_read else call.lifetimes.prefix
    rules = call.model.cache_rules(long_cache=lifetime == Lifetime.LONG)
    expires_at = max(before.expires_at, began + rules.renews_for) if before and was_read else began + rules.lifetime
    prefixes = WarmPrefix.objects.filter(agent=call.agent.pk, fingerprint=row.static_fingerprint)
    if call.purpose is Purpose.KEEP_ALIVE:
        is_its_own = call.keeps_alive is None
        prefixes.filter(expires_at__lt=expires_at).update(
            expires_at=expires_at, keep_alives=F("keep_alives") + int(is_its_own), is_claimed=not was_read
        )
        return
    columns = {"lifetime": lifetime, "used_at": began, "expires_at": expires_at, "keep_alives": 0, "is_claimed": False}
    if not prefixes.filter(used_at__lte=began).update(**columns):
        choice = Choice.of(call.chat) if call.agent.unchosen else Choice()
        first = WarmPrefix(
            agent_id=call.agent.pk, fingerprint=row.static_fingerprint, tokens=tokens, **choice._asdict(), **columns
        )
        WarmPrefix.objects.bulk_create([first], ignore_conflicts=True)  # a later call may have ended sooner


def _is_cached(call: Call, tokens: float) -> bool:
    """Say whether this many of its tokens are in the cache now. A call that was cut short is taken at its word."""
    row = call.row
    if not row.reported:
        return row.input_tokens >= call.cache_rules.minimum
    return (row.cache_read_tokens or 0) + (row.cache_write_tokens or 0) >= tokens
