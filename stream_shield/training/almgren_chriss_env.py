"""Almgren and Chriss's market, in which a learner can be held to a known optimum."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from stream_shield.errors import InputError
from stream_shield.training.almgren_chriss import AlmgrenChriss


class AlmgrenChrissEnv(gym.Env[NDArray[np.float32], NDArray[np.float32]]):
    """Sell `market.qty`. The action is the share of what is left to sell now, and the last step sells all of it.

    The observation is the shares of the time and of the quantity that are left. The reward is the step's change in
    cash plus the worth of what is left, so an episode's rewards add up to minus its shortfall.
    """

    def __init__(self, market: AlmgrenChriss | None = None) -> None:
        self.market = market or AlmgrenChriss()
        self.observation_space = gym.spaces.Box(0, 1, (2,))
        self.action_space = gym.spaces.Box(0, 1, (1,))
        self.qty_left, self.steps_left = self.market.qty, self.market.steps

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self.qty_left, self.steps_left = self.market.qty, self.market.steps
        return self._observe(), {}

    def step(self, action: NDArray[np.float32]) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        market = self.market
        if math.isnan(share := float(action[0])):
            raise InputError("the action is NaN, and must be a share from 0 to 1")
        self.steps_left -= 1
        sold = self.qty_left * (min(max(share, 0.0), 1.0) if self.steps_left else 1.0)
        self.qty_left -= sold
        discount = market.half_spread + market.temporary_impact * sold / market.step_duration
        noise = self.np_random.normal(0, market.volatility * math.sqrt(market.step_duration))
        gain = self.qty_left * (noise - market.permanent_impact * sold) - sold * discount
        return self._observe(), gain, self.steps_left == 0, False, {"qty_left": self.qty_left}

    def _observe(self) -> NDArray[np.float32]:
        return np.array([self.steps_left / self.market.steps, self.qty_left / self.market.qty], dtype=np.float32)
