"""A paper venue: fills at the touch, some late and some in part. It is seeded, and has no clock or socket."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple, TypeAlias

from stream_shield.model.exact import SCALE, exact, micros
from stream_shield.model.messages import Order, OrderStatus, Quote
from stream_shield.model.quotes import is_usable

BookKey: TypeAlias = tuple[str, str]
"""An account and a symbol."""


class Report(NamedTuple):
    order: Order
    status: OrderStatus
    cum_qty: float = 0.0
    avg_price: float | None = None


@dataclass
class _WorkingOrder:
    order: Order
    due: int
    filled: int = 0
    paid: int = 0

    def report(self, status: OrderStatus) -> Report:
        price = self.paid // self.filled / SCALE if self.filled else None
        return Report(self.order, status, self.filled / SCALE, price)


class Venue:
    """`late` and `partial` are the chances that a match waits up to `max_delay_sec`, and that it fills only some lots.

    It keeps the true positions, from its own fills alone. Nothing trades on a zero, crossed or missing price,
    or on a bid over `max_bid`, which is a feed's mistake and not the market.
    """

    def __init__(
        self,
        opening: Mapping[BookKey, float] | None = None,
        *,
        seed: int = 0,
        late: float = 0.25,
        partial: float = 0.25,
        max_delay_sec: float = 0.25,
        lot_size: float = 1.0,
        max_bid: float = inf,
    ) -> None:
        self._random = random.Random(seed)
        self._late, self._partial, self._max_delay, self._lot = late, partial, micros(max_delay_sec), exact(lot_size)
        self._max_bid = max_bid
        self._held = {book: exact(position) for book, position in (opening or {}).items()}
        self._peaks = {book: abs(position) for book, position in self._held.items()}
        self._touch: dict[str, Quote] = {}
        self._working: dict[str, _WorkingOrder] = {}
        self._first_order_no: dict[str, int] = {}

    @property
    def positions(self) -> dict[BookKey, float]:
        return {book: position / SCALE for book, position in self._held.copy().items()}

    @property
    def peaks(self) -> dict[BookKey, float]:
        """The largest position that each book has held, long or short."""
        return {book: peak / SCALE for book, peak in self._peaks.copy().items()}

    @property
    def working(self) -> int:
        return len(self._working)

    def forget_peaks(self) -> None:
        self._peaks = {book: abs(position) for book, position in self._held.copy().items()}

    def see(self, quote: Quote) -> None:
        if is_usable(quote.bid, quote.ask, False) and quote.bid <= self._max_bid:
            self._touch[quote.symbol] = quote

    def take(self, order: Order, now: int) -> list[Report]:
        """Acknowledge a new order, or carry out a cancel. Fills come from `match`."""
        if order.action == "NEW":
            self._first_order_no.setdefault(order.account, order.order_no)
            self._working[order.order_id] = _WorkingOrder(order, now + self._delay())
            return [Report(order, "NEW")]
        if working := self._working.pop(order.order_id, None):
            return [working.report("CANCELED")]
        # An order from before this venue opened is not working here, and only a report releases it in the shield.
        has_ended_here = order.order_no >= self._first_order_no.get(order.account, order.order_no + 1)
        return [] if has_ended_here else [Report(order, "CANCELED")]

    def match(self, now: int) -> list[Report]:
        """Try the orders that are due on the touch. An IOC order gets one try, and a DAY order rests."""
        reports = []
        for working in [working for working in self._working.values() if working.due <= now]:
            order = working.order
            if self._fill(working):
                if working.filled == exact(order.qty):
                    reports.append(self._working.pop(order.order_id).report("FILLED"))
                    continue
                reports.append(working.report("PARTIALLY_FILLED"))
                working.due = now + self._delay()
            if order.time_in_force == "IOC":
                reports.append(self._working.pop(order.order_id).report("CANCELED"))
        return reports

    def close(self) -> list[Report]:
        """End the day for every order that is still working."""
        working, self._working = self._working, {}
        return [each.report("EXPIRED") for each in working.values()]

    def _delay(self) -> int:
        return self._random.randint(0, self._max_delay) if self._random.random() < self._late else 0

    def _fill(self, working: _WorkingOrder) -> bool:
        order, quote = working.order, self._touch.get(working.order.symbol)
        if quote is None:
            return False
        side, price = (1, exact(quote.ask)) if order.side == "BUY" else (-1, exact(quote.bid))
        if side * price > side * exact(order.limit_price):
            return False
        qty = exact(order.qty) - working.filled
        if (lots := qty // self._lot) > 1 and self._random.random() < self._partial:
            qty = self._random.randrange(1, lots) * self._lot
        working.filled += qty
        working.paid += qty * price
        book = order.account, order.symbol
        self._held[book] = self._held.get(book, 0) + side * qty
        self._peaks[book] = max(self._peaks.get(book, 0), abs(self._held[book]))
        return True
