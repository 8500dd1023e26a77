# /// script
# requires-python = ">=3.11"
# dependencies = ["sb3-contrib", "stream-shield[training]"]
# [tool.uv.sources]
# stream-shield = { path = "..", editable = true }
# ///
"""Trains MaskablePPO on the first 70% of a file's quotes, and evaluates it beside the baselines on the rest.

    uv run benchmarks/trained_against_baselines.py binance binance-btcusdt.csv.gz
    uv run benchmarks/trained_against_baselines.py taq taq-xxx.csv.gz

It trains on both sides, and evaluates each apart, since a trend that flatters a slow buyer punishes a slow seller.
With `--steps 0` it instead times the `evaluate` command on the file.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from sb3_contrib import MaskablePPO

from stream_shield.cli.output import print_table
from stream_shield.training import QuoteEnv, Task, evaluate
from stream_shield.training.evaluation import wording

STEPS_A_WINDOW = 10
LIMITS = """
[defaults]
max_order_size = {qty}
max_inventory = {qty}
max_cumulative_qty = inf
max_daily_qty = inf
max_order_value = inf
terminal_horizon_sec = {horizon}
clearance_interval_sec = {interval}
penalty_lambda = 0.1
{book}
[accounts.desk]
policies = ["ppo"]
[accounts.desk.symbols.{symbol}]
"""


class Setting(NamedTuple):
    symbol: str
    qty: float
    over_sec: float
    book: str


SETTINGS = {
    "binance": Setting("BTCUSDT", 5, 4, "tick_size = 0.1\nlot_size = 0.001\nmax_spread = 5"),
    "taq": Setting("XXX", 2000, 100, 'tick_size = 0.01\nlot_size = 1\nmax_spread = 0.1\nsession = "XNYS"'),
}


def train(env: QuoteEnv, steps: int, seed: int):
    model = MaskablePPO("MlpPolicy", env, n_steps=1000, batch_size=250, gamma=1, learning_rate=1e-3, seed=seed)
    model.learn(steps)

    def ppo(observation, info):
        return model.predict(observation, action_masks=info["action_masks"], deterministic=True)[0]

    return ppo


def time_command(quotes: Path, limits: Path, setting: Setting, flags: list[str]) -> None:
    command = [sys.executable, "-m", "stream_shield", "evaluate", "twap", "--quotes", quotes, "--limits", limits]
    command += ["--buy", setting.qty, "--over", setting.over_sec, "--step", setting.over_sec / STEPS_A_WINDOW]
    started, before = time.perf_counter(), os.times()
    subprocess.run([*map(str, command), "-o", limits.with_suffix(".html"), *flags], check=True, capture_output=True)
    wall, after = time.perf_counter() - started, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    print("evaluate twap", *flags, f"took {wall:.1f} s, and {cpu:.1f} s of CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("setting", choices=SETTINGS)
    parser.add_argument("quotes", type=Path)
    parser.add_argument("--steps", type=int, default=30_000, help="of training; 0 only times the command")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    setting = SETTINGS[args.setting]
    step_sec, even = setting.over_sec / STEPS_A_WINDOW, setting.qty / STEPS_A_WINDOW
    # Wait, cross the spread for a multiple of TWAP's slice, or rest at the near side.
    choices = (0, even, 2 * even, 5 * even, (2 * even, 0))
    with tempfile.TemporaryDirectory() as folder:
        limits = Path(folder, "limits.toml")
        limits.write_text(LIMITS.format(**setting._asdict(), horizon=step_sec / 2, interval=step_sec / 10))
        if not args.steps:
            time_command(args.quotes, limits, setting, [])
            time_command(args.quotes, limits, setting, ["--stress"])
            return
        terms = {"qty": setting.qty, "step_sec": step_sec, "choices": choices}
        ppo = train(QuoteEnv(args.quotes, limits, seconds=setting.over_sec, **terms), args.steps, args.seed)
        for side in ("BUY", "SELL"):
            result = evaluate(ppo, args.quotes, limits, Task(side=side, over_sec=setting.over_sec, **terms))
            print("", *wording.opening(result), sep="\n")
            for table in wording.scores_table(result.scenarios[0]), wording.codes_table(result.scenarios[0]):
                print_table(table.headings, table.rows, figures_from=table.labels)


if __name__ == "__main__":
    main()
