"""The truth about each account, as the venue knows it."""

from collections import Counter, deque
from dataclasses import dataclass, field
from math import inf

from tests.world.terms import EPSILON


def median(*three):
    return sorted(three)[1]


MINUTE = 60_000_000
ANCHOR_KEPT_FOR = 5 * MINUTE


class Anchors:
    """The quotes that the shield may have taken as the price band's anchor. The most lenient one counts."""

    def __init__(self):
        self.quotes, self.fixed_at = set(), None
        self.dates = set()
        """Those that the shield's anchor may have."""

    def renew_if_old(self, now, is_uncleared):
        """A new episode opens. Within a minute of the anchor's five, the shield may have kept it or not."""
        if any(now - date > ANCHOR_KEPT_FOR - MINUTE for date in self.dates):
            self.fixed_at = None
        self.dates = {date for date in self.dates if is_uncleared or now - date < ANCHOR_KEPT_FOR + MINUTE}

    def see(self, quote):
        if self.fixed_at is None:
            self.quotes.add(quote)

    def fix(self, belief, now, limits):
        """A proposal has been admitted. If its quote is good, the shield has an anchor by now."""
        self.see(belief.quote)
        if self.fixed_at is None and belief.is_tight(limits) and not belief.is_open:
            self.fixed_at = now
            self.dates.add(now)

    def distances(self, price, side):
        """For each quote, how much worse than its touch the price is for an order on that side, in basis points."""
        return (round(10_000 * side * (price / quote[side > 0] - 1), 6) for quote in self.quotes)


@dataclass(eq=False)
class Episode:
    name: str
    opened_at: int
    deadline: int
    deadline_set_at: int
    routed: float = 0
    was_hindered: bool = False
    """Something outside the shield stood in the way of clearance."""


@dataclass(eq=False)
class ParentOrder:
    message: object
    """Its highest revision."""
    side: int
    routed: float = 0
    volume_at_start: float = 0
    anchors: Anchors = field(default_factory=Anchors)
    deadline_set_at = 0

    @property
    def deadline(self):
        return self.message.end_at

    def is_active(self, now):
        return not self.message.cancelled and (self.message.start_at or 0) <= now <= self.deadline

    def allows(self, price):
        return self.message.limit_price is None or self.side * (price - self.message.limit_price) <= EPSILON


@dataclass(eq=False)
class VenueOrder:
    message: object
    book: "Book"
    side: int
    episode: Episode | None
    parent: ParentOrder | None
    day: int
    touch_seen: float | None
    has_prices: bool = True
    filled: float = 0
    paid: float = 0
    told_filled: float = 0
    """How much of its fills the shield has heard of."""
    is_forced: bool = False
    """The shield made it up, or made it more than the policy asked for."""
    has_rested: bool = False
    is_live: bool = True
    is_hidden: bool = False
    """It lives on, though the OMS has reported it cancelled. The shield cannot know of it until it fills."""
    is_acknowledged: bool = False
    is_spoiled: bool = False
    """The OMS has already corrected or contradicted it."""
    cancels: list = field(default_factory=list)

    @property
    def rest(self):
        return round(self.message.qty - self.filled, 9)

    def spend(self, qty):
        self.book.routed[self.day] += qty
        if owner := self.parent or self.episode:
            owner.routed += qty

    def fill(self, qty, price):
        """A negative quantity undoes a fill."""
        self.filled, self.paid = round(self.filled + qty, 9), self.paid + qty * price
        if self.parent:
            self.book.shift_baselines(self.side * qty, self.side * qty)
        self.book.trade(self.side * qty, price)


class Account:
    def __init__(self, name, source):
        self.name, self.has_oms = name, source == "executions"
        self.books, self.orders = {}, {}
        self.routed_at, self.rejected_at = deque(), deque()
        self.peak, self.resumed_at = -inf, 0
        self.is_loss_stopped = self.is_stopped_by_reports = self.may_be_stopped = False
        self.has_lost_a_price = False
        """A fill was undone with no correction, so the shield cannot know the account's profit."""

    def profit(self, luck):
        """At the best prices inside the true spreads with a `luck` of 1, and at the worst with -1."""
        return sum(book.cash + book.position * book.market.touch(luck * book.position) for book in self.books.values())

    @property
    def is_priced(self):
        """Whether the shield has been told the true price of all that the account holds or has working."""
        return all(book.market.is_known for book in self.books.values() if book.position or book.live)

    @property
    def is_valued(self):
        """Whether the shield has been told enough to know the account's true profit."""
        return not self.has_lost_a_price and self.is_priced and all(book.is_told for book in self.books.values())


class Book:
    def __init__(self, account, market, holding):
        self.account, self.market, self.symbol = account, market, market.symbol
        self.holding = self.position = holding
        self.cash = -holding * market.mid
        self.live, self.unsettled = [], deque()
        """The orders at the venue, and those from the first one whose outcome the shield has not been told."""
        self.settled_position = holding
        self.episode, self.routed = None, Counter()
        self.reports_on_their_way = 0
        self.is_disputed = False
        """A report has contradicted the others, and no position report has settled the matter yet."""
        self.baselines = (holding, holding)
        """The least and the greatest baseline that the manual allows.

        It is silent on whether shares that a policy sells from a holding and then buys again rejoin the holding.
        """
        self.anchors, self.parents = Anchors(), {}

    def __str__(self):
        return f"{self.account.name} {self.symbol}"

    @property
    def is_told(self):
        return self.account.has_oms and not (self.reports_on_their_way or self.is_disputed)

    def working(self, side):
        return [order for order in self.live if order.side == side and not order.is_hidden]

    def worst(self, side):
        """How far past flat the position goes in this direction if every order on that side fills."""
        return side * self.position + sum(order.rest for order in self.working(side))

    def trade(self, qty, price):
        self.position = round(self.position + qty, 9)
        self.cash -= qty * price
        low, high = self.baselines
        self.baselines = min(low, median(0, self.position, low)), max(high, median(0, self.position, high))

    def shift_baselines(self, low, high):
        self.baselines = self.baselines[0] + low, self.baselines[1] + high

    def protected(self, side, limits):
        """How much of the position an order of the shield's in this direction must leave."""
        if limits.clear_holdings or not self.account.has_oms:
            return 0
        given_up = sum(order.rest for order in self.working(side) if order.parent)
        return max(0, min(-side * baseline for baseline in self.baselines) - given_up)

    def uncleared(self, limits):
        """How much of the position is an episode's by any reading, beyond what may be carried."""
        has_holding = self.account.has_oms and (self.parents or not limits.clear_holdings)
        targets = [median(0, self.position, baseline) for baseline in self.baselines] if has_holding else [0]
        return min(abs(self.position - target) for target in targets) - limits.max_carry
