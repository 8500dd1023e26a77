import math
from itertools import cycle

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

from stream_shield.errors import InputError
from stream_shield.training import (
    CVaR,
    EpisodeCVaR,
    EpisodeMeanVariance,
    EpisodeRisk,
    ExecutionEnv,
    LagrangianReward,
    Leverage,
    ShadowPrice,
    ShieldWrapper,
)


class Scripted(gym.Env):
    """Pays each episode's rewards in turn, and then starts again."""

    action_space = observation_space = gym.spaces.Discrete(1)

    def __init__(self, *episodes):
        self.episodes = cycle(episodes)

    def reset(self, **_):
        self.rewards = list(next(self.episodes))
        return 0, {}

    def step(self, action):
        return 0, self.rewards.pop(0), not self.rewards, False, {}


def play(env, episodes, action=0):
    """Each episode's return, and the last step's info."""
    returns = []
    for seed in range(episodes):
        env.reset(seed=seed)
        steps = [env.step(action)]
        while not any(steps[-1][2:4]):
            steps.append(env.step(action))
        returns.append(sum(step[1] for step in steps))
    return returns, steps[-1][4]


def one_bad_episode_in_ten():
    return Scripted(*[(-1, -1)] * 9, (-5, -15))


def test_swings_that_cancel_within_an_episode_are_no_risk():
    assert play(EpisodeMeanVariance(Scripted((9, -10), (-50, 49)), 1.0), 4)[0] == [-1] * 4


def test_mean_variance_charges_the_squared_distance_from_the_mean_shortfall():
    assert play(EpisodeMeanVariance(Scripted((-1, -1), (-4, -6)), 0.5), 2)[0] == [-2, -10 - 0.5 * 4**2]


def test_cvar_charges_the_mean_of_the_worst_episodes():
    returns, _ = play(EpisodeCVaR(one_bad_episode_in_ten(), 0.5, confidence=0.8, window=10), 20)
    assert -np.mean(returns[10:]) == approx(3.8 + 0.5 * (20 + 2) / 2)


def test_a_budget_on_episodes_moves_once_an_episode_by_their_risk_alone():
    price = ShadowPrice(budget=8, step_size=0.1, window=10)
    inner = EpisodeMeanVariance(one_bad_episode_in_ten(), 3.0)
    returns, info = play(LagrangianReward(EpisodeRisk(inner, CVaR(0.8, window=10)), price), 20)
    assert np.array(price.path) == approx(np.array([(0, 11), (0.3, 11)]))
    assert (info["episode_shortfall"], info["shadow_prices"]) == (20, {"episode_cvar": approx(0.6)})
    unpriced, _ = play(EpisodeMeanVariance(one_bad_episode_in_ten(), 3.0), 20)
    assert np.mean(unpriced[10:]) - np.mean(returns[10:]) == approx(0.3 * 11)


def test_the_shields_penalties_are_paid_but_are_no_part_of_the_shortfall():
    def played(penalty):
        shielded = ShieldWrapper(ExecutionEnv(), max_order_size=100, penalty_lambda=penalty)
        (paid,), info = play(EpisodeMeanVariance(shielded, 1.0), 1, np.array([250.0]))
        return paid, info["episode_shortfall"]

    (free, shortfall), (penalised, same) = played(0), played(10)
    assert (free, same, penalised) == approx((-shortfall, shortfall, free - 30 * 10))


def test_a_time_limit_counts_inside_the_wrapper_and_is_refused_outside_it():
    limited = EpisodeCVaR(gym.wrappers.TimeLimit(Scripted((-1, -2, -4)), 2), 1.0)
    assert play(limited, 101)[1]["episode_shortfall"] == 3
    with pytest.raises(InputError, match="TimeLimit"):
        play(gym.wrappers.TimeLimit(EpisodeCVaR(Scripted((-1, -2, -4)), 1.0), 2), 101)


def test_what_has_no_shortfall_is_refused():
    with pytest.raises(InputError, match="finite"):
        play(EpisodeCVaR(Scripted((math.nan, 0)), 1.0), 1)
    with pytest.raises(InputError, match="RealisedRisk"):
        EpisodeRisk(Scripted((0,)), Leverage())
