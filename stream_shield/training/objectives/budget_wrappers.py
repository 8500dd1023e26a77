"""Wrappers that hold a learner to a risk budget on average: one measures the cost, and one charges for it."""

import math
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeAlias

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from stream_shield.errors import InputError
from stream_shield.training.objectives.costs import named_costs, with_cost
from stream_shield.training.objectives.risks import Leverage, Risk, name_of
from stream_shield.training.objectives.shadow_price import ShadowPrice

Price: TypeAlias = ShadowPrice | Mapping[Any, ShadowPrice]


class RealisedRisk(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Measures a risk of the steps' rewards, taken as gains, as `info["costs"][name]` and as `info["cost"]`.

    `Leverage` reads `info["exposure"]` instead. The measured cost replaces an environment's own unnamed one.
    """

    def __init__(self, env: gym.Env[Any, Any], risk: Risk, name: str | None = None) -> None:
        RecordConstructorArgs.__init__(self, risk=risk, name=name)
        gym.Wrapper.__init__(self, env)
        # Copy it: a `Risk` holds one environment's history, and callers may pass the same one to many.
        self.risk, self.name = deepcopy(risk), name or name_of(risk)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.risk.start_episode()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not math.isfinite(gain := float(reward)):
            raise InputError(f"the environment gave a reward of {gain}, and risk needs a finite one")
        exposure = _read(info, "exposure") if isinstance(self.risk, Leverage) else 0.0
        cost = self.risk.charge(gain, exposure)
        return observation, gain, terminated, truncated, with_cost(info, "costs", self.name, cost) | {"cost": cost}


class LagrangianReward(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Pays reward − β × cost and moves β as the costs come in. With PPO, this is PPO-Lagrangian.

    `price` is for an environment with one cost. `budgets` gives a price to each of several, by the cost's name.
    Give every environment the same prices. A mapping in place of a price holds a budget in each value of `info[by]`,
    where one price would let a quiet regime lend its budget to another.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        price: Price | None = None,
        by: str = "regime",
        *,
        budgets: Mapping[str, Price] | None = None,
    ) -> None:
        RecordConstructorArgs.__init__(self, price=price, by=by, budgets=budgets, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, env)
        if (price is None) == (not budgets):
            raise InputError("pass either one price, or budgets={name of a cost: its price}")
        self.price, self.by, self.budgets = price, by, dict(budgets or {})
        cost_of: dict[ShadowPrice, str] = {}
        for name, given in self.budgets.items():
            for each in given.values() if isinstance(given, Mapping) else [given]:
                if not isinstance(each, ShadowPrice) or cost_of.setdefault(each, name) != name:
                    raise InputError(f"the cost {name!r} needs a ShadowPrice of its own as its price")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        of_episode = info.get("episode_costs", {})
        costs, budgets = {**named_costs(info), **of_episode}, self.budgets
        if self.price is not None:
            name = _only_name(costs)
            budgets = {name: self.price}
            if not of_episode:
                # A user's own wrapper may have rescaled or replaced the cost under its plain key.
                costs[name] = info.get("cost", costs[name])
        shaped, betas = float(reward), {}
        for name, given in budgets.items():
            if name not in costs:
                raise InputError(f"the environment has no cost {name!r}: it has {_listed(costs) or 'none'}")
            price, cost = self._price_in(given, info), float(costs[name])
            shaped -= price.charged * cost
            if (terminated or truncated) if name in of_episode else info.get("is_trainable", True):
                price.observe(cost)
            betas[name] = price.beta
        info = info | {"shadow_prices": {**info.get("shadow_prices", {}), **betas}}
        if len(betas) == 1:
            (info["shadow_price"],) = betas.values()
        return observation, shaped, terminated, truncated, info

    def _price_in(self, given: Price, info: dict[str, Any]) -> ShadowPrice:
        if isinstance(given, ShadowPrice):
            return given
        if (group := _read(info, self.by)) not in given:
            raise InputError(f"there is no ShadowPrice for {self.by} {group!r}: add one to the mapping")
        return given[group]


def _only_name(costs: Mapping[str, float]) -> str:
    if not costs:
        raise _missing("cost")
    name, *others = sorted(costs)
    if others:
        raise InputError(
            f"the environment has the costs {_listed(costs)}, and one price cannot tell which is meant: "
            f"name it, as in budgets={{{name!r}: price}}"
        )
    return name


def _listed(costs: Mapping[str, float]) -> str:
    return " and ".join(map(repr, sorted(costs)))


def _read(info: dict[str, Any], key: str) -> Any:
    if key not in info:
        raise _missing(key)
    return info[key]


def _missing(key: str) -> InputError:
    return InputError(f"the environment's info has no {key!r}: have its step, or a wrapper inside this one, set it")
