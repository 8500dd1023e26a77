"""Prices the order: on the tick, within `price_collar_bps` of the touch, and inside `price_band_bps`."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double
from stream_shield.model.messages import Alert

PRICE_BAND: Final = Code("PRICE_BAND", "the market had moved too far since the episode began", is_blameless=True)
PRICE_COLLAR: Final = Code("PRICE_COLLAR", "the limit price was too aggressive")


class Price(Control):
    def check(self, t: Ticket) -> None:
        """Prices are negated for a sell, so that on both sides higher is worse and rounding down is passive."""
        limits, side, episode = t.book.limits, t.side, t.book.episode
        touch = t.ask if side > 0 else -t.bid
        bound: int | None = None
        if limits.price_band is not None:
            arrival = None if episode is None else episode.arrival_mid
            mid = (t.bid + t.ask) // 2 if arrival is None else arrival
            bound = limits.price_band.above(mid if side > 0 else -mid)
            if touch > bound:
                _veto_past_band(t, double(side * bound), double(side * touch))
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
            t.clip(PRICE_COLLAR, 0, double(tick), double(side * worst))
        elif asked is not None and side * asked - side * asked % tick > bound:
            t.record(PRICE_COLLAR, double(t.price), double(asked), side * t.size)


def _veto_past_band(t: Ticket, edge: float, touch: float) -> None:
    t.clip(PRICE_BAND, 0, edge, touch)
    message = (
        f"The touch {touch} is past the price band at {edge}, so nothing trades on this side, "
        "clearance included. If the move is real, widen price_band_bps."
    )
    t.alert(Alert(AlertKind.PRICE_BAND, message, t.now, t.book.account.name, t.book.symbol, limit=edge, seen=touch))


PRICE: Final = Price("Price", PRICE_BAND, PRICE_COLLAR)
