"""No order crosses a resting order of its own account, even one that is being cancelled, or rests in a slice's way."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.exact import double

SELF_TRADE: Final = Code("SELF_TRADE", "it could have traded with a resting order of the same account")


class SelfTrade(Control):
    def check(self, t: Ticket) -> None:
        side, working = t.side, t.book.working
        prices = working.resting[-side]
        if prices and side * t.price >= side * (best := min(prices) if side > 0 else max(prices)):
            # A policy knows its own orders, and not another's. It did not choose a slice's price.
            is_own = not t.is_slice and any(
                order.side != side and order.limit_price == best and order.sent.policy_id == t.policy_id
                for order in working.by_id.values()
            )
            t.clip(SELF_TRADE, 0, double(best), double(t.price), is_own)
        elif t.limit_price is not None and t.book.account.reserved_rate and t.book.is_urgently_clearing(-side):
            # Clearance would cancel it and wait. A policy that kept putting it back would keep every slice out.
            t.clip(SELF_TRADE, 0, None, double(t.price), False)


NO_SELF_TRADE: Final = SelfTrade("Self-trade", SELF_TRADE)
