"""The four costs that a budget can hold: CVaR, volatility, leverage and drawdown.

Each is known in two ways. `per_unit` is the cost of a unit of exposure in a Gaussian market; all four grow in step
with exposure. `charge` needs no model: it gives each realised step a cost, and the mean of those is the risk.
"""

import math
from bisect import bisect_left, insort
from collections import deque
from typing import Protocol

import numpy as np

from stream_shield.training.objectives.gaussian import Market, require_positive, tail_share


class Risk(Protocol):
    def per_unit(self, market: Market, side: int) -> float: ...

    def charge(self, gain: float, exposure: float) -> float: ...

    def start_episode(self) -> None:
        """Does nothing by default, since most risks keep their history from one episode to the next."""
        return


def name_of(risk: Risk) -> str:
    """What its cost is called by default, such as "cvar"."""
    return type(risk).__name__.lower()


class Moments:
    """The running mean and variance of about the last `window` values."""

    def __init__(self, window: int) -> None:
        require_positive(window=window)
        self.window, self.count, self.mean, self.variance = window, 0, 0.0, 0.0

    def add(self, value: float) -> None:
        self.count += 1
        weight, gap = 1 / min(self.count, self.window), value - self.mean
        self.mean += weight * gap
        self.variance = (1 - weight) * (self.variance + weight * gap * gap)


class CVaR(Risk):
    """The mean loss on the worst `1 - confidence` of steps, also called expected shortfall."""

    def __init__(self, confidence: float = 0.95, window: int = 1000) -> None:
        require_positive(window=window)
        self.confidence, self.window, self._tail = confidence, window, tail_share(confidence)
        self._losses: deque[float] = deque()
        self._ranked: list[float] = []

    def per_unit(self, market: Market, side: int) -> float:
        return market.shortfall_pct(side, self.confidence)

    def charge(self, gain: float, exposure: float) -> float:
        """Rockafellar and Uryasev's form, about the value at risk of the last `window` steps."""
        if len(self._losses) >= self.window:
            del self._ranked[bisect_left(self._ranked, self._losses.popleft())]
        self._losses.append(-gain)
        insort(self._ranked, -gain)
        at_risk = self._ranked[-math.ceil(len(self._ranked) * self._tail)]
        return at_risk + max(0.0, -gain - at_risk) / self._tail


class Volatility(Risk):
    """The standard deviation of a step's gain."""

    def __init__(self, window: int = 1000) -> None:
        self._gains = Moments(window)

    def per_unit(self, market: Market, side: int) -> float:
        return market.deviation_pct

    def charge(self, gain: float, exposure: float) -> float:
        """The tangent to the square root at the running variance, so both its mean and its slope are right."""
        self._gains.add(gain)
        deviation = math.sqrt(self._gains.variance)
        return (deviation + (gain - self._gains.mean) ** 2 / deviation) / 2 if deviation else 0.0


class Leverage(Risk):
    """The size of the exposure, as a multiple of equity."""

    def per_unit(self, market: Market, side: int) -> float:
        return 1.0

    def charge(self, gain: float, exposure: float) -> float:
        return abs(exposure)


class Drawdown(Risk):
    """The mean of the deepest fall from a peak within each run of `horizon` steps, with gains summed."""

    PATHS = 10_000

    def __init__(self, horizon: int = 250) -> None:
        require_positive(horizon=horizon)
        self.horizon, self._steps, self._fall, self._deepest = horizon, 0, 0.0, 0.0

    def per_unit(self, market: Market, side: int) -> float:
        """By seeded simulation, to about 0.5%: the closed forms are for continuous time."""
        random = np.random.default_rng(0)
        fall = deepest = np.zeros(self.PATHS)
        for _ in range(self.horizon):
            fall = np.maximum(0, fall - random.normal(side * market.mean_pct, market.deviation_pct, self.PATHS))
            deepest = np.maximum(deepest, fall)
        return float(deepest.mean())

    def charge(self, gain: float, exposure: float) -> float:
        """A step is charged the amount by which it deepens the worst fall so far."""
        if self._steps >= self.horizon:
            self.start_episode()
        self._steps += 1
        self._fall = max(0.0, self._fall - gain)
        deepened = max(0.0, self._fall - self._deepest)
        self._deepest += deepened
        return deepened * self.horizon

    def start_episode(self) -> None:
        self._steps, self._fall, self._deepest = 0, 0.0, 0.0
