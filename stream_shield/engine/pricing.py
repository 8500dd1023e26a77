"""The guards that price an order and cap its value."""

from stream_shield.engine.codes import Reason
from stream_shield.engine.ticket import Ticket
from stream_shield.model.exact import MONEY, double


def price(t: Ticket) -> None:
    """Prices are negated for a sell, so that higher is always worse and rounding down is always passive."""
    limits, side, episode = t.book.limits, t.side, t.book.episode
    touch = t.ask if side > 0 else -t.bid
    bound: int | None = None
    if limits.price_band is not None:
        arrival = None if episode is None else episode.arrival_mid
        mid = (t.bid + t.ask) // 2 if arrival is None else arrival
        bound = limits.price_band.above(mid if side > 0 else -mid)
        if touch > bound:
            t.clip(Reason.PRICE_BAND, 0, double(side * bound), double(side * touch))
            return
    if limits.price_collar is not None:
        collar = limits.price_collar.above(touch)
        if bound is None or collar < bound:
            bound = collar
    tick, asked = limits.tick_size, t.limit_price
    if bound is None:
        bound = touch if asked is None else side * asked
    if side < 0 and bound > -tick and not limits.allow_nonpositive_prices:
        bound = -tick
    worst = bound if asked is None else min(bound, side * asked)
    t.price = worst - worst % tick if side > 0 else worst % tick - worst
    if t.price <= 0 and not limits.allow_nonpositive_prices:
        # Many venues read a price of zero as a market order.
        t.clip(Reason.PRICE_COLLAR, 0, double(tick), double(side * worst))
    elif asked is not None and side * asked - side * asked % tick > bound:
        t.record(Reason.PRICE_COLLAR, double(t.price), double(asked), side * t.size)


def order_value(t: Ticket) -> None:
    limits = t.book.limits
    if limits.max_order_value is not None:
        unit = max(abs(t.bid + t.ask) // 2, abs(t.price)) * limits.multiplier
        limit = limits.max_order_value
        if t.size * unit > limit:
            t.clip(Reason.MAX_ORDER_VALUE, limit // unit, limit / MONEY, t.size * unit / MONEY)
