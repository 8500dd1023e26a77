# /// script
# requires-python = ">=3.11"
# dependencies = ["stable-baselines3>=2.7", "stream-shield[training]"]
#
# [tool.uv.sources]
# stream-shield = { path = "..", editable = true }
# ///
"""Trains PPO in Almgren and Chriss's market, and compares its schedule with their optimum. One JSON line a seed.

uv run benchmarks/almgren_chriss_ppo.py mean-variance
uv run benchmarks/almgren_chriss_ppo.py cvar-budget

The learner sees only sampled rewards. Its observation has no price, so its mean action is a fixed schedule, and the
mean and variance of that schedule's shortfall are known exactly.
"""

import argparse
import json
import math
import time

import gymnasium as gym
import numpy as np
import torch
from scipy.optimize import brentq
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from stream_shield.training import (
    AlmgrenChriss,
    AlmgrenChrissEnv,
    CVaR,
    EpisodeMeanVariance,
    EpisodeRisk,
    LagrangianReward,
    ShadowPrice,
)
from stream_shield.training.objectives.gaussian import gaussian_shortfall

MARKET, RISK_AVERSION, CVAR_BUDGET = AlmgrenChriss(), 1e-6, 2.3e6
ENVS, ROLLOUT = 32, 2560


def for_ppo(env):
    """Rewards in millions. An untrained policy sells a fifth of what is left at each step, which is far too slow."""
    env = gym.wrappers.TransformReward(env, lambda reward: reward / 1e6)
    return gym.wrappers.TransformAction(env, lambda action: 0.2 + action, gym.spaces.Box(-0.2, 0.8, (1,)))


def trained_schedule(objective, seed, steps):
    envs = DummyVecEnv([lambda: for_ppo(objective(AlmgrenChrissEnv(MARKET)))] * ENVS)
    # The risk is charged on the last step, and depends on all the steps before it. So nothing is discounted, and the
    # critic, which cannot see the shortfall so far, is not trusted to stand in for the rest of an episode.
    model = PPO(
        "MlpPolicy", envs, gamma=1.0, gae_lambda=1.0, n_steps=ROLLOUT // ENVS, batch_size=640, n_epochs=2,
        learning_rate=lambda left: 0.01 * max(left, 0.05), policy_kwargs={"net_arch": [], "log_std_init": -1.8},
        seed=seed, device="cpu",
    )  # fmt: skip
    model.learn(steps)
    env = for_ppo(AlmgrenChrissEnv(MARKET))
    observation, schedule = env.reset(seed=0)[0], [MARKET.qty]
    for _ in range(MARKET.steps):
        observation, *_, info = env.step(model.predict(observation, deterministic=True)[0])
        schedule.append(info["qty_left"])
    return schedule


def mean_variance_of(schedule):
    return MARKET.mean_shortfall(schedule) + RISK_AVERSION * MARKET.shortfall_variance(schedule)


def cvar_of(schedule):
    return gaussian_shortfall(-MARKET.mean_shortfall(schedule), math.sqrt(MARKET.shortfall_variance(schedule)))


def mean_variance(seed, steps):
    schedule = trained_schedule(lambda env: EpisodeMeanVariance(env, RISK_AVERSION), seed, steps)
    over = mean_variance_of(schedule) / mean_variance_of(MARKET.trajectory(RISK_AVERSION)) - 1
    return schedule, {"objective": round(mean_variance_of(schedule)), "over_optimum_pct": round(100 * over, 2)}


def cvar_budget(seed, steps):
    price = ShadowPrice(CVAR_BUDGET, step_size=1.5e-7, window=512, damping=5e-7)
    schedule = trained_schedule(lambda env: LagrangianReward(EpisodeRisk(env, CVaR()), price), seed, steps)
    # The cheapest schedule within the budget is the one on the efficient frontier that just meets it.
    best = MARKET.trajectory(brentq(lambda each: cvar_of(MARKET.trajectory(each)) - CVAR_BUDGET, 0, 1e-6, xtol=1e-15))
    return schedule, {
        "cvar_over_budget_pct": round(100 * (cvar_of(schedule) / CVAR_BUDGET - 1), 2),
        "mean_over_optimum_pct": round(100 * (MARKET.mean_shortfall(schedule) / MARKET.mean_shortfall(best) - 1), 2),
        "beta": round(price.beta, 3),
    }


if __name__ == "__main__":
    experiments = {"mean-variance": mean_variance, "cvar-budget": cvar_budget}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, default=153_600)
    args = parser.parse_args()
    torch.set_num_threads(1)
    for seed in args.seeds:
        started = time.process_time()
        schedule, figures = experiments[args.experiment](seed, args.steps)
        run = {
            "experiment": args.experiment,
            "seed": seed,
            "steps": args.steps,
            "qty_left": np.round(schedule).tolist(),
        }
        print(json.dumps(run | figures | {"cpu_seconds": round(time.process_time() - started, 1)}), flush=True)
