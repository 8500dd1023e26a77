"""No order is worth more than `max_order_value`, at the greater of the mid and its own price."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import MONEY

MAX_ORDER_VALUE: Final = Code("MAX_ORDER_VALUE", "the order was worth too much")


class OrderValue(Control):
    def check(self, t: Ticket) -> None:
        limits = t.book.limits
        limit = limits.max_order_value
        multiplier = t.book.conversion.multiplier
        # With no rate of exchange, an earlier control has left only an exit.
        if limit is not None and multiplier is not None:
            unit = max(abs(t.bid + t.ask) // 2, abs(t.price)) * multiplier
            if t.size * unit > limit:
                # One lot towards the target always fits, or a rise in price would trap it.
                allowed = max(limit // unit, min(limits.lot_size, t.room_to_target))
                moved = t.ask - t.cited_ask if t.side > 0 else t.bid - t.cited_bid
                price = t.price - moved if t.limit_price is None else t.limit_price
                cited = max(abs(t.cited_bid + t.cited_ask) // 2, abs(price)) * multiplier
                t.clip(MAX_ORDER_VALUE, allowed, limit / MONEY, t.size * unit / MONEY, t.size * cited > limit)

    def recheck(self, t: Ticket) -> None:
        self.check(t)

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        """At the mid, since an order that is only asked for has no price yet."""
        bid, ask, limit = figures.bid, figures.ask, limits.max_order_value
        if not figures.qty or bid is None or ask is None or limit is None or limits.rate_symbol is not None:
            return []
        return [Usage("max_order_value", abs(figures.qty) * (abs(bid + ask) // 2) * limits.multiplier, limit)]


ORDER_VALUE: Final = OrderValue("Order value", MAX_ORDER_VALUE)
