"""Estimates of 95% expected shortfall: the mean loss on the worst 5% of days, in percent of the exposure."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stream_shield.training.objectives.gaussian import Market, gaussian_shortfall

RESAMPLES = 1000
BLOCK_DAYS = 20


@dataclass(frozen=True)
class Estimate:
    pct: float
    interval_pct: tuple[float, float] | None = None
    """The middle 95% of the bootstrap's estimates."""


def market_of(returns_pct: NDArray[np.float64]) -> Market:
    return Market(mean_pct=float(returns_pct.mean()), deviation_pct=float(returns_pct.std(ddof=1)))


def historical_shortfall(returns_pct: NDArray[np.float64], side: int) -> float:
    days = math.ceil(len(returns_pct) / 20)
    return -float(np.partition(side * returns_pct, days - 1)[:days].mean())


def estimate_shortfall(returns_pct: NDArray[np.float64], side: int) -> tuple[Estimate, Estimate]:
    """From history, and from the Gaussian formula.

    The bootstrap draws blocks of days, because bad days come together: single days would give too narrow an interval.
    """

    def both(sample: NDArray[np.float64]) -> tuple[float, float]:
        gaussian = gaussian_shortfall(side * float(sample.mean()), float(sample.std(ddof=1)))
        return historical_shortfall(sample, side), gaussian

    days, random = len(returns_pct), np.random.default_rng(0)
    blocks = np.lib.stride_tricks.sliding_window_view(np.resize(returns_pct, days + BLOCK_DAYS - 1), BLOCK_DAYS)
    starts = (random.integers(days, size=math.ceil(days / BLOCK_DAYS)) for _ in range(RESAMPLES))
    low, high = np.quantile([both(blocks[start].ravel()[:days]) for start in starts], [0.025, 0.975], axis=0).tolist()
    history, gaussian = both(returns_pct)
    return Estimate(history, (low[0], high[0])), Estimate(gaussian, (low[1], high[1]))
