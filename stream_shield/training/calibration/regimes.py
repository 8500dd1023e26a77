"""Fits a calm and a turbulent regime to daily returns, as a two-state Markov-switching model."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

from stream_shield.training.objectives.gaussian import Market

MIN_DAYS = 20
MIN_DEVIATION = 0.05
"""As a share of the whole history's. The likelihood has no maximum where a regime shrinks onto repeated prices."""
MIN_GAIN = 10.0
"""In log-likelihood over one regime. The four extra parameters gain a few points on returns that have no regimes."""


@dataclass(frozen=True)
class Regime:
    market: Market
    share_of_days: float
    stay: float
    """The chance that it lasts another day."""


def fit_regimes(returns_pct: NDArray[np.float64]) -> dict[str, Regime]:
    """Empty where the returns show no two regimes."""
    scale = float(returns_pct.std())
    model = MarkovRegression(returns_pct / scale, k_regimes=2, switching_variance=True)
    # The optimiser's warnings are about intermediate points. Its final result is checked below.
    with warnings.catch_warnings(action="ignore"):
        try:
            fit = model.fit(cov_type="none", maxiter=200)
        except (np.linalg.LinAlgError, RuntimeError):
            return {}
    found = dict(zip(model.param_names, fit.params.tolist(), strict=True))
    days = fit.smoothed_marginal_probabilities.sum(axis=0)
    deviations = np.sqrt([found["sigma2[0]"], found["sigma2[1]"]])
    gain = fit.llf + len(returns_pct) * (1 + np.log(2 * np.pi)) / 2
    is_sound = days.min() >= MIN_DAYS and deviations.min() >= MIN_DEVIATION and gain >= MIN_GAIN
    if not (fit.mle_retvals["converged"] and is_sound):
        return {}
    stay = (found["p[0->0]"], 1 - found["p[1->0]"])
    return {
        name: Regime(
            Market(mean_pct=scale * found[f"const[{state}]"], deviation_pct=scale * float(deviations[state])),
            float(days[state] / days.sum()),
            stay[state],
        )
        for name, state in zip(("calm", "turbulent"), deviations.argsort().tolist(), strict=True)
    }
