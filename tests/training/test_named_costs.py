import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

from stream_shield.errors import InputError
from stream_shield.training import (
    CVaR,
    ExecutionEnv,
    LagrangianReward,
    Leverage,
    RealisedRisk,
    RegimeEnv,
    ShadowPrice,
    ShieldWrapper,
    Volatility,
)


def infos(env, action, steps=1):
    env.reset(seed=0)
    return [env.step(np.array([action]))[4] for _ in range(steps)]


def shielded_risk():
    return ShieldWrapper(RealisedRisk(ExecutionEnv(), CVaR()), max_order_size=100)


@pytest.mark.parametrize("stack", [shielded_risk, lambda: RealisedRisk(ShieldWrapper(ExecutionEnv()), CVaR())])
def test_one_price_on_two_costs_is_refused_in_either_order(stack):
    with pytest.raises(InputError, match=r"'cvar' and 'interceptions'.*budgets="):
        infos(LagrangianReward(stack(), ShadowPrice(2, 0.1)), 50.0)


def test_each_named_cost_moves_its_own_price_and_all_are_charged():
    risk, interceptions = ShadowPrice(0.5, 1, window=10), ShadowPrice(0.25, 1, window=10)
    env, plain = (
        LagrangianReward(shielded_risk(), budgets={"cvar": risk, "interceptions": interceptions}),
        shielded_risk(),
    )
    costs = [info["costs"] for info in infos(plain, 250.0, 10)]
    last = infos(env, 250.0, 10)[-1]
    cvar = np.mean([cost["cvar"] for cost in costs])
    assert cvar > 1
    assert last["shadow_prices"] == approx({"cvar": cvar - 0.5, "interceptions": 0.75})
    _, reward, _, _, info = plain.step(np.array([250.0]))
    assert env.step(np.array([250.0]))[1] == approx(reward - (cvar - 0.5) * info["costs"]["cvar"] - 0.75)


def test_two_risks_keep_their_own_costs_and_one_name_cannot_serve_both():
    inner = RealisedRisk(RegimeEnv(), Leverage())
    (info,) = infos(RealisedRisk(inner, Volatility()), 3)
    assert info["costs"] == {"leverage": 3, "volatility": 0}
    with pytest.raises(InputError, match="name="):
        infos(RealisedRisk(inner, Volatility(), name="leverage"), 3)


def test_a_budget_for_a_cost_that_is_not_there_is_refused_with_those_that_are():
    with pytest.raises(InputError, match=r"no cost 'CVaR'.*'cvar' and 'interceptions'"):
        infos(LagrangianReward(shielded_risk(), budgets={"CVaR": ShadowPrice(2, 0.1)}), 50.0)


def test_prices_that_cannot_be_told_apart_are_refused():
    price = ShadowPrice(2, 0.1)
    for arguments in {}, {"price": price, "budgets": {"a": price}}, {"budgets": {"a": price, "b": {"calm": price}}}:
        with pytest.raises(InputError, match="price"):
            LagrangianReward(RegimeEnv(), **arguments)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_in_other_processes_move_and_pay_one_price(context):
    price = ShadowPrice(budget=2, step_size=0.5, window=2)
    # Unlike a function of this file, a partial of the package's own class can be found by a spawned worker.
    make = partial(LagrangianReward, RegimeEnv(risk=Leverage()), price)
    envs = gym.vector.AsyncVectorEnv([make] * 2, context=context)
    try:
        envs.reset(seed=0)
        for _ in range(100):
            envs.step(np.array([[1.0], [5.0]]))
        assert (price.beta, len(price.path), price.path[-1]) == (50, 100, (49.5, 3))
        assert envs.step(np.full((2, 1), 2.0))[4]["shadow_price"].tolist() == [50, 50]
    finally:
        envs.close()


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda price: pickle.loads(pickle.dumps(price))])
def test_a_saved_price_carries_on_from_where_it_was_and_leaves_the_original_alone(copied):
    price = ShadowPrice(budget=2, step_size=1, window=2)
    for cost in 3, 5, 6:
        price.observe(cost)
    saved = copied(price)
    saved.observe(8)
    assert (price.beta, saved.beta, list(saved.path)) == (2, 7, [(0, 4), (2, 7)])
