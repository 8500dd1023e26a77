"""No order is larger than `max_order_size`."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import double

MAX_ORDER_SIZE: Final = Code("MAX_ORDER_SIZE", "the order was too large")


class OrderSize(Control):
    def check(self, t: Ticket) -> None:
        limit = t.book.limits.max_order_size
        if t.size > limit:
            t.clip(MAX_ORDER_SIZE, limit, double(limit), double(t.size))

    def recheck(self, t: Ticket) -> None:
        self.check(t)

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        return [Usage("max_order_size", abs(figures.qty), limits.max_order_size)] if figures.qty else []


ORDER_SIZE: Final = OrderSize("Order size", MAX_ORDER_SIZE)
