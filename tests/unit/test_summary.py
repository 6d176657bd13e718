"""The states of a window's summary, with orders of events that a running server meets too seldom to test."""

import time

import pytest

from chat.agents import ready_made
from memory import discarding, summary
from memory.models import Agent, Chat, Message, Summary, SummarySource, User, Window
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


@pytest.fixture
def said(scope, chat):
    """Three messages, each in a chat of its own."""
    chats = [chat, *(Chat.objects.create(user=scope.user, agent=scope.agent, session_id=name) for name in "de")]
    return [Message.objects.create(chat=each, user=scope.user, role="user", depth=0) for each in chats]


def state(scope):
    return summary.standing(scope).state


def text(scope):
    current = summary.standing(scope).current
    return current and current.text


def cut_with_summary(scope, start, words, read):
    summary.deliver(summary.claim(scope, start, [message.pk for message in read]), words)
    summary.advance(scope, Cut(start, "messages"))


def test_a_summary_that_is_made_ahead_waits_for_its_cut(scope):
    assert state(scope) is State.SETTLED
    claim = summary.claim(scope, 4, [])
    assert state(scope) is State.IN_FLIGHT
    summary.deliver(claim, "Notes.")
    assert (state(scope), text(scope)) == (State.READY, None)
    assert summary.standing(scope).summary_after(Cut(4, "messages")).text == "Notes."
    summary.advance(scope, Cut(4, "messages"))
    assert (state(scope), text(scope)) == (State.SETTLED, "Notes.")


def test_a_summary_that_fails_twice_rests_and_a_late_one_joins_at_once(scope):
    summary.advance(scope, Cut(4, "messages"))
    for _ in range(2):
        assert state(scope) is State.MISSING
        summary.fail(summary.claim(scope, 4, []))
    assert state(scope) is State.RESTING
    Window.objects.update(failed_at=time.time() - summary.REST_SECONDS - 1)
    assert state(scope) is State.MISSING
    summary.deliver(summary.claim(scope, 4, []), "Notes.")
    assert (state(scope), text(scope)) == (State.SETTLED, "Notes.")


def test_a_claim_lasts_only_while_it_is_renewed(scope):
    claim = summary.claim(scope, 4, [])
    Summary.objects.update(claimed_until=time.time() + 1)
    summary.renew(claim)
    assert Summary.objects.get().claimed_until > time.time() + summary.CLAIM_SECONDS / 2
    Summary.objects.update(claimed_until=time.time() - 1)
    summary.renew(claim)
    assert state(scope) is State.SETTLED


@pytest.mark.parametrize("by_trigger", [True, False])
@pytest.mark.parametrize(("gone", "left"), [(0, None), (1, "First."), (2, "Second.")])
def test_a_message_takes_the_summary_that_read_it_and_those_made_from_that(scope, said, by_trigger, gone, left):
    cut_with_summary(scope, 2, "First.", said[:1])
    cut_with_summary(scope, 4, "Second.", said[1:2])
    if by_trigger:
        said[gone].chat.delete()
    else:
        discarding.readers_of(said[gone].chat.messages.all())
    assert text(scope) == left
    assert state(scope) is (State.SETTLED if gone == 2 else State.MISSING)
    assert SummarySource.objects.count() == gone


def test_a_summary_in_flight_lands_nowhere_once_its_source_is_deleted(scope, said):
    summary.advance(scope, Cut(4, "messages"))
    claim = summary.claim(scope, 4, [said[0].pk])
    said[0].chat.delete()
    summary.deliver(claim, "Notes.")
    summary.fail(claim)
    assert (state(scope), Summary.objects.count(), scope.window().failures) == (State.MISSING, 0, 0)


def test_the_users_own_summary_outlives_the_one_that_folded_it_in(scope, said):
    cut_with_summary(scope, 2, "First.", said[:1])
    summary.save_own(scope, "Mine.")
    cut_with_summary(scope, 4, "Mine, and more.", said[1:2])
    Chat.objects.all().delete()
    assert text(scope) == "Mine."
