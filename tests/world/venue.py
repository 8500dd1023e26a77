"""A venue that fills orders at the true prices, and an OMS that reports on them as badly as it is told to."""

import heapq
import itertools
import random
from dataclasses import dataclass
from math import inf

from stream_shield.wire.lines import KINDS

Execution = KINDS["execution"]


@dataclass(frozen=True)
class Habits:
    lag: int = 0
    """Each report is late by up to this many microseconds, so reports overtake each other."""
    repeats: float = 0
    """The share of reports that come again, up to three seconds later."""
    depth: float = inf
    """The most that an order fills at a time."""
    slippage: float = 0
    """How far through the touch an order fills, as a share of the price, if its limit allows."""
    loses_cancels: bool = False
    rejects: bool = False
    omits_prices: bool = False
    sends_pending_states: bool = False

    @property
    def are_sound(self):
        return self.lag <= 100_000 and self.depth == inf and not (self.loses_cancels or self.rejects)


class Venue:
    def __init__(self, clock, seed):
        self.clock, self.habits = clock, Habits()
        self._draw, self._numbers = random.Random(seed), itertools.count()
        self._reports = []

    def take(self, order):
        order.has_prices = not self.habits.omits_prices
        order.book.live.append(order)
        order.book.unsettled.append(order)
        order.spend(order.message.qty)
        if self.habits.rejects:
            return self.end(order, "REJECTED")
        if self.habits.sends_pending_states:
            self.report(order, "PENDING_NEW")
        if order.message.time_in_force == "DAY":
            self.report(order, "NEW")
        return self.match(order)

    def match(self, order):
        side, limit = order.side, order.message.limit_price
        touch = order.book.market.touch(side)
        is_marketable = side * (limit - touch) >= 0
        if is_marketable:
            qty = min(self.habits.depth, order.rest)
            # An order that was resting when the market came through it fills at its own price.
            price = limit if order.has_rested else side * min(side * limit, side * touch + touch * self.habits.slippage)
            order.fill(qty, price)
        else:
            order.has_rested = True
        if not order.rest:
            self.end(order, "FILLED")
        elif order.message.time_in_force == "IOC":
            self.end(order, "CANCELED")
        elif is_marketable:
            self.report(order, "PARTIALLY_FILLED")

    def cancel(self, order):
        if not order.is_live:
            return
        if self.habits.sends_pending_states:
            self.report(order, "CANCEL_REJECTED" if self.habits.loses_cancels else "PENDING_CANCEL")
        if not self.habits.loses_cancels:
            self.end(order, "CANCELED")

    def end(self, order, status):
        order.is_live = False
        order.book.live.remove(order)
        order.spend(-order.rest)
        self.report(order, status)

    def execution(self, order, status):
        message, price = order.message, round(order.paid / order.filled, 9) if order.filled else None
        return Execution(
            account=message.account,
            symbol=message.symbol,
            status=status,
            sent_at=self.clock.advance(1),
            order_id=message.order_id,
            side=message.side,
            cum_qty=float(order.filled),
            avg_price=price if order.has_prices else None,
        )

    def report(self, order, status):
        if not order.book.account.has_oms:
            return
        report = self.execution(order, status)
        # No shield could allow for a fill that it has been told cannot come, so such a fill is reported at once.
        self.post(report, 0 if order.is_hidden else self._draw.randint(0, self.habits.lag), order)
        if self._draw.random() < self.habits.repeats:
            self.post(report, self.habits.lag + self._draw.randint(1, 3_000_000))

    def post(self, report, delay, order=None):
        """`order` is given with the first copy of a report on it, and not with a repeat."""
        heapq.heappush(self._reports, (self.clock.now + delay, next(self._numbers), report, order))
        if order:
            order.book.reports_on_their_way += 1

    def due_reports(self):
        while self._reports and self._reports[0][0] <= self.clock.now:
            *_, report, order = heapq.heappop(self._reports)
            if order:
                order.book.reports_on_their_way -= 1
            yield report, order
