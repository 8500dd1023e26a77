"""A calibration as text for people and as data for programs. Every figure carries its unit."""

from dataclasses import asdict
from typing import Any

from stream_shield.files.text import printable
from stream_shield.training.calibration.calibrate import Calibration, Sizing
from stream_shield.training.calibration.prices import History
from stream_shield.training.calibration.shortfall import Estimate


def as_data(result: Calibration, history: History | None) -> dict[str, Any]:
    return {
        "history": history
        and {"returns": len(history.returns_pct), "first": str(history.first), "last": str(history.last)},
        "budget_pct": result.budget_pct,
        "risk_aversion": result.risk_aversion,
        "shortfall": {
            side: asdict(rate) | {"recommended_pct": rate.recommended_pct} for side, rate in result.shortfall.items()
        },
        "markets": {name: _sizing_data(sizing) for name, sizing in result.sizings.items()},
        "limits": result.limits | {"max_expected_shortfall": _budget_ratio(result)},
        "notes": result.notes,
    }


def as_text(result: Calibration, history: History | None) -> str:
    lines = []
    if history:
        column = f" of {printable(history.column)}" if history.column else ""
        lines += [f"{len(history.returns_pct):,} daily returns{column}, {history.first} to {history.last}", ""]
    rates = result.shortfall.values()
    shortfall = [
        ["95% expected shortfall, a day", *result.shortfall],
        *([["from history", *(_estimate(rate.history) for rate in rates if rate.history)]] if history else []),
        ["Gaussian", *(_estimate(rate.gaussian) for rate in rates)],
        ["recommended (the larger)" if history else "recommended", *(f"{r.recommended_pct:.3f}%" for r in rates)],
    ]
    columns = [_sizing_text(sizing) for sizing in result.sizings.values()]
    sizings = [["", *result.sizings], *([label, *(column[label] for column in columns)] for label in columns[0])]
    lines += _aligned(shortfall)
    lines += ["In brackets: the 95% bootstrap interval."] if history else []
    lines += ["", f"Budget {result.budget_pct:g}% of equity a day; λ = {result.risk_aversion:g} for returns in percent"]
    lines += _aligned(sizings)
    lines += ["Overall is at the recommended rates; a regime is at its own Gaussian rates."] if len(columns) > 1 else []
    lines += ["", "# For the limits file, as decimals. In the symbol's table:"]
    lines += [f"{key} = {value}" for key, value in result.limits.items()]
    lines += ["# In the account's table, beside equity:", f"max_expected_shortfall = {_budget_ratio(result)}"]
    return "\n".join(lines + [""] * bool(result.notes) + [f"Note: {note}" for note in result.notes])


def _budget_ratio(result: Calibration) -> float:
    return round(result.budget_pct / 100, 9)


def _sizing_data(sizing: Sizing) -> dict[str, Any]:
    solution = asdict(sizing.solution)
    solution["iterations"], solution["shortfall_pct"] = len(solution.pop("path")), solution.pop("cost")
    caps = {f"cap_{side}": cap for side, cap in sizing.caps.items()}
    return asdict(sizing.market) | {"share_of_days": sizing.share_of_days, "stay": sizing.stay} | caps | solution


def _sizing_text(sizing: Sizing) -> dict[str, str]:
    market, solution = sizing.market, sizing.solution
    return {
        "mean, a day": f"{market.mean_pct:.4f}%",
        "deviation, a day": f"{market.deviation_pct:.4f}%",
        "share of days": f"{sizing.share_of_days:.0%}",
        **{f"exposure cap, {side}": f"{cap:.3f}×" if cap else "none" for side, cap in sizing.caps.items()},
        "free optimum": f"{solution.free_exposure:.2f}×",
        "optimum in budget": f"{solution.exposure:.3f}×",
        "its shortfall, a day": f"{solution.cost:.2f}%",
        "the budget": "binds" if solution.binds else "is slack",
        "shadow price β": f"{solution.shadow_price:.3f}",
        "implied λ": f"{solution.implied_risk_aversion:.3f}",
    }


def _estimate(estimate: Estimate) -> str:
    interval = " ({:.3f} to {:.3f})".format(*estimate.interval_pct) if estimate.interval_pct else ""
    return f"{estimate.pct:.3f}%{interval}"


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
