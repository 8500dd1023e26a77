"""Where the demo's quotes come from, and the made-up ones: a random walk with spread gaps and unusable quotes."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from math import inf, nan

from stream_shield.demo.symbol_spec import SymbolSpec
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Quote

TICKS_AN_EPISODE = 800
SPREAD_GAPS = range(361, 384), range(501, 519)
CROSSED, ZERO, MISSING = range(171, 189), range(250, 260), range(565, 575)
"""Which of an episode's ticks are faulty. Each fault outlasts a policy's step, so that a policy meets it."""


@dataclass(frozen=True)
class QuoteSource:
    spec: SymbolSpec
    quotes: Callable[[], Iterator[Quote]]
    """An endless stream. Each quote's `sent_at` tells `clients.pacing.paced` when to publish it."""
    description: str
    speed: float = 1.0
    max_gap_sec: float = inf


def toy_quotes(seconds: float, seed: int = 0) -> QuoteSource:
    def quotes() -> Iterator[Quote]:
        luck, cents = random.Random(seed), 10_000
        for seq in count(1):
            # It is drawn back to 100, so that a market that runs for weeks stays inside the limits.
            cents += luck.choice((-1, 0, 0, 1)) + (10_000 - cents) // 200 * (abs(10_000 - cents) >= 200)
            tick, bid, ask = seq % TICKS_AN_EPISODE, float(cents), float(cents + luck.choice((1, 1, 2)))
            if any(tick in gap for gap in SPREAD_GAPS):
                bid, ask = bid - 20, ask + 20
            elif tick in CROSSED:
                bid, ask = ask + 5, bid
            elif tick in ZERO:
                bid = 0
            elif tick in MISSING:
                ask = nan
            yield Quote("ACME", seq, bid / 100, ask / 100, round(seq * seconds * SECOND / TICKS_AN_EPISODE))

    spec = SymbolSpec("ACME", tick_size=0.01, lot_size=1, max_spread=0.05, lowest_price=97, highest_price=103)
    return QuoteSource(spec, quotes, "made up, with spread gaps and unusable quotes")
