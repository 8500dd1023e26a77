"""Draws exposure against risk aversion for each market, and the path that the primal-dual steps took."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from stream_shield.training.calibration.calibrate import Calibration
from stream_shield.training.objectives.gaussian import mean_variance_exposure

COLOURS = {"overall": "#555555", "calm": "#0072b2", "turbulent": "#d55e00"}


def plot_calibration(result: Calibration, path: Path) -> None:
    """The suffix of `path` chooses the format."""
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    by_aversion, by_cost, by_price = figure.subplots(1, 3)
    solutions = [sizing.solution for sizing in result.sizings.values()]
    highest = max(solution.implied_risk_aversion for solution in solutions)
    aversions = np.geomspace(result.risk_aversion / 2, highest * 5, 200)
    # Where the budget does not bind, the path has settled at once. Extend it as a flat line beside the others.
    shown = max(2, *(_iterations_worth_showing(solution.path, result.budget_pct) for solution in solutions))
    for name, sizing in result.sizings.items():
        colour, solution = COLOURS[name], sizing.solution
        free = np.array([mean_variance_exposure(sizing.market, aversion) for aversion in aversions])
        held = np.clip(free, -(sizing.caps["short"] or np.inf), sizing.caps["long"] or np.inf)
        by_aversion.plot(aversions, free, ":", color=colour)
        by_aversion.plot(aversions, held, color=colour, label=name)
        by_aversion.plot(result.risk_aversion, solution.exposure, "o", color=colour)
        prices, costs = np.array(solution.path)[np.minimum(range(shown), len(solution.path) - 1)].T
        by_cost.plot(costs, ".-", color=colour, label=f"{name}: {solution.exposure:.3f}×")
        by_price.plot(prices, ".-", color=colour, label=f"{name}: β = {solution.shadow_price:.3f}")
    by_cost.axhline(result.budget_pct, color="black", linestyle="--", linewidth=1, label="budget")
    by_aversion.set(xscale="log", xlabel="risk aversion λ, for returns in percent", ylabel="exposure, × equity")
    by_aversion.set_title("Exposure: free (dotted) and within the budget")
    by_cost.set(title="Primal path", xlabel="iteration", ylabel="expected shortfall, % of equity a day")
    by_price.set(title="Dual path", xlabel="iteration", ylabel="shadow price β")
    for axes in (by_cost, by_price):
        axes.locator_params(axis="x", integer=True)
    for axes in (by_aversion, by_cost, by_price):
        axes.grid(alpha=0.25)
        axes.legend()
    figure.savefig(path, dpi=110)


def _iterations_worth_showing(path: tuple[tuple[float, float], ...], budget: float) -> int:
    return 3 + sum(abs(cost - budget) > budget / 1000 for _, cost in path)
