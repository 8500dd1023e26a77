"""Runs a policy and the baselines on the same windows, as recorded and under each stress."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from stream_shield.errors import InputError
from stream_shield.files.quotes import QuoteFile
from stream_shield.model.exact import SECOND, exact, micros
from stream_shield.training.evaluation.episodes import play, reset_options
from stream_shield.training.evaluation.gate import CRITERIA, FEWEST_WINDOWS, judge
from stream_shield.training.evaluation.policies import BUILT_IN, CheckedPolicy, Policy, built_in, import_policy
from stream_shield.training.evaluation.result import Evaluation, Source, Task
from stream_shield.training.evaluation.scores import Outcome, Scenario, score_of
from stream_shield.training.evaluation.stress import STRESSES, Window
from stream_shield.training.fill_model import FillModel
from stream_shield.training.quote_env import QuoteEnv
from stream_shield.training.seat import Seat
from stream_shield.version import __version__

MAX_WINDOWS = 10_000
MAX_STEPS = 100_000


def evaluate(
    policy: str | Policy,
    quotes: QuoteFile | Path | str,
    limits: Path | str,
    task: Task,
    *,
    fills: FillModel | None = None,
    stress: bool = False,
    thresholds: Mapping[str, float] | None = None,
) -> Evaluation:
    """`policy` is a callable, its `module:callable` name, or a built-in's name. `thresholds` has keys of `CRITERIA`."""
    thresholds, fills = thresholds or {}, fills or FillModel()
    seat = Seat(limits, task.account, task.symbol)
    _check(task, seat, thresholds)
    name = policy if isinstance(policy, str) else f"{policy.__module__}:{getattr(policy, '__name__', 'policy')}"
    own = None if name in BUILT_IN else import_policy(policy) if isinstance(policy, str) else policy
    if own is None and task.choices is not None:
        raise InputError(f"{name} proposes any quantity, and takes no --choices")
    if not isinstance(quotes, QuoteFile):
        quotes = QuoteFile(Path(quotes), task.symbol, default_symbol=seat.symbol)
    with quotes.path.open("rb") as file:
        quotes_hash = hashlib.file_digest(file, "sha256").hexdigest()

    task = replace(task, account=seat.account, symbol=seat.symbol)
    trial = _Trial(name, own, quotes, seat, task, fills)
    starts = trial.window_starts(fewest=FEWEST_WINDOWS if thresholds else 2)
    scenarios = [trial.run(market, starts) for market in ("recorded", *(STRESSES if stress else ()))]
    verdicts = judge(scenarios, thresholds)
    return Evaluation(
        release=__version__,
        policy=name,
        task=task,
        fill_model={"model": type(fills).__name__} | asdict(fills),
        quotes=Source(quotes.path.name, quotes_hash),
        limits=Source(Path(limits).name, hashlib.sha256(seat.limits.text.encode()).hexdigest()),
        window_starts=starts,
        notes=[*quotes.notes, *_notes(task, seat, len(starts))],
        scenarios=scenarios,
        gate=verdicts,
        passed=all(verdict.passed for verdict in verdicts) if verdicts else None,
    )


class _Trial:
    """Every policy meets the same quotes, faults and seed in a window, so that their differences can be paired."""

    def __init__(
        self, name: str, own: Policy | None, quotes: QuoteFile, seat: Seat, task: Task, fills: FillModel
    ) -> None:
        self._task, self._seat, self._file = task, seat, quotes.path
        terms: dict[str, Any] = {
            "limits": seat.limits,
            "account": seat.account,
            "symbol": seat.symbol,
            "side": task.side,
            "qty": task.qty,
            "seconds": task.over_sec,
            "step_sec": task.step_sec,
            "must_complete": task.must_complete,
            "max_participation": task.max_participation,
            "max_gap_sec": task.max_gap_sec,
            "fills": fills,
        }
        self._env = env = QuoteEnv(quotes, period=task.period, test_share=task.test_share, **terms)
        self._players: dict[str, tuple[QuoteEnv, Policy]] = {}
        """The evaluated policy comes first."""
        if own is not None:
            own_env = QuoteEnv(env.recording, period="all", choices=task.choices, **terms)
            self._players[name] = own_env, CheckedPolicy(own, None if task.choices is None else len(task.choices))
        for each in sorted(BUILT_IN, key=lambda each: each != name):
            self._players[each] = env, built_in(each, task, seat.book_limits.lot_size)

    def window_starts(self, fewest: int) -> list[int]:
        task, starts = self._task, self._env.starts()
        if len(starts) < fewest:
            times = self._env.recording.times
            part = "" if task.period == "all" else f"the {task.period} period of "
            needs = f"a gate needs {fewest}" if fewest > 2 else f"an interval needs {fewest}"
            raise InputError(
                f"{part}{self._file} has room for {len(starts)} windows of {task.over_sec:g} s, and {needs}. Its "
                f"{len(times):,} quotes span {(times[-1] - times[0]) / SECOND if times else 0:,.0f} s. A window starts "
                f"at a usable price, lies in the book's session, and has no pause over {task.max_gap_sec:g} s. "
                f"Give more quotes or a shorter --over{', or --period all' * bool(part)}"
            )
        places = np.linspace(0, len(starts) - 1, min(len(starts), task.max_windows))
        return [starts[round(place)] for place in places]

    def run(self, market: str, starts: list[int]) -> Scenario:
        task, stress, seeds = self._task, STRESSES.get(market), np.random.default_rng(self._task.seed)
        outcomes: dict[str, list[Outcome]] = {name: [] for name in self._players}
        for number, start in enumerate(starts, 1):
            seed = int(seeds.integers(2**63))
            window = Window(start, start + micros(task.over_sec), task.side, self._seat.book_limits)
            options = reset_options(self._env.recording, window, stress, seed)
            for name, (env, policy) in self._players.items():
                try:
                    outcomes[name].append(play(env, policy, task, options, seed))
                except InputError as error:
                    raise InputError(f"policy {name}, {market} window {number}: {error}") from error
        name, *baselines = outcomes
        own = score_of(name, outcomes[name])
        description = stress.description if stress else "the quotes as they are in the file"
        return Scenario(market, description, own, [score_of(each, outcomes[each], own) for each in baselines])


def _check(task: Task, seat: Seat, thresholds: Mapping[str, float]) -> None:
    sizes = {"the quantity": task.qty, "--over": task.over_sec, "--step": task.step_sec, "--max-gap": task.max_gap_sec}
    for name, size in sizes.items():
        if not 1e-6 <= size <= 1e12:
            raise InputError(f"{name} must be from 0.000001 to 1e12, not {size:g}")
    if task.over_sec / task.step_sec > MAX_STEPS:
        raise InputError(f"a window may have {MAX_STEPS:,} steps: give a longer --step")
    if not (fewest := FEWEST_WINDOWS if thresholds else 2) <= task.max_windows <= MAX_WINDOWS:
        raise InputError(f"--windows must be from {fewest} to {MAX_WINDOWS:,}{' for a gate' * bool(thresholds)}")
    if not (task.seed >= 0 and 0 <= task.urgency <= 1e6):
        raise InputError("--seed and --urgency must be finite, and 0 or more")
    for name, threshold in thresholds.items():
        if name not in CRITERIA or not isfinite(threshold):
            raise InputError(f"{name} = {threshold} is no threshold: give a number for one of {', '.join(CRITERIA)}")
    if (horizon := _horizon_sec(task, seat)) >= task.over_sec:
        raise InputError(
            f"terminal_horizon_sec is {horizon:g}, so clearance would replace every proposal of a {task.over_sec:g} s "
            "window, and all policies would trade alike: lower that limit, or give a longer --over or --no-clearance"
        )


def _horizon_sec(task: Task, seat: Seat) -> float:
    """For how long before its end clearance works the parent."""
    limits = seat.book_limits
    return limits.terminal_horizon / SECOND if task.must_complete and limits.clears else 0.0


def _notes(task: Task, seat: Seat, windows: int) -> list[str]:
    notes = []
    if windows < FEWEST_WINDOWS:
        notes.append(f"With under {FEWEST_WINDOWS} windows, the interval and the CVaR are rough.")
    if task.step_sec >= task.over_sec:
        notes.append("A window has only one step, so the baselines trade alike. Give a shorter --step.")
    if (horizon := _horizon_sec(task, seat)) >= task.step_sec:
        notes.append(f"In a window's last {horizon:g} s, clearance turns each proposal into a slice.")
    if exact(task.qty) > seat.book_limits.max_order_size * -(-micros(task.over_sec) // micros(task.step_sec)):
        notes.append("At one order of max_order_size a step, no policy can fill the parent by itself.")
    return notes
