"""The exposure that each soft objective prefers, for Gaussian returns.

Returns are in percent a day, exposure is a multiple of equity (short is negative), and risk aversion goes with percent.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

from stream_shield.errors import InputError


def require_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be a finite number above 0, not {value}")


def require_not_negative(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value < math.inf:
            raise InputError(f"{name} must be a finite number, 0 or more, not {value}")


def tail_share(confidence: float) -> float:
    if not 0.5 <= confidence < 1:
        raise InputError(f"confidence must be a decimal from 0.5 to below 1, such as 0.95, not {confidence}")
    # In floating point 1 - 0.95 is just over 0.05, and 5% of 200 days would then be more than 10.
    return round(1 - confidence, 12)


def gaussian_shortfall(mean: float, deviation: float, confidence: float = 0.95) -> float:
    tail, normal = tail_share(confidence), NormalDist()
    return normal.pdf(normal.inv_cdf(confidence)) / tail * deviation - mean


@dataclass(frozen=True, kw_only=True)
class Market:
    """Daily returns in percent: `mean_pct=0.146` is 0.146% a day."""

    mean_pct: float
    deviation_pct: float

    def __post_init__(self) -> None:
        require_positive(deviation_pct=self.deviation_pct)
        if not math.isfinite(self.mean_pct):
            raise InputError(f"mean_pct must be a finite number, not {self.mean_pct}")

    @property
    def side(self) -> int:
        """The side that earns the mean: 1 for long, -1 for short."""
        return -1 if self.mean_pct < 0 else 1

    def shortfall_pct(self, side: int, confidence: float = 0.95) -> float:
        """The mean loss on the worst days, per unit of exposure: kσ − μ when long, kσ + μ when short."""
        return gaussian_shortfall(side * self.mean_pct, self.deviation_pct, confidence)


def mean_variance_exposure(market: Market, risk_aversion: float) -> float:
    """Maximises wμ − λw²σ²."""
    require_positive(risk_aversion=risk_aversion)
    return market.mean_pct / (2 * risk_aversion * market.deviation_pct**2)


def implied_risk_aversion(market: Market, exposure: float) -> float:
    """The λ that would choose this exposure with no budget. It is negative for an exposure against the mean."""
    return market.mean_pct / (2 * exposure * market.deviation_pct**2) if exposure else math.inf


def exponential_exposure(market: Market, risk_aversion: float) -> float:
    """Maximises the mean of −exp(−γwr), which for Gaussian returns is mean–variance with λ = γ / 2."""
    return 2 * mean_variance_exposure(market, risk_aversion)


def cvar_exposure(market: Market, risk_aversion: float, max_exposure: float, confidence: float = 0.95) -> float:
    """Maximises wμ − λ·CVaR(w). Both terms grow in step with w, so the answer is nothing or `max_exposure`."""
    require_positive(risk_aversion=risk_aversion, max_exposure=max_exposure)
    pays = abs(market.mean_pct) > risk_aversion * market.shortfall_pct(market.side, confidence)
    return market.side * max_exposure if pays else 0.0
