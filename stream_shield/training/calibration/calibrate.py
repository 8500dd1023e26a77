"""From a market or a price history to shortfall rates, exposure caps and shadow prices."""

from dataclasses import dataclass

from stream_shield.errors import InputError
from stream_shield.training.calibration.prices import History
from stream_shield.training.calibration.shortfall import Estimate, estimate_shortfall, market_of
from stream_shield.training.objectives.gaussian import Market
from stream_shield.training.objectives.primal_dual import Solution, solve_exposure

SIDES = {"long": 1, "short": -1}


@dataclass(frozen=True)
class Shortfall:
    gaussian: Estimate
    history: Estimate | None = None

    @property
    def recommended_pct(self) -> float:
        """The more cautious one. The Gaussian formula usually understates real tails, but a short history can too."""
        return max(self.gaussian.pct, (self.history or self.gaussian).pct)


@dataclass(frozen=True)
class Sizing:
    """What the budget allows in one market."""

    market: Market
    caps: dict[str, float | None]
    """By side. None where even the worst days gain, so that the budget sets no cap."""
    solution: Solution
    share_of_days: float = 1.0
    stay: float | None = None


@dataclass(frozen=True)
class Calibration:
    budget_pct: float
    risk_aversion: float
    shortfall: dict[str, Shortfall]
    sizings: dict[str, Sizing]
    """`overall` at the recommended rates, then each regime at its own Gaussian rates."""
    notes: list[str]

    @property
    def limits(self) -> dict[str, float]:
        """As the limits file takes them: decimals of at most nine places. A tiny rate is not rounded to zero."""
        rates = {side: float(f"{rate.recommended_pct / 100:.6g}") for side, rate in self.shortfall.items()}
        return {f"shortfall_{side}": rate and max(1e-9, round(rate, 9)) for side, rate in rates.items()}


def calibrate(
    source: Market | History, budget_pct: float, risk_aversion: float, step_size: float | None = None
) -> Calibration:
    def size(market: Market, rates: dict[str, float], share: float = 1.0, stay: float | None = None) -> Sizing:
        held = rates["long" if market.side > 0 else "short"]
        caps = {side: budget_pct / rate if rate > 0 else None for side, rate in rates.items()}
        return Sizing(market, caps, solve_exposure(market, risk_aversion, budget_pct, held, step_size), share, stay)

    if isinstance(source, Market):
        overall = source
        shortfall = {side: Shortfall(Estimate(rate)) for side, rate in _gaussian_rates(source).items()}
    else:
        overall = market_of(source.returns_pct)
        estimates = {side: estimate_shortfall(source.returns_pct, sign) for side, sign in SIDES.items()}
        shortfall = {side: Shortfall(gaussian, history) for side, (history, gaussian) in estimates.items()}
    recommended = {side: rate.recommended_pct for side, rate in shortfall.items()}
    if min(recommended.values()) <= 0:
        raise InputError(
            f"with a mean of {overall.mean_pct:.4g}% and a deviation of {overall.deviation_pct:.4g}% a day, one side "
            "never loses and would have no cap: check that both are daily and in the same units"
        )
    sizings = {"overall": size(overall, recommended)}
    if isinstance(source, Market):
        notes = ["The Gaussian formula understates real tails. Calibrate on a price history if you have one."]
        return Calibration(budget_pct, risk_aversion, shortfall, sizings, notes)

    from stream_shield.training.calibration.regimes import fit_regimes  # statsmodels is slow to load

    for name, regime in fit_regimes(source.returns_pct).items():
        sizings[name] = size(regime.market, _gaussian_rates(regime.market), regime.share_of_days, regime.stay)
    notes = [] if len(sizings) > 1 else ["The returns show no distinct calm and turbulent regimes."]
    return Calibration(budget_pct, risk_aversion, shortfall, sizings, source.notes + notes)


def _gaussian_rates(market: Market) -> dict[str, float]:
    return {side: market.shortfall_pct(sign) for side, sign in SIDES.items()}
