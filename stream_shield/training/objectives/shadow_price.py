"""The dual variable of a risk budget. The exact solver and the learner's wrapper both move it with `update`."""

import math
from collections import deque
from itertools import pairwise

from stream_shield.errors import InputError, ShieldError
from stream_shield.training.objectives.gaussian import require_positive

MAX_UPDATES = 10_000


class NotConvergedError(ShieldError):
    """The dual updates have not settled, so their last value is no answer."""


class ShadowPrice:
    """β ← max(0, β + η(cost − B)): what one more unit of budget would add to the objective.

    A learner answers a new price late, and the two then swing round each other. `damping` adds that multiple of the
    last overspend to the price that the learner is charged. It vanishes at the solution, so β means the same.
    """

    def __init__(self, budget: float, step_size: float, window: int = 1000, damping: float = 0.0) -> None:
        require_positive(budget=budget, step_size=step_size, window=window)
        if damping:
            require_positive(damping=damping)
        self.budget, self.step_size, self.window, self.damping = budget, step_size, window, damping
        self.beta = self.charged = 0.0
        self.path: deque[tuple[float, float]] = deque(maxlen=MAX_UPDATES)
        """The latest updates: β, and the cost that was run up at that β."""
        self._total, self._count = 0.0, 0

    @property
    def binds(self) -> bool:
        return self.beta > 0

    def update(self, cost: float) -> None:
        if not math.isfinite(cost):
            raise InputError(f"the cost must be a finite number, not {cost}")
        self.path.append((self.beta, cost))
        self.beta = max(0.0, self.beta + self.step_size * (cost - self.budget))
        self.charged = max(0.0, self.beta + self.damping * (cost - self.budget))

    def observe(self, cost: float) -> None:
        """Takes one step's cost, and updates on the mean of every `window` of them."""
        self._total += cost
        self._count += 1
        if self._count >= self.window:
            mean, self._total, self._count = self._total / self._count, 0.0, 0
            self.update(mean)

    def is_settled(self, tolerance: float, updates: int) -> bool:
        """Whether the last costs met the budget, or were under it at no price. `tolerance` is a share of the budget."""
        if len(self.path) < updates:
            return False
        recent = (self.path[-back] for back in range(1, updates + 1))
        misses = [cost - self.budget for beta, cost in recent if beta > 0 or cost > self.budget]
        return math.hypot(*misses) <= tolerance * self.budget * math.sqrt(updates)

    def settled(self, tolerance: float = 0.1, updates: int = 10) -> float:
        """β, once it is an answer. Raises `NotConvergedError` otherwise."""
        if self.is_settled(tolerance, updates):
            return self.beta
        if len(self.path) < updates:
            raise NotConvergedError(f"β has had {len(self.path)} of the {updates} updates needed: train for longer")
        costs = [cost for _, cost in self.path][len(self.path) // 2 :]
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
