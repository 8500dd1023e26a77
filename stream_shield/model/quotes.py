"""What makes a quote fit to trade on."""

from stream_shield.model.exact import LARGEST, OFF, exact
from stream_shield.model.messages import Quote


def is_usable(bid: float, ask: float, allow_nonpositive_prices: bool) -> bool:
    """A locked book trades. A NaN fails every comparison, and so is unusable."""
    return -LARGEST <= bid <= ask <= LARGEST and (bid > 0 or allow_nonpositive_prices)


def width(quote: Quote, allow_nonpositive_prices: bool) -> int:
    """The spread. An unusable quote is widest of all."""
    return exact(quote.ask) - exact(quote.bid) if is_usable(quote.bid, quote.ask, allow_nonpositive_prices) else OFF


def is_fresh(quote: Quote, now: int, max_age: int) -> bool:
    return -max_age <= now - quote.sent_at <= max_age
