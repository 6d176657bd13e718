"""Enters in the ledger what is paid for by the piece or the minute, and not by the token."""

import secrets

from chat.usage import budgets
from memory.models import Chat, ModelCall, Outcome, Purpose, User
from memory.scope import Scope
from memory.storage import writing


def record(purpose: Purpose, scope: Scope, cost: float | None, **counts: int) -> None:
    with writing(scope.user.pk):
        # Either may have been deleted while the service was answering.
        user = User.objects.filter(pk=scope.user.pk).first()
        chat = Chat.objects.filter(pk=scope.chat.pk).first() if scope.chat else None
        row = ModelCall.objects.create(
            purpose=purpose.value,
            outcome=Outcome.COMPLETE.value,
            user=user,
            owner_id=scope.user.owner_id if user else None,
            group_ids=budgets.group_ids_for(user),
            chat=chat,
            agent_id=scope.agent.pk,
            version_id=scope.agent.version_id,
            project_id=scope.agent.project_id,
            trace_id=secrets.token_hex(8),
            reported=True,
            cost=cost,
            uncached_cost=cost,
            **counts,
        )
        budgets.charge(row)
