"""The in-process guard, round any Gymnasium environment."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from stream_shield import ExecutionState, SafeRLExecutionGuard
from stream_shield.engine.codes import BLAMELESS
from stream_shield.errors import InputError
from stream_shield.training.objectives.costs import named_costs


class ShieldWrapper(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """The environment gets the safe quantity. The learner keeps the action it proposed, and gets the shaped reward.

    `limits` are those of `SafeRLExecutionGuard`. Each wrapper makes its own guard, so that the environments of a
    vector never share a budget.

    `read_state(env)` gives the `ExecutionState` before a step; by default the environment's `execution_state()` does.
    The action is taken as one signed quantity. For any other, `to_qty(action)` reads its quantity and
    `with_qty(action, qty)` returns the action with that quantity in its place.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        read_state: Callable[[Any], ExecutionState] | None = None,
        to_qty: Callable[[Any], float] | None = None,
        with_qty: Callable[[Any, float], Any] | None = None,
        **limits: Any,
    ) -> None:
        RecordConstructorArgs.__init__(
            self, read_state=read_state, to_qty=to_qty, with_qty=with_qty, _disable_deepcopy=True, **limits
        )
        gym.Wrapper.__init__(self, env)
        if read_state is None and not env.has_wrapper_attr("execution_state"):
            raise InputError("the environment has no execution_state() method: add one, or pass read_state")
        if (to_qty is None) != (with_qty is None):
            raise InputError("to_qty and with_qty undo each other: pass both or neither")
        if to_qty is None:
            self._bounds = _bounds_of(env.action_space)
        self.guard = SafeRLExecutionGuard(**limits)
        self._read_state = read_state or _own_state
        self._to_qty = to_qty or _only_number
        self._with_qty = with_qty or self._as_doubles

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.guard.reset_episode()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        # The reward is not known until the safe action has been taken, so the penalty comes off afterwards.
        safe = self.guard.intercept_action(float(self._to_qty(action)), self._read_state(self.env), 0.0)
        observation, reward, terminated, truncated, info = self.env.step(self._with_qty(action, safe.safe_qty))
        base_reward = float(reward)
        is_to_blame = not safe.is_data_integrity_failure and not BLAMELESS.issuperset(safe.reason_codes)
        verdict = {
            "proposed_qty": safe.proposed_qty,
            "safe_qty": safe.safe_qty,
            "is_intercepted": safe.is_intercepted,
            "reason_codes": safe.reason_codes,
            "is_data_integrity_failure": safe.is_data_integrity_failure,
            "is_trainable": not safe.is_data_integrity_failure and math.isfinite(base_reward),
            "base_reward": base_reward,
            "penalty_applied": float(safe.penalty_applied),
            "cost": float(is_to_blame),
            "costs": {**named_costs(info), "interceptions": float(is_to_blame)},
        }
        if "cost" in info:
            verdict["env_cost"] = info["cost"]
        return observation, base_reward - safe.penalty_applied, terminated, truncated, info | verdict

    def _as_doubles(self, action: Any, qty: float) -> Any:
        low, high = self._bounds
        # A clearance slice can lie outside the action space, and the environment would then clip or misread it.
        if not min(low, 0, proposed := _only_number(action)) - 1e-9 <= qty <= max(high, 0, proposed) + 1e-9:
            raise InputError(
                f"clearance needs an order of {qty:g}, outside the action space of {low:g} to {high:g}: "
                "lower max_order_size, or pass to_qty and with_qty if actions are not quantities"
            )
        # Use float64. The learner's float32 could round a clipped quantity back over its limit.
        return np.full(np.shape(action), qty, dtype=np.float64)


def _bounds_of(space: gym.Space[Any]) -> tuple[float, float]:
    if not (isinstance(space, gym.spaces.Box) and space.low.size == 1 and space.low.dtype.kind == "f"):
        raise InputError(f"{space} is not one signed quantity: pass to_qty and with_qty")
    # Read each bound as its shortest decimal, so that a float32 bound of 0.7 admits an order of 0.7.
    return float(str(space.low.flat[0])), float(str(space.high.flat[0]))


def _own_state(env: gym.Env[Any, Any]) -> ExecutionState:
    state: ExecutionState = env.get_wrapper_attr("execution_state")()
    return state


def _only_number(action: Any) -> float:
    return float(np.asarray(action).item())
