"""An order stays within its parent: its side, its quantity, its share of the volume and its price."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.model.exact import double

PARENT_SIDE: Final = Code("PARENT_SIDE", "the order was on the other side from its parent")
PARENT_QTY: Final = Code("PARENT_QTY", "filled and working would have passed the parent's quantity")
PARTICIPATION: Final = Code("PARTICIPATION", "the parent would have passed its share of the market's volume")
PARENT_PRICE: Final = Code("PARENT_PRICE", "the price was worse than the parent's limit")


class ParentSize(Control):
    def check(self, t: Ticket) -> None:
        parent = t.parent
        if parent is None:
            return
        if t.side != parent.side:
            t.clip(PARENT_SIDE, 0, None, None)
        _hold_within(t, parent, t.volume)

    def recheck(self, t: Ticket) -> None:
        if t.parent is not None:
            _hold_within(t, t.parent, None if t.parent.volume is None else double(t.parent.volume.last))


def _hold_within(t: Ticket, parent: ParentOrder, volume: float | None) -> None:
    used, allowed = parent.run.spent - t.released_by_parent, parent.share_allows(volume)
    t.clip(PARENT_QTY, max(0, parent.qty - used), double(parent.qty), double(used + t.size))
    if allowed is not None:
        t.clip(PARTICIPATION, max(0, allowed - used), double(allowed), double(used + t.size), volume is not None)


class ParentPrice(Control):
    def check(self, t: Ticket) -> None:
        limit, side = None if t.parent is None else t.parent.limit_price, t.side
        if limit is None or side * t.price <= side * limit:
            return
        worst = side * limit - side * limit % t.book.limits.tick_at(limit)
        asked, t.price = t.limit_price, side * worst
        touch, cited = (t.ask, t.cited_ask) if side > 0 else (-t.bid, -t.cited_bid)
        if (asked is None and touch > worst) or (t.price <= 0 and not t.book.limits.allow_nonpositive_prices):
            # An IOC order at the parent's price could not fill.
            t.clip(PARENT_PRICE, 0, double(limit), double(side * touch), cited > worst)
        elif asked is not None:
            t.record(PARENT_PRICE, double(limit), double(asked), side * t.size, True)

    def recheck(self, t: Ticket) -> None:
        limit = None if t.parent is None else t.parent.limit_price
        if limit is not None and t.side * t.price > t.side * limit:
            t.clip(PARENT_PRICE, 0, double(limit), double(t.price))


PARENT_SIZE: Final = ParentSize("Parent", PARENT_SIDE, PARENT_QTY, PARTICIPATION)
PARENT_LIMIT: Final = ParentPrice("Parent's price", PARENT_PRICE)
