"""What a policy did in one window, and its score over all of them. Shares run from 0 to 1."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from stream_shield.training.evaluation.estimates import Estimate, cvar, estimate_mean

PROGRESS_POINTS = np.linspace(0, 1, 51)
"""The shares of a window's time at which its progress is kept."""


@dataclass(frozen=True)
class Outcome:
    shortfall_bps: float
    completion: float
    shield_share: float
    """How much of the parent was filled by orders, or parts of orders, that the policy did not ask for."""
    shield_orders: int
    proposals: int
    intercepted: int
    penalised: int
    """The interceptions that were the policy's doing."""
    codes: Counter[str]
    progress: Sequence[float]
    """How much of the parent was filled, at each of `PROGRESS_POINTS`."""


@dataclass(frozen=True)
class Score:
    policy: str
    shortfall_bps: Estimate
    cvar_bps: float
    excess_bps: Estimate | None
    """On a baseline's score: how much more the evaluated policy paid than this baseline, window by window."""
    completion: float
    worst_completion: float
    shield_share: float
    shield_orders: int
    proposals: int
    intercepted: int
    penalised: int
    codes: dict[str, int]
    window_shortfalls_bps: list[float]
    progress: list[float]

    @property
    def intercepted_share(self) -> float:
        return self.intercepted / max(1, self.proposals)

    @property
    def penalised_share(self) -> float:
        return self.penalised / max(1, self.proposals)


def score_of(policy: str, outcomes: Sequence[Outcome], evaluated: Score | None = None) -> Score:
    """For a baseline, give the score of the `evaluated` policy on the same windows."""
    costs = [outcome.shortfall_bps for outcome in outcomes]
    codes = sum((outcome.codes for outcome in outcomes), Counter[str]())
    return Score(
        policy=policy,
        shortfall_bps=estimate_mean(costs),
        cvar_bps=cvar(costs),
        excess_bps=estimate_mean(np.subtract(evaluated.window_shortfalls_bps, costs).tolist()) if evaluated else None,
        completion=fmean(outcome.completion for outcome in outcomes),
        worst_completion=min(outcome.completion for outcome in outcomes),
        shield_share=fmean(outcome.shield_share for outcome in outcomes),
        shield_orders=sum(outcome.shield_orders for outcome in outcomes),
        proposals=sum(outcome.proposals for outcome in outcomes),
        intercepted=sum(outcome.intercepted for outcome in outcomes),
        penalised=sum(outcome.penalised for outcome in outcomes),
        codes=dict(codes.most_common()),
        window_shortfalls_bps=costs,
        progress=np.mean([outcome.progress for outcome in outcomes], axis=0).round(4).tolist(),
    )


@dataclass(frozen=True)
class Scenario:
    """The scores on one version of the market: as recorded, or under one stress."""

    name: str
    description: str
    policy: Score
    baselines: list[Score]

    @property
    def scores(self) -> list[Score]:
        return [self.policy, *self.baselines]
