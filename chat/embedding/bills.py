"""An embedding call in the ledger. A batch may hold several people's texts, and each gets a row for their share."""

from collections import Counter
from dataclasses import dataclass
from secrets import token_hex
from typing import NamedTuple

from chat.providers.failures import MAY_HAVE_BEEN_CHARGED
from chat.providers.prices import MILLION
from chat.runtime import metrics
from chat.usage import budgets
from memory import tokens
from memory.models import ModelCall, Outcome, Purpose, User
from memory.storage import writing


class Payer(NamedTuple):
    user_id: int | None
    project_id: int | None
    texts: list[str]


@dataclass(frozen=True)
class Ending:
    reported: list[int | None]  # the tokens of each request that was answered
    fault: str = ""


def enter(payers: list[Payer]) -> list[ModelCall]:
    estimates: Counter[tuple[int | None, int | None]] = Counter()
    for user_id, project_id, texts in payers:
        estimates[user_id, project_id] += sum(max(1, tokens.estimate(text)) for text in texts)
    trace_id = token_hex(16)
    with writing():
        # Some may have been erased since their texts were read.
        still_there = User.objects.filter(pk__in=[user for user, _project in estimates if user])
        users: dict[int | None, User] = {user.pk: user for user in still_there}
        return ModelCall.objects.bulk_create(
            ModelCall(
                purpose=Purpose.EMBEDDING.value,
                user=users.get(user_id),
                owner_id=users[user_id].owner_id if user_id in users else None,
                group_ids=budgets.group_ids_for(users.get(user_id)),
                project_id=project_id,
                trace_id=trace_id,
                input_tokens=estimate,
                estimated_tokens=estimate,
            )
            for (user_id, project_id), estimate in estimates.items()
        )


def settle(bill: list[ModelCall], ending: Ending, price: float | None) -> None:
    is_reported = None not in ending.reported and ending.fault not in MAY_HAVE_BEEN_CHARGED
    estimated = sum(row.estimated_tokens for row in bill)
    total = sum(count or 0 for count in ending.reported) if is_reported else estimated
    outcome = Outcome.FAILED if ending.fault else Outcome.COMPLETE
    tokens_left = total
    with writing():
        for row in bill:
            share = tokens_left if row is bill[-1] else total * row.estimated_tokens // estimated
            tokens_left -= share
            row.cost = None if price is None else share * price / MILLION
            # Conditional, so that a retry after a lost connection adds nothing twice.
            unfinished = ModelCall.objects.filter(pk=row.pk, outcome=Outcome.UNFINISHED)
            measured = {"input_tokens": share, "cost": row.cost, "uncached_cost": row.cost, "reported": is_reported}
            if unfinished.update(outcome=outcome.value, **measured):
                budgets.charge(row)
    metrics.tokens.labels("embedded").inc(total)
