"""Orders of events that a running server meets too seldom to test."""

import pytest

from chat.agents import ready_made
from memory import summary
from memory.models import Agent, Chat, User, Window
from memory.scope import Scope


@pytest.mark.parametrize("deleted_meanwhile", [False, True])
def test_giving_up_on_a_summary_does_not_undo_a_deletions_call_for_a_new_one(db, deleted_meanwhile):
    ready_made.ensure()
    scope = Scope(User.objects.create_user("owner"), Agent.objects.get(slug="assistant"))
    chat = Chat.objects.create(user=scope.user, agent=scope.agent, session_id="c")
    Window.objects.create(user=scope.user, agent=scope.agent, start=6, summary="Notes.", summary_start=4)
    claim, read = summary.claim(scope), scope.window()
    if deleted_meanwhile:
        chat.delete()
    summary.give_up(read)
    summary.deliver(claim, "", 0, -1)
    assert (
        summary.state_of(scope.window()) is summary.State.MISSING
    ) == deleted_meanwhile and scope.window().failures == 0
