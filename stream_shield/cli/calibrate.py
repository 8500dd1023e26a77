"""Estimate shortfall rates for the limits file, and the exposure that a risk budget allows.

    stream-shield calibrate prices.csv --budget 2% --plot calibration.png
    stream-shield calibrate --mean 0.146% --deviation 0.76% --budget 2%

The file has a date and a price for each day, in any order. An adjusted close is preferred to a close.
"""

import argparse
import json
from pathlib import Path

from stream_shield.cli.options.tables import add_table_options, table_options_from
from stream_shield.errors import InputError
from stream_shield.training import training_extra

PLOT_FORMATS = (".png", ".svg", ".pdf")
RANGES_PCT = {"mean": (-100, 100), "deviation": (1e-6, 100), "budget": (1e-6, 100)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", type=Path, metavar="PRICES.csv", help="daily prices of one symbol")
    add("--mean", metavar="N%", help="the mean daily return, in place of a file; a negative one as --mean=-0.1%%")
    add("--deviation", metavar="N%", help="its standard deviation")
    add("--budget", default="2%", metavar="N%", help="95%% expected shortfall a day, over equity (default: 2%%)")
    add("--units", choices=["percent", "decimal"], help="of those three, where they have no %% sign")
    add("--risk-aversion", type=float, default=0.02, metavar="λ", help="always for returns in percent (default: 0.02)")
    add("--step-size", type=float, metavar="η", help="of the dual update (default: one that converges)")
    add("--plot", type=Path, metavar="FILE", help=f"draw exposures and the primal-dual path: {', '.join(PLOT_FORMATS)}")
    add("--json", action="store_true", help="print JSON")
    add_table_options(parser, "date=1,price=Close")


def run(args: argparse.Namespace) -> int:
    if [args.mean is None, args.deviation is None] != [args.file is not None] * 2:
        raise InputError("give either a file of prices, or both --mean and --deviation")
    if args.plot and args.plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"--plot takes a file name that ends in one of {', '.join(PLOT_FORMATS)}")
    if not 1e-5 <= args.risk_aversion <= 1e5:
        raise InputError(f"--risk-aversion must be from 0.00001 to 100000, not {args.risk_aversion:g}")
    budget = _percent(args, "budget")
    with training_extra():
        from stream_shield.training.calibration.calibrate import calibrate
        from stream_shield.training.calibration.output import as_data, as_text
        from stream_shield.training.calibration.prices import read_history
        from stream_shield.training.objectives.gaussian import Market

        history = read_history(args.file, table_options_from(args)) if args.file else None
        source = history or Market(mean_pct=_percent(args, "mean"), deviation_pct=_percent(args, "deviation"))
        result = calibrate(source, budget, args.risk_aversion, args.step_size)
        if args.plot:
            from stream_shield.training.calibration.plot import plot_calibration

            plot_calibration(result, args.plot)
    print(json.dumps(as_data(result, history), indent=2) if args.json else as_text(result, history))
    return 0


def _percent(args: argparse.Namespace, name: str) -> float:
    """A number must come with its unit. Taking 0.5 for 0.5% when 50% was meant puts a limit out a hundredfold."""
    text = getattr(args, name).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        raise InputError(f"--{name} takes a number with a decimal point, such as 0.5%, not {text!r}") from None
    if not text.endswith("%") and not args.units:
        raise InputError(f"--{name} {text} could be {number:g}% or {100 * number:g}%: add the % sign, or give --units")
    percent = number if text.endswith("%") or args.units == "percent" else round(100 * number, 12)
    low, high = RANGES_PCT[name]
    if not low <= percent <= high:
        raise InputError(f"--{name} must be from {low:g}% to {high:g}% a day, not {percent:g}%")
    return percent
