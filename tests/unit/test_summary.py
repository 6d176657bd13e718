"""The states of a window's summary, with orders of events that a running server meets too seldom to test."""

import time

import pytest

from chat.agents import ready_made
from memory import summary
from memory.models import Agent, Chat, User, Window
from memory.scope import Scope
from memory.summary import State
from memory.window import Cut


@pytest.fixture
def scope(db):
    ready_made.ensure()
    return Scope(User.objects.create_user("owner"), Agent.objects.get(slug="assistant"))


@pytest.fixture
def chat(scope):
    return Chat.objects.create(user=scope.user, agent=scope.agent, session_id="c")


def state(scope):
    return summary.state_of(scope.window())


def test_a_summary_that_is_made_ahead_waits_for_its_cut(scope):
    assert state(scope) is State.SETTLED
    claim = summary.claim(scope)
    assert state(scope) is State.IN_FLIGHT
    assert summary.claim(scope) is None
    summary.deliver(claim, "Notes.", start=4, end=7)
    assert state(scope) is State.READY
    assert summary.advance(scope, None).summary == ""
    assert summary.text_after(scope.window(), Cut(4, "messages")) == "Notes."
    assert summary.advance(scope, Cut(4, "messages")).summary == "Notes."
    assert state(scope) is State.SETTLED


def test_a_summary_that_fails_twice_rests_and_a_late_one_is_due(scope):
    summary.advance(scope, Cut(4, "messages"))
    for _ in range(2):
        assert state(scope) is State.MISSING
        summary.deliver(summary.claim(scope), "", start=4, end=3)
    assert state(scope) is State.RESTING
    Window.objects.update(claimed_until=time.time() - summary.REST_SECONDS - 1)
    assert state(scope) is State.MISSING
    summary.deliver(summary.claim(scope), "Notes.", start=4, end=3)
    assert state(scope) is State.DUE
    assert summary.advance(scope, None).summary == "Notes."


def test_a_claim_lasts_only_while_it_is_renewed(scope):
    claim = summary.claim(scope)
    Window.objects.update(claimed_until=time.time() + 1)
    summary.renew(claim)
    assert scope.window().claimed_until > time.time() + summary.CLAIM_SECONDS / 2
    Window.objects.update(claimed_until=time.time() - 1)
    summary.renew(claim)
    assert summary.claim(scope) is not None


def test_the_trigger_leaves_a_window_just_as_discarding_does(scope, chat):
    filled = {"start": 9, "claimed_until": time.time() + 5, "revision": 3}
    for slot in (summary.PREVIOUS, summary.CURRENT, summary.NEXT):
        filled |= slot.holding("Notes.", 4, 7)
    Window.objects.create(user=scope.user, agent=scope.agent, **filled)
    summary.discard(summary.drawing_on(chat))
    discarded = Window.objects.values().get()
    Window.objects.update(**filled)
    chat.delete()
    assert Window.objects.values().get() == discarded
    assert "Notes." not in discarded.values()
    assert (discarded["summary_end"], discarded["previous_end"], discarded["revision"]) == (-1, -1, 4)


@pytest.mark.parametrize(("deleted_meanwhile", "left"), [(False, State.SETTLED), (True, State.MISSING)])
def test_giving_up_on_a_summary_does_not_undo_a_deletions_call_for_a_new_one(scope, chat, deleted_meanwhile, left):
    Window.objects.create(user=scope.user, agent=scope.agent, start=6, summary="Notes.", summary_start=4)
    claim = summary.claim(scope)
    read = scope.window()
    if deleted_meanwhile:
        chat.delete()
    summary.give_up(read)
    summary.deliver(claim, "", 0, -1)
    assert state(scope) is left
    assert scope.window().failures == 0
