"""How a step's `info` carries the costs that a budget can hold.

`info["costs"]` has the step's costs by name. `info["episode_costs"]` has the costs of the whole episode, which are 0
until its last step. An environment with one cost may just set `info["cost"]`, whose name is then "env".
"""

from collections.abc import Mapping
from typing import Any

from stream_shield.errors import InputError


def named_costs(info: Mapping[str, Any]) -> Mapping[str, float]:
    costs: Mapping[str, float] = info.get("costs") or ({"env": info["cost"]} if "cost" in info else {})
    return costs


def with_cost(info: dict[str, Any], key: str, name: str, cost: float) -> dict[str, Any]:
    """A copy of `info` with one more cost under `key`, which is "costs" or "episode_costs"."""
    if name in info.get("costs", ()) or name in info.get("episode_costs", ()):
        raise InputError(f"two costs are called {name!r}: give one of their wrappers another name=")
    return info | {key: {**info.get(key, {}), name: cost}}
