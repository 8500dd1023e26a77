"""A market from a user's file of quotes, with limits sized to it."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from statistics import median

from stream_shield.demo.market import Market
from stream_shield.demo.terms import Terms
from stream_shield.errors import InputError
from stream_shield.files.quotes import QuoteFile
from stream_shield.model.exact import SCALE, SECOND, exact
from stream_shield.model.messages import Quote
from stream_shield.model.quotes import is_usable

MAX_ROWS = 1_000_000
MAX_SAMPLE = 8192
LEAST_QUOTES_A_SEC = 20
SPAN = 1.1
"""The sample lasts this many episodes, so that it does not start again while positions are being cleared."""
LOT_VALUE = 1000
"""A lot is the largest power of ten that is worth no more than this."""


def recorded_market(file: QuoteFile, seconds: float, speed: float | None, max_gap_sec: float) -> Market:
    """With no `speed`, an even sample of the whole file fills the episode. Faulty quotes keep their share of it."""
    symbol = next(iter(file)).symbol

    def own(quotes: Iterable[Quote]) -> Iterator[Quote]:
        return (quote for quote in quotes if quote.symbol == symbol)

    rows = iter(file)
    sample, stride, total = _sample(own(islice(rows, MAX_ROWS)))
    terms = _terms(symbol, sample, file)
    if speed is not None:
        pace = "flat out" if speed == math.inf else f"at {speed:g}× the recorded pace"
        return Market(terms, lambda: _looped(lambda: own(file)), f"{file.path.name} {pace}", speed, max_gap_sec)

    def quotes() -> Iterator[Quote]:
        ticks = max(len(sample), math.ceil(LEAST_QUOTES_A_SEC * seconds))
        for tick in count():
            quote = sample[tick % ticks * len(sample) // ticks]
            yield Quote(symbol, quote.seq, quote.bid, quote.ask, round(tick * SPAN * seconds * SECOND / ticks))

    share = "all" if stride == 1 else f"one in {stride} of"
    first = "" if next(rows, None) is None else " first"
    return Market(terms, quotes, f"{share} the{first} {total:,} quotes in {file.path.name}")


def _sample(quotes: Iterable[Quote]) -> tuple[list[Quote], int, int]:
    """Every nth quote, that n, and how many there were."""
    sample: list[Quote] = []
    stride, total = 1, 0
    for total, quote in enumerate(quotes, 1):
        if (total - 1) % stride == 0:
            sample.append(quote)
            if len(sample) > MAX_SAMPLE:
                sample, stride = sample[::2], 2 * stride
    return sample, stride, total


def _terms(symbol: str, sample: list[Quote], file: QuoteFile) -> Terms:
    """A tenth of the quotes at most are too wide, and the price band spans the moves that are squeezed into the run."""
    usable = [(exact(q.bid), exact(q.ask)) for q in sample if is_usable(q.bid, q.ask, False) and exact(q.bid)]
    if 2 * len(usable) < len(sample):
        raise InputError(
            f"most quotes in {file.path} are crossed, zero or missing: say which columns are bid and ask, "
            "as in --columns time=1,bid=3,ask=2"
        )
    tick = math.gcd(*(price for quote in usable for price in quote))
    spreads = sorted(ask - bid for bid, ask in usable)
    max_spread = max(2 * tick, spreads[len(spreads) * 9 // 10])
    tight = [price / SCALE for bid, ask in usable if ask - bid <= max_spread for price in (bid, ask)]
    lot = 10.0 ** min(9, max(-9, math.floor(math.log10(LOT_VALUE / median(tight)))))
    band = max(500, math.ceil(20_000 * (max(tight) / min(tight) - 1)))
    return Terms(symbol, tick / SCALE, lot, max_spread / SCALE, max(tight), band)


def _looped(quotes: Callable[[], Iterator[Quote]]) -> Iterator[Quote]:
    """Each pass starts a second after the last one ended."""
    end = 0
    while True:
        shift = None
        for quote in quotes():
            shift = end + SECOND - quote.sent_at if shift is None else shift
            end = max(end, quote.sent_at + shift)
            yield Quote(quote.symbol, quote.seq, quote.bid, quote.ask, quote.sent_at + shift)
