import math
from itertools import pairwise
from math import cosh, sinh, tanh

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx

from stream_shield.errors import InputError
from stream_shield.training import AlmgrenChrissEnv, EpisodeMeanVariance
from stream_shield.training.almgren_chriss import AlmgrenChriss, share_left

PAPER = AlmgrenChriss()
FINER = AlmgrenChriss(steps=8, duration=2)


def frontier(market, risk_aversion):
    """The paper's closed form for the mean and the variance of shortfall on the best schedule."""
    x, t, tau, sigma = market.qty, market.duration, market.duration / market.steps, market.volatility
    eta = market.temporary_impact - market.permanent_impact * tau / 2
    k = math.acosh(1 + risk_aversion * sigma**2 / eta * tau**2 / 2) / tau
    impact = tanh(k * tau / 2) * (tau * sinh(2 * k * t) + 2 * t * sinh(k * tau)) / (2 * tau**2 * sinh(k * t) ** 2)
    risk = (tau * sinh(k * t) * cosh(k * (t - tau)) - t * sinh(k * tau)) / (sinh(k * t) ** 2 * sinh(k * tau))
    return market.permanent_impact * x**2 / 2 + market.half_spread * x + eta * x**2 * impact, sigma**2 * x**2 * risk / 2


@pytest.mark.parametrize("market", [PAPER, FINER])
def test_the_trajectory_lies_on_the_papers_frontier(market):
    best = market.trajectory(1e-6)
    assert (market.mean_shortfall(best), market.shortfall_variance(best)) == approx(frontier(market, 1e-6))


def test_urgency_runs_from_a_twap_to_trading_at_once():
    assert PAPER.urgency(1e-6) == approx(3, abs=0.05)
    assert PAPER.trajectory(0) == approx([1e6, 8e5, 6e5, 4e5, 2e5, 0])
    assert [share_left(elapsed, 3) for elapsed in (-1, 0.5, 2)] == approx([1, sinh(1.5) / sinh(3), 0])
    assert [share_left(elapsed, 1e9) for elapsed in (0, 0.01)] == [1, 0]


@pytest.mark.parametrize("bad", [{"steps": 2.5}, {"qty": -1}, {"volatility": math.nan}, {"permanent_impact": 1}])
def test_a_market_that_has_no_best_schedule_is_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        AlmgrenChriss(**bad)


@pytest.mark.parametrize("market", [PAPER, FINER])
def test_the_simulated_shortfall_and_objective_match_the_closed_form_within_sampling_error(market):
    episodes, (mean, variance) = 5000, frontier(market, 1e-6)
    actions = [[1 - after / before] for before, after in pairwise(market.trajectory(1e-6))]
    env, shortfalls, returns = EpisodeMeanVariance(AlmgrenChrissEnv(market), 1e-6), [], []
    env.reset(seed=0)
    for _ in range(episodes):
        steps = [env.step(action) for action in actions]
        shortfalls.append(steps[-1][4]["episode_shortfall"])
        returns.append(sum(step[1] for step in steps))
        env.reset()
    # Each tolerance is three standard errors.
    assert np.mean(shortfalls) == approx(mean, abs=3 * math.sqrt(variance / episodes))
    assert np.var(shortfalls) == approx(variance, rel=3 * math.sqrt(2 / episodes))
    assert -np.mean(returns) == approx(mean + 1e-6 * variance, abs=3 * np.std(returns) / math.sqrt(episodes))


def test_the_last_step_sells_whatever_is_left():
    env = AlmgrenChrissEnv(AlmgrenChriss(volatility=0))
    env.reset(seed=0)
    assert [env.step([0])[1] for _ in range(5)] == approx([0, 0, 0, 0, -1e6 * (0.0625 + 2.5)])


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_the_environment_passes_gymnasiums_checker():
    check_env(AlmgrenChrissEnv(), skip_render_check=True)
