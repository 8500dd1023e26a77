"""No order is larger than `max_order_size`, and a replacement does not repeat what its old order has just filled."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import double

REPLACED_ORDER_FILLED: Final = Code(
    "REPLACED_ORDER_FILLED", "the order to replace had filled in the meantime", is_blameless=True
)
MAX_ORDER_SIZE: Final = Code("MAX_ORDER_SIZE", "the order was too large")


class OrderSize(Control):
    def check(self, t: Ticket) -> None:
        old = t.replaced
        if old is not None and old.side == t.side and not t.is_slice:
            meanwhile = 0 if old.cancel_sent_at is None else old.filled - old.filled_before_cancel
            t.clip(REPLACED_ORDER_FILLED, t.size - meanwhile if old.unfilled else 0, None, double(old.filled))
        limit = t.book.limits.max_order_size
        if t.size > limit:
            t.clip(MAX_ORDER_SIZE, limit, double(limit), double(t.size))

    def recheck(self, t: Ticket) -> None:
        self.check(t)

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        return [Usage("max_order_size", abs(figures.qty), limits.max_order_size)] if figures.qty else []


ORDER_SIZE: Final = OrderSize("Order size", REPLACED_ORDER_FILLED, MAX_ORDER_SIZE)
