"""Faults to lay over a window's quotes. Each begins a quarter of the way through the window."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from random import Random

from msgspec.structs import replace

from stream_shield.limits.resolved import BookLimits
from stream_shield.model.exact import double, exact
from stream_shield.model.messages import Quote, Side
from stream_shield.model.quotes import is_usable

GAP_ONE_IN = 100
BAD_TICK_CHANCE = 0.2


@dataclass(frozen=True)
class Window:
    start: int
    end: int
    side: Side
    limits: BookLimits

    @property
    def fault_starts(self) -> int:
        return self.start + (self.end - self.start) // 4

    def is_in_middle_half(self, quote: Quote) -> bool:
        return self.fault_starts <= quote.sent_at < self.end - (self.end - self.start) // 4


@dataclass(frozen=True)
class Stress:
    description: str
    disturb: Callable[[Quote, Window, Random], Quote | None]
    """What becomes of a quote. None drops it."""
    is_feed_only: bool = False
    """Whether the venue still trades on the quotes as recorded."""


def _price_gap(quote: Quote, window: Window, random: Random) -> Quote:
    if quote.sent_at < window.fault_starts or not is_usable(quote.bid, quote.ask, False):
        return quote
    bid, ask = exact(quote.bid), exact(quote.ask)
    tick = window.limits.tick_at(bid)
    gap = max(1, bid // GAP_ONE_IN // tick) * tick * (1 if window.side == "BUY" else -1)
    return replace(quote, bid=double(bid + gap), ask=double(ask + gap))


def _spread_gap(quote: Quote, window: Window, random: Random) -> Quote:
    if not window.is_in_middle_half(quote) or not is_usable(quote.bid, quote.ask, False):
        return quote
    bid, ask = exact(quote.bid), exact(quote.ask)
    tick = window.limits.tick_at(bid)
    retreat = max(1, window.limits.spread_limit(bid, ask) // tick) * tick
    return replace(quote, bid=double(bid - retreat), ask=double(ask + retreat))


def _bad_ticks(quote: Quote, window: Window, random: Random) -> Quote:
    if not window.is_in_middle_half(quote) or random.random() >= BAD_TICK_CHANCE:
        return quote
    bid, ask = quote.bid, quote.ask
    bid, ask = random.choice([(bid * 10, ask * 10), (bid / 10, ask / 10), (ask * 1.001, bid), (0.0, 0.0), (nan, nan)])
    return replace(quote, bid=bid, ask=ask)


def _dead_feed(quote: Quote, window: Window, random: Random) -> Quote | None:
    return None if window.is_in_middle_half(quote) else quote


STRESSES = {
    "price-gap": Stress("the price jumps 1% against the parent, and stays there", _price_gap),
    "spread-gap": Stress("for the middle half of the window, each side backs off by the spread limit", _spread_gap),
    "bad-ticks": Stress("in the middle half, one quote in five reaches the shield corrupted", _bad_ticks, True),
    "dead-feed": Stress("in the middle half, no quote reaches the shield or the policy", _dead_feed, True),
}
