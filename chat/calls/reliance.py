"""The autopilot's check on itself. If what it kept warm on a model misses anyway, it stops trying that there."""

from datetime import timedelta

from chat.calls.call import Call
from memory import cache
from memory.cache import Lifetime, Verdict
from memory.models import ModelCall, Purpose, Reliance
from memory.models.ledger import utc_today
from memory.storage import writing
from memory.values import Json

DAYS = 7
NEWEST_TESTS = 20
FEWEST_FAILURES = 3
FAILING_SHARE = 0.75  # since any provider misses now and then


def tested_by(call: Call, was_refused: bool) -> Reliance | None:
    """Say which of the autopilot's ways a measured call has put to the test, if any."""
    previous = call.previous
    row = call.row
    if call.purpose is Purpose.KEEP_ALIVE and was_refused:
        return Reliance.KEEP_ALIVE
    if not (call.agent.is_on_autopilot and previous and previous.warm_for and cache.extends(call.prompt, previous)):
        return None
    was_only_long = previous.lifetime is Lifetime.LONG and previous.warming_cost is None
    way = Reliance.LONG if was_only_long else Reliance.KEEP_ALIVE
    if call.purpose is Purpose.KEEP_ALIVE:  # whose own hit proves nothing, since it came in time
        return way if row.verdict == Verdict.UNEXPLAINED else None
    short_lifetime = call.model.cache_rules(long_cache=False).lifetime
    came_in_the_time_gained = short_lifetime < (row.gap_seconds or 0) < previous.warm_for
    return way if came_in_the_time_gained and row.verdict in (Verdict.HIT, Verdict.UNEXPLAINED) else None


def lessons_from(failed: Call) -> Json:
    """Return the facts to remember of its model, now that one more test has failed."""
    way = failed.row.relied_on
    tests = ModelCall.objects.filter(day__gte=utc_today() - timedelta(days=DAYS), relied_on=way)
    on_this_model = tests.to_model(failed.agent.provider, failed.agent.model)
    newest = list(on_this_model.order_by("-id").values_list("verdict", flat=True)[:NEWEST_TESTS])
    failures = len(newest) - newest.count(Verdict.HIT)
    if failures < FEWEST_FAILURES or failures <= FAILING_SHARE * len(newest):
        return {}
    with writing():
        on_this_model.update(relied_on=None)  # so that it starts with a clean slate, if staff have it try again
    return {"unreliable": sorted({str(way), *(failed.model.facts.unreliable or ())})}


def has_failed_a_test(call: Call) -> bool:
    return call.row.relied_on is not None and call.row.verdict != Verdict.HIT
