"""The soft objectives as reward wrappers. Each takes the reward as a step's gain, and its risk aversion in those units.

A reward that is not finite passes through, and leaves the running estimates as they were.
"""

import math
from typing import Any, SupportsFloat

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from stream_shield.training.objectives.gaussian import require_positive
from stream_shield.training.objectives.risks import CVaR, Moments


class MeanVarianceReward(gym.RewardWrapper[Any, Any], RecordConstructorArgs):
    """r − λ(r − m)², where m is the mean of about the last `window` rewards."""

    def __init__(self, env: gym.Env[Any, Any], risk_aversion: float, window: int = 1000) -> None:
        require_positive(risk_aversion=risk_aversion)
        RecordConstructorArgs.__init__(self, risk_aversion=risk_aversion, window=window)
        gym.RewardWrapper.__init__(self, env)
        self.risk_aversion, self._gains = risk_aversion, Moments(window)

    def reward(self, reward: SupportsFloat) -> float:
        if not math.isfinite(gain := float(reward)):
            return gain
        self._gains.add(gain)
        return gain - self.risk_aversion * (gain - self._gains.mean) ** 2


class CVaRReward(gym.RewardWrapper[Any, Any], RecordConstructorArgs):
    """A reward whose mean is the mean gain less λ times its CVaR."""

    def __init__(
        self, env: gym.Env[Any, Any], risk_aversion: float, confidence: float = 0.95, window: int = 1000
    ) -> None:
        require_positive(risk_aversion=risk_aversion)
        RecordConstructorArgs.__init__(self, risk_aversion=risk_aversion, confidence=confidence, window=window)
        gym.RewardWrapper.__init__(self, env)
        self.risk_aversion, self._cvar = risk_aversion, CVaR(confidence, window)

    def reward(self, reward: SupportsFloat) -> float:
        if not math.isfinite(gain := float(reward)):
            return gain
        return gain - self.risk_aversion * self._cvar.charge(gain, exposure=0.0)


class ExponentialUtilityReward(gym.RewardWrapper[Any, Any], RecordConstructorArgs):
    """(1 − exp(−γr)) / γ, which is close to r for small rewards and punishes large losses steeply."""

    MAX_EXPONENT = 30.0
    """Past this the utility goes on in a straight line, so that a large loss does not overflow."""

    def __init__(self, env: gym.Env[Any, Any], risk_aversion: float) -> None:
        require_positive(risk_aversion=risk_aversion)
        RecordConstructorArgs.__init__(self, risk_aversion=risk_aversion)
        gym.RewardWrapper.__init__(self, env)
        self.risk_aversion = risk_aversion

    def reward(self, reward: SupportsFloat) -> float:
        if not math.isfinite(gain := float(reward)):
            return gain
        exponent = -self.risk_aversion * gain
        curved = min(exponent, self.MAX_EXPONENT)
        return -(math.expm1(curved) + math.exp(curved) * (exponent - curved)) / self.risk_aversion
