"""The best mean–variance exposure within a risk budget, by primal-dual steps. Units are those of `objectives`."""

from dataclasses import dataclass

from stream_shield.training.objectives.gaussian import Market, implied_risk_aversion, mean_variance_exposure
from stream_shield.training.objectives.risks import CVaR, Risk
from stream_shield.training.objectives.shadow_price import MAX_UPDATES, ShadowPrice

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Solution:
    free_exposure: float
    """What the objective prefers with no budget."""
    exposure: float
    cost: float
    shadow_price: float
    implied_risk_aversion: float
    binds: bool
    path: tuple[tuple[float, float], ...]
    """β and the cost at each iteration."""


def solve_exposure(
    market: Market,
    risk_aversion: float,
    budget: float,
    risk: Risk | float | None = None,
    step_size: float | None = None,
) -> Solution:
    """Maximises wμ − λw²σ² subject to cost(w) ≤ `budget`. Raises `NotConvergedError` for a step size that fails.

    `risk` is 95% CVaR unless given; a number is the cost of one unit of exposure. The default step size closes half
    of the gap at each iteration, and from four times that the steps diverge.
    """
    free = mean_variance_exposure(market, risk_aversion)
    rate = risk if isinstance(risk, int | float) else (risk or CVaR()).per_unit(market, market.side)
    curvature = 2 * risk_aversion * market.deviation_pct**2
    if step_size is None:
        step_size = curvature / (2 * rate**2) if rate > 0 else 1.0
    price = ShadowPrice(budget, step_size, shared=False)
    for _ in range(MAX_UPDATES):
        size = max(0.0, abs(free) - price.beta * rate / curvature)
        price.update(size * rate)
        if price.is_settled(TOLERANCE, updates=1):
            break
    beta = price.settled(TOLERANCE, updates=1)
    implied = implied_risk_aversion(market, market.side * size) if price.binds else risk_aversion
    return Solution(free, market.side * size, size * rate, beta, implied, price.binds, tuple(price.path))
