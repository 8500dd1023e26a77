"""The trading schedule of Almgren and Chriss, "Optimal execution of portfolio transactions" (2000), in closed form."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from stream_shield.errors import InputError
from stream_shield.training.objectives.gaussian import require_not_negative, require_positive


def share_left(elapsed: float, urgency: float) -> float:
    """The share of the order still to trade once `elapsed`, a share of its time, has passed.

    `urgency` is the paper's κT. At 0 this is a TWAP. At 3, 21% is left at half time.
    """
    require_not_negative(urgency=urgency)
    elapsed = min(max(elapsed, 0.0), 1.0)
    if urgency == 0:
        return 1 - elapsed
    # This is sinh(κ(T − t)) / sinh(κT), in a form that does not overflow.
    return math.exp(-urgency * elapsed) * math.expm1(-2 * urgency * (1 - elapsed)) / math.expm1(-2 * urgency)


@dataclass(frozen=True, kw_only=True)
class AlmgrenChriss:
    """An order in a market with linear impact and no drift. The defaults are the paper's example, in dollars and days.

    The order is `qty` shares, traded in `steps` slices over `duration`.
    """

    qty: float = 1e6
    duration: float = 5.0
    steps: int = 5
    volatility: float = 0.95
    """σ: the standard deviation of the price's move in one unit of time."""
    half_spread: float = 0.0625
    """ε: what each share pays at any speed, fees included."""
    temporary_impact: float = 2.5e-6
    """η: what each share of a slice pays, for each share traded in a unit of time."""
    permanent_impact: float = 2.5e-7
    """γ: how far each share moves the price for good."""

    def __post_init__(self) -> None:
        require_positive(qty=self.qty, duration=self.duration, temporary_impact=self.temporary_impact)
        require_not_negative(
            volatility=self.volatility, half_spread=self.half_spread, permanent_impact=self.permanent_impact
        )
        if not isinstance(self.steps, int) or self.steps < 1:
            raise InputError(f"steps must be a whole number above 0, not {self.steps}")
        if self._net_temporary_impact <= 0:
            raise InputError(
                "temporary_impact must be above permanent_impact × half a step's duration: "
                "otherwise trading all at once is both the cheapest and the safest"
            )

    @property
    def step_duration(self) -> float:
        return self.duration / self.steps

    @property
    def _net_temporary_impact(self) -> float:
        return self.temporary_impact - self.permanent_impact * self.step_duration / 2

    def urgency(self, risk_aversion: float) -> float:
        """κT, for the schedule with the least mean + `risk_aversion` × variance of shortfall."""
        require_not_negative(risk_aversion=risk_aversion)
        rate = self.volatility * math.sqrt(risk_aversion / self._net_temporary_impact)
        return 2 * self.steps * math.asinh(rate * self.step_duration / 2)

    def trajectory(self, risk_aversion: float) -> list[float]:
        """The quantity left at the start and after each step, on the best schedule."""
        urgency = self.urgency(risk_aversion)
        return [self.qty * share_left(step / self.steps, urgency) for step in range(self.steps + 1)]

    def mean_shortfall(self, trajectory: Sequence[float]) -> float:
        """For any schedule that is fixed in advance and finishes the order."""
        slices = [before - after for before, after in pairwise(trajectory)]
        return (
            self.permanent_impact * self.qty**2 / 2
            + self.half_spread * sum(map(abs, slices))
            + self._net_temporary_impact / self.step_duration * sum(qty**2 for qty in slices)
        )

    def shortfall_variance(self, trajectory: Sequence[float]) -> float:
        return self.volatility**2 * self.step_duration * sum(left**2 for left in trajectory[1:])
