"""Objectives and costs on the shortfall of a whole episode, which is minus the sum of its rewards before penalties.

The risk of a sum is not the sum of its steps' risks, so each of these acts once, on the episode's last step.
"""

import math
from copy import deepcopy
from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from stream_shield.errors import InputError
from stream_shield.training.objectives.costs import with_cost
from stream_shield.training.objectives.gaussian import require_positive
from stream_shield.training.objectives.risks import CVaR, Drawdown, Leverage, Moments, Risk, name_of

MAX_UNFINISHED = 100
"""With this many episodes reset before any has ended, it is clear that their ends are set outside the wrapper."""


class _EpisodeWrapper(gym.Wrapper[Any, Any, Any, Any]):
    """Adds up the episode's shortfall, and puts it in the last step's `info["episode_shortfall"]`."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.Wrapper.__init__(self, env)
        self._shortfall, self._has_stepped = 0.0, False
        self._unfinished, self._has_seen_an_end = 0, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._unfinished += self._has_stepped
        if self._unfinished >= MAX_UNFINISHED and not self._has_seen_an_end:
            raise InputError(
                f"{type(self).__name__} has seen {self._unfinished} episodes and the end of none, so it has charged "
                "for no risk: put TimeLimit, or whatever ends an episode, inside it"
            )
        self._shortfall, self._has_stepped = 0.0, False
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        # Setting base_reward keeps this wrapper's charge out of the shortfall that a wrapper outside it adds up.
        info = {"base_reward": float(reward), **info}
        if not math.isfinite(gain := info["base_reward"]):
            raise InputError(f"the environment gave a reward of {gain}, and an episode's shortfall needs a finite one")
        self._shortfall -= gain
        self._has_stepped = True
        if not (terminated or truncated):
            return observation, float(reward), terminated, truncated, info
        self._has_seen_an_end = True
        info["episode_shortfall"] = self._shortfall
        return observation, float(reward) - self._charge(self._shortfall), terminated, truncated, info

    def _charge(self, shortfall: float) -> float:
        """What to take off the last step's reward."""
        return 0.0


class EpisodeMeanVariance(_EpisodeWrapper, RecordConstructorArgs):
    """An episode's mean return is −(mean + λ × variance) of its shortfall: Almgren and Chriss's objective.

    The variance is taken about the mean of about the last `window` episodes.
    """

    def __init__(self, env: gym.Env[Any, Any], risk_aversion: float, window: int = 100) -> None:
        require_positive(risk_aversion=risk_aversion)
        RecordConstructorArgs.__init__(self, risk_aversion=risk_aversion, window=window)
        _EpisodeWrapper.__init__(self, env)
        self.risk_aversion, self._shortfalls = risk_aversion, Moments(window)

    def _charge(self, shortfall: float) -> float:
        self._shortfalls.add(shortfall)
        return self.risk_aversion * (shortfall - self._shortfalls.mean) ** 2


class EpisodeCVaR(_EpisodeWrapper, RecordConstructorArgs):
    """An episode's mean return is −(mean + λ × CVaR) of its shortfall, by the last `window` episodes' value at risk."""

    def __init__(
        self, env: gym.Env[Any, Any], risk_aversion: float, confidence: float = 0.95, window: int = 1000
    ) -> None:
        require_positive(risk_aversion=risk_aversion)
        RecordConstructorArgs.__init__(self, risk_aversion=risk_aversion, confidence=confidence, window=window)
        _EpisodeWrapper.__init__(self, env)
        self.risk_aversion, self._cvar = risk_aversion, CVaR(confidence, window)

    def _charge(self, shortfall: float) -> float:
        return self.risk_aversion * self._cvar.charge(-shortfall, exposure=0.0)


class EpisodeRisk(_EpisodeWrapper, RecordConstructorArgs):
    """Measures a risk of the episodes' shortfalls as `info["episode_costs"][name]`, for `LagrangianReward` to price."""

    def __init__(self, env: gym.Env[Any, Any], risk: Risk, name: str | None = None) -> None:
        if isinstance(risk, Leverage | Drawdown):
            raise InputError(f"{type(risk).__name__} is measured step by step: give it to RealisedRisk")
        RecordConstructorArgs.__init__(self, risk=risk, name=name)
        _EpisodeWrapper.__init__(self, env)
        # Copy it: a `Risk` holds one environment's history, and callers may pass the same one to many.
        self.risk, self.name = deepcopy(risk), name or f"episode_{name_of(risk)}"

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        cost = self.risk.charge(-self._shortfall, exposure=0.0) if terminated or truncated else 0.0
        return observation, reward, terminated, truncated, with_cost(info, "episode_costs", self.name, cost)
