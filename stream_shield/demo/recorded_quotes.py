"""The demo's quotes from a user's file, with limits sized to it."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from statistics import median

from stream_shield.demo.quote_source import QuoteSource
from stream_shield.demo.symbol_spec import SymbolSpec
from stream_shield.errors import InputError
from stream_shield.files.quotes import QuoteFile
from stream_shield.model.exact import SCALE, SECOND, exact
from stream_shield.model.messages import Quote
from stream_shield.model.quotes import is_usable

MAX_ROWS = 1_000_000
MAX_SAMPLE = 8192
LEAST_QUOTES_A_SEC = 20
EPISODES_SPANNED = 1.1
"""The sample lasts this many episodes, so that it does not start again while positions are being cleared."""
LOT_VALUE = 1000
"""A lot is the largest power of ten that is worth no more than this."""


def recorded_quotes(file: QuoteFile, seconds: float, speed: float | None, max_gap_sec: float) -> QuoteSource:
    """With no `speed`, an even sample of the whole file fills the episode. Faulty quotes keep their share of it."""
    symbol = next(iter(file)).symbol

    def own(quotes: Iterable[Quote]) -> Iterator[Quote]:
        return (quote for quote in quotes if quote.symbol == symbol)

    rows = iter(file)
    sample, stride, total = _sample(own(islice(rows, MAX_ROWS)))
    spec = _spec_from(symbol, sample, file)
    if speed is not None:
        pace = "flat out" if speed == math.inf else f"at {speed:g}× the recorded pace"
        return QuoteSource(spec, lambda: _looped(lambda: own(file)), f"{file.path.name} {pace}", speed, max_gap_sec)

    def quotes() -> Iterator[Quote]:
        ticks = max(len(sample), math.ceil(LEAST_QUOTES_A_SEC * seconds))
        for tick in count():
            quote = sample[tick % ticks * len(sample) // ticks]
            yield Quote(
                symbol, quote.seq, quote.bid, quote.ask, round(tick * EPISODES_SPANNED * seconds * SECOND / ticks)
            )

    share = "all" if stride == 1 else f"one in {stride} of"
    first = "" if next(rows, None) is None else " first"
    return QuoteSource(spec, quotes, f"{share} the{first} {total:,} quotes in {file.path.name}")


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


def _spec_from(symbol: str, sample: list[Quote], file: QuoteFile) -> SymbolSpec:
    """`max_spread` is set so that at most a tenth of the quotes are too wide.

    Hours of prices are played in seconds, so the price band and the jump limit are twice the sample's whole range.
    """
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
    lot = round(10.0 ** min(9, max(-9, math.floor(math.log10(LOT_VALUE / median(tight))))), 9)
    band = max(500, math.ceil(20_000 * (max(tight) / min(tight) - 1)))
    return SymbolSpec(symbol, tick / SCALE, lot, max_spread / SCALE, min(tight), max(tight), band)


def _looped(quotes: Callable[[], Iterator[Quote]]) -> Iterator[Quote]:
    """Each pass starts a second after the last one ended."""
    end = 0
    while True:
        shift = None
        for quote in quotes():
            shift = end + SECOND - quote.sent_at if shift is None else shift
            end = max(end, quote.sent_at + shift)
            yield Quote(quote.symbol, quote.seq, quote.bid, quote.ask, quote.sent_at + shift)
