"""Chooses how long the cache keeps a request, and whether a keep-alive is worth its price.

It is arithmetic on prices and pauses, with no clock and no database. Each choice is priced by what it is expected to
cost over the pause that follows: the writing, the keep-alives, and writing again what was lost.
"""

import math
from dataclasses import dataclass
from enum import Enum, auto

from memory.cache import Lifetime, Lifetimes
from memory.pauses import Pauses

MARGIN_SECONDS = 30  # by which a keep-alive comes before the end of a lifetime
MOST_KEEP_ALIVES = 6  # in one pause
# A hit is quicker too, so writing is given up only where it would not earn back this share of its premium.
PREMIUM_TO_EARN = 0.5
PAUSES_BEFORE_NOT_WRITING = 10
LATE_RETURNS_TO_LEAVERS = 0.5  # at which a summary is made ahead for an early cut, though leavers waste it
# Assumptions, since the public trace does not say who had their chat open.
OPEN_CHAT_ODDS = 2
TYPING_CHANCE = 0.8


class Presence(Enum):
    UNKNOWN = auto()
    OPEN = auto()
    TYPING = auto()


@dataclass(frozen=True)
class Offer:
    """One of a provider's lifetimes."""

    write: float
    seconds: float
    renews_for: float  # what a keep-alive adds from when it is sent; 0 if none can be used


@dataclass(frozen=True)
class Terms:
    """A model's prices for a token, in any one unit."""

    plain: float
    read: float
    offers: dict[Lifetime, Offer]

    @property
    def rewrite(self) -> float:
        """What a token costs more for having left the cache."""
        return self.offers[Lifetime.SHORT].write - self.read

    def write(self, lifetime: Lifetime) -> float:
        return self.offers[lifetime].write if lifetime in self.offers else self.plain


@dataclass(frozen=True)
class Entry:
    """Something in the cache, and the pauses after which it is wanted again."""

    tokens: float  # which a keep-alive reads
    at_stake: float  # those of them that nothing else would keep in the cache
    pauses: Pauses


@dataclass(frozen=True)
class Idle:
    """How far a pause has come. Times are in seconds from the start of the request before it."""

    seconds: float
    warm_for: float
    keep_alives: int = 0
    presence: Presence = Presence.UNKNOWN


@dataclass(frozen=True)
class Layer:
    """The prefix of a request that is about to be sent, or all that follows the prefix."""

    tokens: float
    cached: float
    pauses: Pauses

    @property
    def to_write(self) -> float:
        return max(0, self.tokens - self.cached)


def lifetime_of_prefix(terms: Terms, arrivals: Pauses) -> Lifetime:
    """Choose by what each newcomer would pay for a token of it. It is written again whenever it has lapsed."""

    def cost(lifetime: Lifetime) -> float:
        if lifetime is Lifetime.NONE:
            return terms.plain + _handicap(terms)
        offer = terms.offers[lifetime]
        return terms.read + _cheapest(offer, arrivals, Idle(0, offer.seconds), terms.read, offer.write - terms.read)[0]

    return min(_choices(terms, arrivals), key=cost)


def lifetimes(terms: Terms, prefix: Layer, rest: Layer, *, may_be_long: bool, may_be_none: bool) -> Lifetimes:
    """Choose for a request that its conversation may extend."""
    for_others = lifetime_of_prefix(terms, prefix.pauses)
    entry = entry_of_chat(terms, prefix.tokens, for_others, prefix.pauses, rest.tokens, rest.pauses)

    def both(lifetime: Lifetime) -> Lifetimes:
        return Lifetimes.ordered(for_others, lifetime)

    def cost(lifetime: Lifetime) -> float:
        writing = prefix.to_write * terms.write(both(lifetime).prefix) + rest.to_write * terms.write(lifetime)
        loss = entry.at_stake * terms.rewrite
        if lifetime is Lifetime.NONE:
            unwritten = rest.to_write + (prefix.to_write if for_others is Lifetime.NONE else 0)
            return writing + loss + unwritten * _handicap(terms)
        offer = terms.offers[lifetime]
        return writing + _cheapest(offer, entry.pauses, Idle(0, offer.seconds), entry.tokens * terms.read, loss)[0]

    is_allowed = {Lifetime.SHORT: True, Lifetime.LONG: may_be_long, Lifetime.NONE: may_be_none and not rest.cached}
    return both(min((each for each in _choices(terms, rest.pauses) if is_allowed[each]), key=cost))


def entry_of_chat(
    terms: Terms, prefix_tokens: float, prefix_lifetime: Lifetime, arrivals: Pauses, own_tokens: float, pauses: Pauses
) -> Entry:
    """Describe a conversation's entry. Its prefix is at stake only as far as other chats would let that lapse."""
    prefix_lapses = {
        Lifetime.NONE: 1,
        Lifetime.SHORT: arrivals.away(terms.offers[Lifetime.SHORT].seconds),
        Lifetime.LONG: 0,
    }
    return Entry(prefix_tokens + own_tokens, own_tokens + prefix_tokens * prefix_lapses[prefix_lifetime], pauses)


def keep_alive_pays(terms: Terms, lifetime: Lifetime, entry: Entry, idle: Idle) -> bool:
    """Say whether to send one now: the chance of a return in the time gained, times the write avoided, against a read.

    One that would not pay by itself is still sent if it leads to later ones that do.
    """
    offer = terms.offers.get(lifetime)
    if offer is None or idle.seconds >= idle.warm_for:
        return False
    price = entry.tokens * terms.read
    loss = entry.at_stake * terms.rewrite
    if idle.presence is Presence.TYPING and _still_allowed(offer, idle, price, loss) and TYPING_CHANCE * loss > price:
        return True
    return _cheapest(offer, entry.pauses, idle, price, loss)[1] > 0


def early_summary_pays(pauses: Pauses, lifetime_seconds: float) -> bool:
    """Weigh a return after the cache has expired, which lets a cut be made for free, against no return at all."""
    never_back = pauses.away(math.inf)
    return pauses.away(lifetime_seconds) - never_back >= LATE_RETURNS_TO_LEAVERS * never_back


def _choices(terms: Terms, pauses: Pauses) -> list[Lifetime]:
    """The first wins a tie."""
    knows_enough = pauses.seen >= PAUSES_BEFORE_NOT_WRITING
    return [*terms.offers, *([Lifetime.NONE] if knows_enough else [])]


def _handicap(terms: Terms) -> float:
    return (1 - PREMIUM_TO_EARN) * (terms.write(Lifetime.SHORT) - terms.plain)


def _still_allowed(offer: Offer, idle: Idle, price: float, loss: float) -> int:
    """Count the keep-alives that this pause may yet have. Together they never cost more than the write they avoid."""
    if not offer.renews_for:
        return 0
    affordable = int(loss / price) if price else MOST_KEEP_ALIVES
    return max(0, min(MOST_KEEP_ALIVES, affordable) - idle.keep_alives)


def _cheapest(offer: Offer, pauses: Pauses, idle: Idle, price: float, loss: float) -> tuple[float, int]:
    """Return the least that the rest of a pause is expected to cost, and with how many keep-alives.

    The loss is counted for those who never return too. That adds the same to every choice.
    """
    odds = 1 if idle.presence is Presence.UNKNOWN else OPEN_CHAT_ODDS

    def still_away(seconds: float) -> float:
        away = pauses.away(seconds) / pauses.away(idle.seconds)
        return away / (away + odds * (1 - away))

    warm_for = idle.warm_for
    spent = 0.0
    plans = [(loss * still_away(warm_for), 0)]
    for count in range(1, _still_allowed(offer, idle, price, loss) + 1):
        sent_at = max(idle.seconds, warm_for - MARGIN_SECONDS)
        spent += price * still_away(sent_at)
        warm_for = sent_at + offer.renews_for
        plans.append((spent + loss * still_away(warm_for), count))
    return min(plans)
