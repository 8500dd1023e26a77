"""An example for risk budgets: choose each day's exposure in a market that is either calm or turbulent."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from stream_shield.errors import InputError
from stream_shield.training.objectives.gaussian import Market, require_positive
from stream_shield.training.objectives.risks import CVaR, Risk

CALM = Market(mean_pct=0.146, deviation_pct=0.76)
TURBULENT = Market(mean_pct=-0.1, deviation_pct=2.0)
REGIMES = ("calm", "turbulent")


class RegimeEnv(gym.Env[NDArray[np.float32], NDArray[np.float32]]):
    """Two-state Markov returns. The observation is today's regime, one-hot, and the reward the day's gain in percent.

    `info` has the `regime` that the action was taken in, the `exposure`, and its `cost` under that regime's model.
    `stay` is the chance that each regime lasts another day.
    """

    def __init__(
        self,
        calm: Market = CALM,
        turbulent: Market = TURBULENT,
        stay: tuple[float, float] = (0.98, 0.95),
        risk: Risk | None = None,
        max_exposure: float = 8.0,
        days: int = 250,
    ) -> None:
        require_positive(max_exposure=max_exposure, days=days)
        if not all(0 <= chance <= 1 for chance in stay) or min(stay) == 1:
            raise InputError(f"stay must be two chances from 0 to 1, not both 1, and is {stay}")
        self.markets, self.stay, self.max_exposure, self.days = (calm, turbulent), stay, max_exposure, days
        self.observation_space = gym.spaces.Box(0, 1, (2,))
        self.action_space = gym.spaces.Box(-max_exposure, max_exposure, (1,))
        self._rates = [{side: (risk or CVaR()).per_unit(market, side) for side in (1, -1)} for market in self.markets]
        self._regime = self._day = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        turbulent_share = (1 - self.stay[0]) / (2 - sum(self.stay))
        self._regime, self._day = int(self.np_random.random() < turbulent_share), 0
        return self._observe(), {}

    def step(self, action: NDArray[np.float32]) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        exposure = min(max(float(action[0]), -self.max_exposure), self.max_exposure)
        market = self.markets[self._regime]
        gain = exposure * self.np_random.normal(market.mean_pct, market.deviation_pct)
        cost = abs(exposure) * self._rates[self._regime][-1 if exposure < 0 else 1]
        info = {"regime": REGIMES[self._regime], "exposure": exposure, "cost": cost}
        if self.np_random.random() >= self.stay[self._regime]:
            self._regime = 1 - self._regime
        self._day += 1
        return self._observe(), gain, False, self._day >= self.days, info

    def _observe(self) -> NDArray[np.float32]:
        return np.array([1 - self._regime, self._regime], dtype=np.float32)
