"""Prices the order: on the tick, within `price_collar_bps` of the touch, and inside `price_band_bps`."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.records import Anchor
from stream_shield.limits.resolved import Share
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double
from stream_shield.model.messages import Alert

NO_PRICE_ANCHOR: Final = Code(
    "NO_PRICE_ANCHOR", "the book had had no narrow quote to measure the band from", is_blameless=True
)
PRICE_BAND: Final = Code("PRICE_BAND", "the market had moved too far from the episode's anchor", is_blameless=True)
PRICE_COLLAR: Final = Code("PRICE_COLLAR", "the limit price was too aggressive")


class Price(Control):
    """Prices are negated for a sell, so that on both sides higher is worse and rounding down is passive."""

    def check(self, t: Ticket) -> None:
        limits, side = t.book.limits, t.side
        touch = t.ask if side > 0 else -t.bid
        edge = None if limits.price_band is None else _check_band(t, limits.price_band, touch)
        if not t.size:
            return
        asked = t.limit_price
        bound = _bound(t, touch, edge)
        worst = bound if asked is None else min(bound, side * asked)
        tick = limits.tick_at(worst) if limits.higher_ticks else limits.tick_size
        t.price = worst - worst % tick if side > 0 else worst % tick - worst
        if t.price <= 0 and not limits.allow_nonpositive_prices:
            # Many venues read a price of zero as a market order.
            t.clip(PRICE_COLLAR, 0, double(tick), double(side * worst))
        elif asked is not None and (wanted := side * asked - side * asked % limits.tick_at(asked)) > bound:
            # The policy is judged by the collar of the quote that it saw. It was not told where the band ends.
            cited = t.cited_ask if side > 0 else -t.cited_bid
            is_blamed = wanted > _bound(t, cited, edge if limits.price_collar is None else None)
            t.record(PRICE_COLLAR, double(t.price), double(asked), side * t.size, is_blamed)

    def recheck(self, t: Ticket) -> None:
        """An exit may have been let through past the band."""
        band, episode = t.book.limits.price_band, t.episode
        anchor = None if episode is None else episode.anchor
        if band is not None and anchor is not None and t.side * t.price > _edge(band, anchor, t.side):
            t.clip(PRICE_BAND, t.room_to_target, None, None)


def _edge(band: Share, anchor: Anchor, side: int) -> int:
    return band.above(anchor.ask if side > 0 else -anchor.bid)


def _bound(t: Ticket, touch: int, edge: int | None) -> int:
    """The worst price that the order may have."""
    limits = t.book.limits
    if limits.price_collar is not None:
        bound = limits.price_collar.above(touch)
        if edge is not None and edge < bound:
            bound = edge
    elif edge is not None:
        bound = edge
    elif limits.price_band is None and t.limit_price is not None:
        bound = t.side * t.limit_price
    else:
        bound = touch
    if t.side < 0 and bound > -limits.tick_size and not limits.allow_nonpositive_prices:
        return -limits.tick_size
    return bound


def _check_band(t: Ticket, band: Share, touch: int) -> int | None:
    """Returns the band's edge on the order's side, or None where the order is not held to one."""
    book = t.book
    anchor = None if t.episode is None else t.episode.anchor
    if anchor is None:
        t.clip(NO_PRICE_ANCHOR, 0 if t.is_slice else t.room_to_flat, None, None)
        return None
    edge = _edge(band, anchor, t.side)
    if touch > edge:
        # A policy may take its loss on a narrow quote. The shield takes none of that size by itself.
        may_exit = not t.is_one_sided and max(t.ask - t.bid, t.cited_ask - t.cited_bid) <= t.max_spread
        allowed = min(t.own_size, t.room_to_target) if may_exit else 0
        _clip_to_band(t, allowed, t.side * edge, t.side * touch)
        return None
    # The other side's touch is past its edge only if the market has moved this order's way since the anchor.
    has_moved = t.bid < anchor.bid if t.side > 0 else t.ask > anchor.ask
    if has_moved and t.parent is None and t.side * book.position.qty > 0 and book.is_band_against(t.bid, t.ask):
        _clip_to_band(t, 0, -t.side * _edge(band, anchor, -t.side), t.bid if t.side > 0 else t.ask)
    return edge


def _clip_to_band(t: Ticket, allowed: int, edge: int, touch: int) -> None:
    limit, seen = double(edge), double(touch)
    if t.clip(PRICE_BAND, allowed, limit, seen):
        message = (
            f"The touch {seen} is past the price band at {limit}. The episode adds no risk, and the shield's own "
            "slices wait; the policy may still close what the episode built. If the move is real, widen price_band_bps."
        )
        t.alert(Alert(AlertKind.PRICE_BAND, message, t.now, t.book.account.name, t.book.symbol, limit=limit, seen=seen))


PRICE: Final = Price("Price", NO_PRICE_ANCHOR, PRICE_BAND, PRICE_COLLAR)
