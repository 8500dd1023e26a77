"""The dual variable of a risk budget. The exact solver and the learner's wrapper both move it with `update`."""

import math
from itertools import pairwise

from stream_shield.errors import InputError, ShieldError
from stream_shield.training.objectives.gaussian import require_not_negative, require_positive
from stream_shield.training.objectives.shared_numbers import Numbers, SharedNumbers

MAX_UPDATES = 10_000

_BETA, _CHARGED, _TOTAL, _COUNT, _UPDATES, _PATH = range(6)
"""Where each number of a price is kept. The total and the count are of the costs observed since the last update.

The path is a ring of `MAX_UPDATES` pairs.
"""


class NotConvergedError(ShieldError):
    """The dual updates have not settled, so their last value is no answer."""


class ShadowPrice:
    """β ← max(0, β + η(cost − B)): what one more unit of budget would add to the objective.

    A learner answers a new price late, and the two then swing round each other. `damping` adds that multiple of the
    last overspend to the price that the learner is charged. It vanishes at the solution, so β means the same.

    The workers of a vector environment share the price with the process that made it, unless `shared` is False.
    """

    def __init__(
        self, budget: float, step_size: float, window: int = 1000, damping: float = 0.0, *, shared: bool = True
    ) -> None:
        require_positive(budget=budget, step_size=step_size, window=window)
        require_not_negative(damping=damping)
        self.budget, self.step_size, self.window, self.damping = budget, step_size, window, damping
        self._state = (SharedNumbers if shared else Numbers)(_PATH + 2 * MAX_UPDATES)

    @property
    def beta(self) -> float:
        return self._state[_BETA]

    @beta.setter
    def beta(self, beta: float) -> None:
        require_not_negative(beta=beta)
        self._state[_BETA] = self._state[_CHARGED] = beta

    @property
    def charged(self) -> float:
        """β, with the damping added."""
        return self._state[_CHARGED]

    @property
    def path(self) -> list[tuple[float, float]]:
        """The latest updates: β, and the cost that was run up at that β."""
        return self._latest(MAX_UPDATES)

    @property
    def binds(self) -> bool:
        return self.beta > 0

    def update(self, cost: float) -> None:
        if not math.isfinite(cost):
            raise InputError(f"the cost must be a finite number, not {cost}")
        state = self._state
        with state.lock:
            slot = _slot(int(state[_UPDATES]))
            state[slot], state[slot + 1] = self.beta, cost
            state[_UPDATES] += 1
            state[_BETA] = max(0.0, self.beta + self.step_size * (cost - self.budget))
            state[_CHARGED] = max(0.0, self.beta + self.damping * (cost - self.budget))

    def observe(self, cost: float) -> None:
        """Takes one step's cost, or one episode's, and updates on the mean of every `window` of them."""
        state = self._state
        with state.lock:
            total, count = state[_TOTAL] + cost, state[_COUNT] + 1
            if count < self.window:
                state[_TOTAL], state[_COUNT] = total, count
            else:
                state[_TOTAL] = state[_COUNT] = 0
                self.update(total / count)

    def is_settled(self, tolerance: float, updates: int) -> bool:
        """Whether the last costs met the budget, or were under it at no price. `tolerance` is a share of the budget."""
        if len(recent := self._latest(updates)) < updates:
            return False
        misses = [cost - self.budget for beta, cost in recent if beta > 0 or cost > self.budget]
        return math.hypot(*misses) <= tolerance * self.budget * math.sqrt(updates)

    def settled(self, tolerance: float = 0.1, updates: int = 10) -> float:
        """β, once it is an answer. Raises `NotConvergedError` otherwise."""
        if self.is_settled(tolerance, updates):
            return self.beta
        if len(path := self.path) < updates:
            raise NotConvergedError(f"β has had {len(path)} of the {updates} updates needed: train for longer")
        costs = [cost for _, cost in path][len(path) // 2 :]
        if sum((a > self.budget) != (b > self.budget) for a, b in pairwise(costs)) > 1:
            raise NotConvergedError(
                f"step size {self.step_size:g} diverges: the cost swings between {min(costs):.4g} and "
                f"{max(costs):.4g} round the budget of {self.budget:g}; use a smaller step size"
            )
        raise NotConvergedError(
            f"the cost is still {costs[-1]:.6g} against a budget of {self.budget:g} with β at {self.beta:.4g}: "
            + (
                "use a larger step size, or more updates"
                if costs[-1] > self.budget
                else f"step size {self.step_size:g} overshot, so use a smaller one"
            )
        )

    def _latest(self, count: int) -> list[tuple[float, float]]:
        state = self._state
        with state.lock:
            made = int(state[_UPDATES])
            slots = map(_slot, range(made - min(count, made, MAX_UPDATES), made))
            return [(state[slot], state[slot + 1]) for slot in slots]


def _slot(update: int) -> int:
    return _PATH + 2 * (update % MAX_UPDATES)
