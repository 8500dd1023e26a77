import json
import subprocess
import sys
import tomllib
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from stream_shield.cli.main import main
from stream_shield.errors import InputError
from stream_shield.training import RegimeEnv
from stream_shield.training.calibration import prices
from stream_shield.training.calibration.prices import read_history
from stream_shield.training.calibration.regimes import fit_regimes
from stream_shield.training.calibration.shortfall import estimate_shortfall

WORKED_EXAMPLE = ["--mean", "0.146%", "--deviation", "0.76%"]
RETURNS = [-6.0, *[1.0, -1.0] * 9, 2.0] * 10
"""200 days whose worst ten lose 6% and best ten gain 2%. The mean is -0.2, and the squares about it sum to 572."""


def rows(returns=RETURNS, every=1):
    closes = 5000 * np.cumprod([1, *(1 + np.array(returns) / 100)])
    return [(date(2020, 1, 1) + timedelta(day * every), close) for day, close in enumerate(closes.tolist())]


def plain(table):
    return ["Date,Close", *(f"{day},{close}" for day, close in table)]


@pytest.fixture
def saved(tmp_path):
    def save(lines):
        (path := tmp_path / "prices.csv").write_text("\n".join(lines))
        return path

    return save


@pytest.fixture
def calibrate(capsys):
    def run(*args):
        status = main(["calibrate", *map(str, args)])
        out, err = capsys.readouterr()
        return status, out or err

    return run


def test_the_worked_example_is_printed_with_lines_that_paste_into_the_limits(calibrate):
    status, text = calibrate(*WORKED_EXAMPLE)
    figures = dict(line.rsplit(maxsplit=1) for line in text.splitlines() if " " in line.strip())
    labels = ("free optimum", "optimum in budget", "its shortfall, a day", "the budget", "shadow price β", "implied λ")
    assert (status, [figures[label] for label in labels]) == (
        0,
        ["6.32×", "1.407×", "2.00%", "binds", "0.080", "0.090"],
    )
    assert tomllib.loads(text[text.index("#") : text.index("Note")]) == {
        "shortfall_long": 0.0142166,
        "shortfall_short": 0.0171366,
        "max_expected_shortfall": 0.02,
    }


def test_the_printed_limits_are_no_finer_than_the_engine_s_nine_places(calibrate):
    _, text = calibrate("--mean", "0%", "--deviation", "0.00123456%", "--budget", "1.23456789123%")
    printed = tomllib.loads(text[text.index("# For the limits file") :].partition("Note:")[0])
    assert printed == {
        "shortfall_long": 2.5465e-05,
        "shortfall_short": 2.5465e-05,
        "max_expected_shortfall": 0.012345679,
    }


def test_decimals_and_percent_give_the_same_answer(calibrate):
    decimals = calibrate("--mean", 0.00146, "--deviation", 0.0076, "--budget", 0.02, "--units", "decimal", "--json")
    assert decimals == calibrate("--mean", 0.146, "--deviation", 0.76, "--units", "percent", "--json")
    assert decimals == calibrate(*WORKED_EXAMPLE, "--json")


def test_the_more_cautious_estimate_is_recommended_on_each_side(calibrate, saved):
    found = json.loads(calibrate(saved(plain(rows())), "--json")[1])
    spread = 2.0627128 * (572 / 199) ** 0.5
    long, short = found["shortfall"].values()
    assert (long["history"]["pct"], long["gaussian"]["pct"]) == approx((6, spread + 0.2))
    assert (short["history"]["pct"], short["gaussian"]["pct"]) == approx((2, spread - 0.2))
    assert (found["limits"]["shortfall_long"], found["limits"]["shortfall_short"]) == (0.06, 0.0329712)
    assert found["markets"]["overall"]["cap_long"] == approx(1 / 3)


def test_the_bootstrap_interval_has_the_width_that_theory_gives():
    history, gaussian = estimate_shortfall(np.random.default_rng(0).normal(size=4000), side=1)
    low, high = gaussian.interval_pct
    # kσ − μ has a standard error of √((k² / 2 + 1) / n) = 0.028.
    assert high - low == approx(2 * 1.96 * 0.028, rel=0.2)
    assert history.interval_pct[0] < 2.0627 < history.interval_pct[1]


def test_the_regimes_of_the_example_environment_are_recovered_and_plotted(calibrate, saved, tmp_path):
    env = RegimeEnv()
    env.reset(seed=0)
    path = saved(plain(rows([env.step([1])[1] for _ in range(2000)])))
    markets = json.loads(calibrate(path, "--json", "--plot", tmp_path / "plot.svg")[1])["markets"]
    assert [markets[name]["deviation_pct"] for name in ("calm", "turbulent")] == approx([0.76, 2], rel=0.07)
    assert [markets[name]["stay"] for name in ("calm", "turbulent")] == approx([0.98, 0.95], abs=0.02)
    assert f"calm: β = {markets['calm']['shadow_price']:.3f}" in (tmp_path / "plot.svg").read_text("utf-8")


def test_no_regimes_are_invented_for_steady_returns_or_a_price_that_often_stands_still():
    steady = np.random.default_rng(0).normal(size=300)
    assert fit_regimes(steady) == {}
    assert fit_regimes(np.where(np.arange(300) % 50 < 25, 0, steady)) == {}


@pytest.mark.parametrize(
    "lines",
    [
        plain(rows()[::-1]),
        ["Date,Close", *(f"{day.month}/{day.day}/{day.year},{close}" for day, close in rows())],
        ["Date,Close,Adj Close", *(f"{day},1,{close}" for day, close in rows())],
        ["Date,Close/Last", *(f'{day},"${close:,.9f}"' for day, close in rows())],
        ["DATE;PRICE", *(f"{day:%d.%m.%Y};{close}".replace(".", ",").replace(",", ".", 2) for day, close in rows())],
        ["Prices of X", "", *plain(rows()), "2021-01-01,null", "", "2021-01-02,NaN"],
        plain(rows() + rows()[:5]),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_returns(lines, saved):
    assert read_history(saved(lines)).returns_pct == approx(RETURNS)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (plain(rows()[:200]), "200 prices, too few"),
        (plain(rows(every=7)), "not daily"),
        (plain(rows([0.0] * 200)), "no risk"),
        ([*plain(rows()), "2020-01-05,7"], "line 203.*2020-01-05 has a second price"),
        ([*plain(rows()), "2020-01-05 10:00,7"], "several prices on 2020-01-05"),
        ([*plain(rows()), "2021-01-01,0"], "line 203.*no price"),
        ([*plain(rows()), ",7"], "no date"),
        (["Date,Ticker,Close", "2020-01-01,A,1", "2020-01-02,B,1"], "'B' follows 'A'"),
        (["Date,Close", "1/2/2020,1", "1/3/2020,2"], "ambiguous.*--date-order"),
    ],
)
def test_a_history_that_would_give_a_wrong_daily_figure_is_refused_with_the_cause(lines, message, saved):
    with pytest.raises(InputError, match=message):
        read_history(saved(lines))


def test_a_history_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(prices, "MAX_PRICES", 100)
    with pytest.raises(InputError, match=r"line 102.*limit of 100"):
        read_history(saved(plain(rows())))


def test_filled_in_weekends_are_pointed_out(saved):
    assert "stands still on 29%" in read_history(saved(plain(rows([1, -1, 2, -2, 1, 0, 0] * 30)))).notes[0]


def test_a_likely_split_and_a_long_gap_are_pointed_out(saved):
    table = rows([*RETURNS, -50.0])
    gap, split = read_history(saved(plain([*table, (date(2020, 9, 1), table[-1][1])]))).notes
    assert "43 days after 2020-07-20" in gap
    assert "-50% on 2020-07-20" in split


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["--mean", "0.146", "--deviation", "0.76%"], 2, "could be 0.146% or 14.6%"),
        (["--mean", "0.146%"], 2, "both --mean and --deviation"),
        (["prices.csv", *WORKED_EXAMPLE], 2, "either a file"),
        (["--mean", "8%", "--deviation", "1%"], 2, "never loses"),
        ([*WORKED_EXAMPLE, "--budget", "nan%"], 2, "--budget must be"),
        ([*WORKED_EXAMPLE, "--plot", "plot.docx"], 2, ".png"),
        ([*WORKED_EXAMPLE, "--step-size", "0.1"], 1, "diverges"),
    ],
)
def test_bad_arguments_get_a_message_and_no_figures(args, status, message, calibrate):
    found, text = calibrate(*args)
    assert (found, message in text, text.count("\n")) == (status, True, 1)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    "use",
    [
        f"from stream_shield.cli.main import main; sys.exit(main({['calibrate', *WORKED_EXAMPLE]}))",
        "from stream_shield.training import ShieldWrapper",
    ],
)
def test_without_the_extra_the_message_is_the_install_command(use):
    done = python(f"import sys; sys.modules.update(gymnasium=None, numpy=None); {use}")
    assert done.returncode == 1
    assert 'is not installed: run `pip install ".[training]"` in a clone' in done.stderr.splitlines()[-1]
