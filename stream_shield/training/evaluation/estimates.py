"""The mean of a figure over windows, with its interval, and the mean of its worst windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

BATCHES = 10
TAIL_ONE_IN = 20


@dataclass(frozen=True)
class Estimate:
    """A mean, and the ends of its 95% interval."""

    mean: float
    low: float
    high: float


def estimate_mean(values: Sequence[float]) -> Estimate:
    """`values` has one figure for each window, oldest first, and at least two.

    Neighbouring windows share a trend or a spell of wide spreads, so counting each as independent would give too narrow
    an interval. The method of batch means counts runs of consecutive windows instead, with Student's t.
    """
    from scipy.special import stdtrit  # Slow to import, and training does not need it.

    sample = np.asarray(values, dtype=float)
    mean, batches = float(sample.mean()), np.array_split(sample, min(BATCHES, len(sample)))
    squares = sum(len(batch) * (float(batch.mean()) - mean) ** 2 for batch in batches)
    freedom = len(batches) - 1
    margin = float(stdtrit(freedom, 0.975)) * math.sqrt(squares / freedom / len(sample))
    return Estimate(mean, mean - margin, mean + margin)


def tail_size(windows: int) -> int:
    return math.ceil(windows / TAIL_ONE_IN)


def cvar(costs: Sequence[float]) -> float:
    """The mean of the highest 5% of the costs, rounded up to whole windows."""
    return float(np.sort(costs)[-tail_size(len(costs)) :].mean())
