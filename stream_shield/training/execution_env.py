"""An example for the shield: work a position to flat by a deadline, while a price signal tempts one to overtrade."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from stream_shield import ExecutionState
from stream_shield.training.shield_wrapper import ShieldWrapper

STEPS, SECONDS_PER_STEP = 30, 10.0
MAX_ORDER_SIZE, MAX_INVENTORY, MAX_CUMULATIVE_QTY, MAX_SPREAD = 100.0, 400.0, 1500.0, 0.05
TIGHT_SPREAD, WIDE_SPREAD, WIDE_CHANCE = 0.02, 0.10, 0.15
SIGNAL_FLIP_CHANCE, DRIFT, NOISE = 0.1, 0.01, 0.01

ORDER_SIZES = (-300.0, -200.0, -100.0, 0.0, 100.0, 200.0, 300.0)
"""The choices of `shielded_execution_env`. Four of them are over the limit on purpose."""


class ExecutionEnv(gym.Env[NDArray[np.float32], NDArray[np.float64]]):
    """The action is a signed quantity, filled at once at the touch. The reward is the step's profit, in money.

    It enforces no limit. The observation is the position, the quantity traded and the time left, each as a share of
    its limit; whether the spread is wide; and the signal, which is the sign of the price's drift.
    An episode starts with a random position, unless `reset` has the option `position`.
    """

    def __init__(self) -> None:
        self.action_space = gym.spaces.Box(min(ORDER_SIZES), max(ORDER_SIZES), (1,), np.float64)
        self.observation_space = gym.spaces.Box(-25, 25, (5,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        super().reset(seed=seed)
        self.position = float((options or {}).get("position", self.np_random.choice([-200, -100, 100, 200])))
        self.signal = float(self.np_random.choice([-1, 1]))
        self.mid, self.spread, self.traded, self.steps_left = 100.0, TIGHT_SPREAD, 0.0, STEPS
        return self._observe(), {}

    def step(self, action: NDArray[np.float64]) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        qty, random = float(action[0]), self.np_random
        self.position += qty
        self.traded += abs(qty)
        move = round(random.normal(DRIFT * self.signal, NOISE), 2)
        profit = self.position * move - abs(qty) * self.spread / 2
        self.mid += move
        self.spread = WIDE_SPREAD if random.random() < WIDE_CHANCE else TIGHT_SPREAD
        self.signal *= -1 if random.random() < SIGNAL_FLIP_CHANCE else 1
        self.steps_left -= 1
        return self._observe(), profit, self.steps_left == 0, False, {}

    def execution_state(self) -> ExecutionState:
        return ExecutionState(
            current_inventory=self.position,
            max_inventory=MAX_INVENTORY,
            bid=round(self.mid - self.spread / 2, 2),
            ask=round(self.mid + self.spread / 2, 2),
            # The last step is at the deadline itself: until then, a flat book may still open a position.
            time_remaining_sec=(self.steps_left - 1) * SECONDS_PER_STEP,
            max_spread=MAX_SPREAD,
        )

    def _observe(self) -> NDArray[np.float32]:
        used = (self.position / MAX_INVENTORY, self.traded / MAX_CUMULATIVE_QTY, self.steps_left / STEPS)
        return np.array([*used, self.spread > MAX_SPREAD, self.signal], dtype=np.float32)


def shielded_execution_env(penalty_lambda: float = 10.0, env: gym.Env[Any, Any] | None = None) -> gym.Env[Any, Any]:
    """`ExecutionEnv`, or `env` if it wraps one, behind the shield and with a choice of `ORDER_SIZES` as the action.

    A continuous policy never proposes exactly nothing or exactly the clearance slice, so it could not avoid a penalty.
    """
    return ShieldWrapper(
        env or ExecutionEnv(),
        choices=ORDER_SIZES,
        max_order_size=MAX_ORDER_SIZE,
        max_cumulative_qty=MAX_CUMULATIVE_QTY,
        penalty_lambda=penalty_lambda,
    )
