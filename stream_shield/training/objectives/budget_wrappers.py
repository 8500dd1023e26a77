"""Wrappers that hold a learner to a risk budget on average: one measures the cost, and one charges for it."""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from stream_shield.errors import InputError
from stream_shield.training.objectives.risks import Leverage, Risk
from stream_shield.training.objectives.shadow_price import ShadowPrice


class RealisedRisk(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Sets `info["cost"]` from the rewards that came, taken as gains. `Leverage` reads `info["exposure"]` instead."""

    def __init__(self, env: gym.Env[Any, Any], risk: Risk) -> None:
        RecordConstructorArgs.__init__(self, risk=risk)
        gym.Wrapper.__init__(self, env)
        # Copy it: a `Risk` holds one environment's history, and callers may pass the same one to many.
        self.risk = deepcopy(risk)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.risk.start_episode()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not math.isfinite(gain := float(reward)):
            raise InputError(f"the environment gave a reward of {gain}, and risk needs a finite one")
        exposure = _read(info, "exposure") if isinstance(self.risk, Leverage) else 0.0
        return observation, gain, terminated, truncated, info | {"cost": self.risk.charge(gain, exposure)}


class LagrangianReward(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Pays reward − β × `info["cost"]` and moves β as the costs come in. With PPO, this is PPO-Lagrangian.

    Give every environment of a process the same `price`. A mapping of prices holds a budget in each value of
    `info[by]`, where one price would let a quiet regime lend its budget to another.
    """

    def __init__(
        self, env: gym.Env[Any, Any], price: ShadowPrice | Mapping[Any, ShadowPrice], by: str = "regime"
    ) -> None:
        RecordConstructorArgs.__init__(self, price=price, by=by)
        gym.Wrapper.__init__(self, env)
        self.price, self.by = price, by

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        price, cost = self._price_of(info), float(_read(info, "cost"))
        charged = float(reward) - price.charged * cost
        if info.get("is_trainable", True):
            price.observe(cost)
        return observation, charged, terminated, truncated, info | {"shadow_price": price.beta}

    def _price_of(self, info: dict[str, Any]) -> ShadowPrice:
        if isinstance(self.price, ShadowPrice):
            return self.price
        if (group := _read(info, self.by)) not in self.price:
            raise InputError(f"there is no ShadowPrice for {self.by} {group!r}: add one to the mapping")
        return self.price[group]


def _read(info: dict[str, Any], key: str) -> Any:
    if key not in info:
        raise InputError(f"the environment's info has no {key!r}: have its step, or a wrapper inside this one, set it")
    return info[key]
