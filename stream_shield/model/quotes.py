"""What makes a quote fit to trade on."""

from math import inf

from stream_shield.model.exact import LARGEST, OFF, exact
from stream_shield.model.messages import Quote


def is_usable(bid: float, ask: float, allow_nonpositive_prices: bool) -> bool:
    """A locked book trades. A NaN fails every comparison, and so is unusable."""
    return -LARGEST <= bid <= ask <= LARGEST and (bid > 0 or allow_nonpositive_prices)


def price_range(bid: float, ask: float, allow_nonpositive_prices: bool) -> tuple[float, float] | None:
    """Where a quote says that the price lies. A missing side leaves that end open. None if it says nothing."""
    if is_usable(bid, ask, allow_nonpositive_prices):
        return bid, ask
    if is_usable(ask, ask, allow_nonpositive_prices) and _is_missing(bid, allow_nonpositive_prices):
        return -inf, ask
    if is_usable(bid, bid, allow_nonpositive_prices) and _is_missing(ask, allow_nonpositive_prices):
        return bid, inf
    return None


def _is_missing(price: float, allow_nonpositive_prices: bool) -> bool:
    """Feeds write an empty side as NaN, as an infinity or as 0."""
    return not abs(price) < inf or (price == 0 and not allow_nonpositive_prices)


def width(quote: Quote, allow_nonpositive_prices: bool) -> int:
    """The spread. An unusable quote is widest of all."""
    return exact(quote.ask) - exact(quote.bid) if is_usable(quote.bid, quote.ask, allow_nonpositive_prices) else OFF


def is_trading(quote: Quote) -> bool:
    return quote.status is None or quote.status == "TRADING"


def volume_of(quote: Quote) -> float | None:
    """None also for a number that is no volume."""
    return quote.volume if quote.volume is not None and 0 <= quote.volume <= LARGEST else None


def is_fresh(quote: Quote, now: int, max_age: int) -> bool:
    return -max_age <= now - quote.sent_at <= max_age
