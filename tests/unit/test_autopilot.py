"""The policy, which is arithmetic and so needs no clock."""

import random
from itertools import pairwise

import pytest

from memory import autopilot
from memory.autopilot import Entry, Idle, Layer, Offer, Presence, Terms
from memory.cache import Lifetime, Lifetimes
from memory.pauses import EDGES, HOUR, Pause, Pauses

NONE, SHORT, LONG = Lifetime
CLAUDE = Terms(plain=1, read=0.1, offers={SHORT: Offer(1.25, 300, 300), LONG: Offer(2, HOUR, HOUR)})
NOBODY_ELSE = Pauses.between_arrivals(1)


def learnt(seconds, count=30, has_ended=True, earlier_turns=0):
    return Pauses.public(earlier_turns).corrected_by([Pause(seconds, has_ended)] * count, trust=10)


def keep_alives_until_it_gives_up(terms, entry, lifetime=SHORT, presence=Presence.UNKNOWN):
    offer = terms.offers[lifetime]
    warm_for, sent = offer.seconds, 0
    while autopilot.keep_alive_pays(terms, lifetime, entry, Idle(warm_for - 30, warm_for, sent, presence)):
        warm_for, sent = warm_for - 30 + offer.renews_for, sent + 1
    return sent


def choose(pauses, tokens, cached=0, arrivals=NOBODY_ELSE, may_be_long=True, may_be_none=True):
    prefix = Layer(1000, 1000 if cached else 0, arrivals)
    rest = Layer(tokens, cached, pauses)
    return autopilot.lifetimes(CLAUDE, prefix, rest, may_be_long=may_be_long, may_be_none=may_be_none)


def test_a_deep_chat_is_kept_alive_for_longer_than_a_new_one():
    counts = [keep_alives_until_it_gives_up(CLAUDE, Entry(5000, 5000, Pauses.public(depth))) for depth in (0, 2, 9)]
    assert counts == [0, 1, 2]


def test_an_open_chat_and_typing_each_count_for_more():
    entry = Entry(5000, 5000, Pauses.public(0))
    assert [keep_alives_until_it_gives_up(CLAUDE, entry, presence=presence) for presence in Presence] == [0, 1, 6]


def test_a_small_chat_behind_a_large_warm_prefix_is_not_worth_reading_that_prefix_for():
    assert keep_alives_until_it_gives_up(CLAUDE, Entry(50_000, 500, learnt(360)), presence=Presence.TYPING) == 0


def test_a_keep_alive_that_only_leads_to_a_useful_one_is_sent():
    assert keep_alives_until_it_gives_up(CLAUDE, Entry(5000, 5000, learnt(14 * 60, count=300))) >= 3


def test_none_is_sent_for_what_has_lapsed():
    assert not autopilot.keep_alive_pays(CLAUDE, SHORT, Entry(5000, 5000, learnt(360)), Idle(301, 300))


def test_the_long_lifetime_is_bought_when_little_is_new_and_much_is_at_stake():
    deep = Pauses.public(9)
    assert choose(deep, 9000, cached=8800) == Lifetimes(LONG, LONG)
    assert choose(deep, 9000, cached=8800, may_be_long=False) == Lifetimes(SHORT, SHORT)
    assert choose(deep, 9000) == Lifetimes(SHORT, SHORT)


def test_writing_is_given_up_only_on_the_agents_own_evidence():
    left = learnt(2 * HOUR, has_ended=False)
    seldom = NOBODY_ELSE.corrected_by([Pause(6 * HOUR, True)] * 30, trust=3)
    assert choose(Pauses.public(0), 200) == Lifetimes(SHORT, SHORT)
    assert choose(left, 200, arrivals=seldom) == Lifetimes(NONE, NONE)
    assert choose(left, 200, arrivals=seldom, may_be_none=False) == Lifetimes(SHORT, SHORT)
    assert choose(left, 200, arrivals=Pauses.between_arrivals(8)) == Lifetimes(LONG, NONE)


def test_a_summary_is_made_ahead_only_where_people_come_back_after_the_lifetime():
    next_morning = learnt(10 * HOUR, earlier_turns=5)
    cases = [(Pauses.public(5), 300), (Pauses.public(5), 1800), (next_morning, 1800)]
    assert [autopilot.early_summary_pays(*case) for case in cases] == [True, False, True]


def test_quick_answers_say_nothing_of_long_pauses_and_nor_do_pauses_that_have_just_begun():
    public = Pauses.public(5)
    for pauses in (learnt(1, 1000, earlier_turns=5), learnt(1, 1000, has_ended=False, earlier_turns=5)):
        assert pauses.away(570) / pauses.away(300) == pytest.approx(public.away(570) / public.away(300))


@pytest.mark.parametrize("seed", range(20))
def test_whatever_it_has_learnt_its_spending_is_bounded_and_its_markers_are_in_order(seed):
    chance = random.Random(seed)
    for _ in range(20):
        seen = [Pause(chance.expovariate(1 / chance.choice(EDGES[1:])), chance.random() < 0.8) for _ in range(50)]
        pauses = Pauses.public(chance.randrange(8)).corrected_by(seen[: chance.randrange(50)], chance.choice([3, 10]))
        assert all(1 >= before >= after > 0 for before, after in pairwise(pauses.away_at_edges))
        terms = Terms(1, chance.choice([0, 0.025, 0.1, 0.5]), CLAUDE.offers)
        entry = Entry(10_000, chance.uniform(0, 10_000), pauses)
        sent = keep_alives_until_it_gives_up(terms, entry, chance.choice([SHORT, LONG]), chance.choice(list(Presence)))
        assert sent <= autopilot.MOST_KEEP_ALIVES
        assert sent * entry.tokens * terms.read <= entry.at_stake * terms.rewrite
        chosen = choose(pauses, 5000, chance.choice([0, 4900]), Pauses.between_arrivals(chance.randrange(40)))
        assert chosen == Lifetimes.ordered(chosen.prefix, chosen.rest)
