"""What the ledger says about a period: its totals, and what misses cost."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils.translation import gettext_lazy

from memory.cache import MISSES, Verdict
from memory.models import WARMING, ModelCall, Outcome, Purpose
from memory.models.ledger import read_ids

REMEDIES = {
    Verdict.FIRST_TURN: gettext_lazy("Nothing to mend: a conversation has to be written once."),
    Verdict.BELOW_MINIMUM: gettext_lazy(
        "Lengthen the system prompt with something useful, or choose a model with a lower minimum."
    ),
    Verdict.EXPIRED: gettext_lazy(
        "People pause for longer than the cache lives. The lifetime auto bridges the pauses worth it."
    ),
    Verdict.WINDOW_MOVED: gettext_lazy(
        "Raise the agent's limits of messages and tokens, so that the window is cut less often."
    ),
    Verdict.HISTORY_CHANGED: gettext_lazy(
        "Edits, deletions and hidden messages cause these, once each. Nothing to mend."
    ),
    Verdict.OTHER_BRANCH: gettext_lazy("Someone went on from another branch of a chat. Nothing to mend."),
    Verdict.OTHER_CHAT: gettext_lazy(
        "Two chats that share one history were answered at once. A linked agent avoids that."
    ),
    Verdict.STARTED_AFRESH: gettext_lazy("Someone had the agent start afresh. Nothing to mend."),
    Verdict.SUMMARY_CHANGED: gettext_lazy("Someone corrected or cleared a summary. Nothing to mend."),
    Verdict.NOT_WRITTEN: gettext_lazy(
        "Auto saves the price of writing where chats seldom go on. These did. Nothing to mend."
    ),
    Verdict.AGENT_CHANGED: gettext_lazy("Edit prompts and tools less often, and at quiet times."),
    Verdict.UNREPORTED: gettext_lazy(
        "Start vLLM with --enable-prompt-tokens-details, or SGLang with --enable-cache-report."
    ),
    Verdict.UNEXPLAINED: gettext_lazy(
        "Run check_cache. A proxy may be changing requests, or the server may be short of memory."
    ),
}
_HIT = Q(verdict=Verdict.HIT)
_MISSED = Q(verdict__in=MISSES)
_EMBEDDING = Q(purpose=Purpose.EMBEDDING)  # its tokens are counted apart, since no cache could have held them
_HAS_NO_CACHE = Q(purpose__in=(Purpose.EMBEDDING, Purpose.DICTATION))
_TAKEN = Q(input_tokens__gt=0)
# The share from the cache goes by these. A keep-alive is all cache, and would only flatter it.
_COUNTED = Q(cache_read_tokens__isnull=False) & ~Q(purpose__in=WARMING)
SUMS: dict[str, Any] = {
    "calls": Count("id"),
    "input": Sum("input_tokens", default=0, filter=~_EMBEDDING),
    "embedded": Sum("input_tokens", default=0, filter=_EMBEDDING),
    "read": Sum("cache_read_tokens", default=0),
    "output": Sum("output_tokens", default=0),
    "paid": Sum("cost"),
    "saved": Sum(F("uncached_cost") - F("cost")),
    "counted_input": Sum("input_tokens", default=0, filter=_COUNTED),
    "counted_read": Sum("cache_read_tokens", default=0, filter=_COUNTED),
    "uncounted": Count("id", filter=_TAKEN & ~_HAS_NO_CACHE & Q(cache_read_tokens=None)),
    "unpriced": Count("id", filter=_TAKEN & Q(cost=None)),
    "estimated": Count("id", filter=_TAKEN & (Q(reported=False) | ~Q(outcome=Outcome.COMPLETE))),
    "keep_alives": Count("id", filter=Q(purpose=Purpose.KEEP_ALIVE)),
    "warming_paid": Sum("cost", default=0, filter=Q(purpose=Purpose.KEEP_ALIVE)),
    "warming_saved": Sum("rescued", default=0),
    "lost": Sum("miss_cost", default=0),
    "hit_time": Sum("first_token_ms", filter=_HIT),
    "hits": Count("first_token_ms", filter=_HIT),
    "miss_time": Sum("first_token_ms", filter=_MISSED),
    "misses": Count("first_token_ms", filter=_MISSED),
}
Row = dict[str, Any]


def grouped(calls: QuerySet[ModelCall], *fields: str) -> list[Row]:
    """Sum the calls by these fields, in one pass over the ledger. `rolled_up` makes coarser groups from the result."""
    return list(calls.values(*fields).annotate(**SUMS).order_by(*fields))


def rolled_up(rows: list[Row], field: str) -> list[Row]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[field]].append(row)
    return [total(members) | {field: key} for key, members in groups.items()]


def by_group(rows: Iterable[Row], existing: Container[int]) -> list[Row]:
    """Repeat each row for each of its groups, as `group`. Someone who is in two counts toward both."""
    repeated = []
    for row in rows:
        its_groups: list[int | None] = [pk for pk in read_ids(row["group_ids"]) if pk in existing]
        repeated += [row | {"group": group} for group in its_groups or [None]]
    return repeated


def costliest_first(rows: list[Row], field: str) -> list[Row]:
    return sorted(rolled_up(rows, field), key=lambda group: (group["paid"] or 0, group["tokens"]), reverse=True)


def added_up(rows: list[Row]) -> Row:
    """Add rows up. A sum is None where nothing is known, as for a model with no price."""
    sums: Row = {}
    for name in SUMS:
        known = [value for row in rows if (value := row.get(name)) is not None]
        sums[name] = sum(known) if known else None
    return sums


def total(rows: list[Row]) -> Row:
    """Add rows up, with the figures that follow from the sums."""
    sums = added_up(rows)
    sums["tokens"] = sum(sums[name] or 0 for name in ("input", "embedded", "output"))
    sums["hit_ms"] = sums["hit_time"] / sums["hits"] if sums["hits"] else None
    sums["miss_ms"] = sums["miss_time"] / sums["misses"] if sums["misses"] else None
    return sums


def misses(rows: list[Row]) -> list[Row]:
    """List the causes of replies' misses, the costliest first, from rows that are grouped by purpose and verdict."""
    missed = [row for row in rows if row["purpose"] == Purpose.REPLY and row["verdict"] in REMEDIES]
    causes = rolled_up(missed, "verdict")
    causes.sort(key=lambda row: (row["lost"], row["calls"]), reverse=True)
    return [row | {"remedy": REMEDIES[row["verdict"]]} for row in causes]
