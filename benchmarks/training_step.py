"""Times a training step on the whole engine against one behind the in-process guard. Resets are included.

The environments take turns, and each one's best round of processor time counts.
"""

import random
import time
from pathlib import Path

import numpy as np

from stream_shield.limits.file import parse_limits
from stream_shield.model.messages import Quote
from stream_shield.training import ExecutionEnv, QuoteEnv, ShieldWrapper

ROUNDS, STEPS = 7, 1500
LIMITS = parse_limits((Path(__file__).parents[1] / "examples" / "trained_limits.toml").read_text("utf-8"))


def quotes(every_sec):
    chance, cents = random.Random(0), 10_000
    for number in range(5000):
        cents += chance.choice([-1, 0, 1])
        yield Quote("TOY", number, cents / 100, (cents + 2) / 100, (1_700_000_000 + number * every_sec) * 1_000_000)


def step_time(env, actions):
    start = time.process_time()
    env.reset(seed=0)
    for action in actions:
        if env.step(action)[2]:
            env.reset()
    return (time.process_time() - start) / len(actions)


if __name__ == "__main__":
    actions = np.random.default_rng(0).integers(-200, 200, (STEPS, 1)).astype(float)
    envs = {
        "guard": ShieldWrapper(ExecutionEnv(), max_cumulative_qty=1500, range_in_info=False),
        "guard, with the range": ShieldWrapper(ExecutionEnv(), max_cumulative_qty=1500),
        "whole engine": ShieldWrapper(ExecutionEnv(), limits=LIMITS, range_in_info=False),
        "whole engine, with the range": ShieldWrapper(ExecutionEnv(), limits=LIMITS),
        "QuoteEnv, 2 quotes a step": QuoteEnv(quotes(5), LIMITS),
        "QuoteEnv, 10 quotes a step": QuoteEnv(quotes(1), LIMITS),
    }
    rounds = [[step_time(env, actions) for env in envs.values()] for _ in range(ROUNDS)]
    best = np.min(rounds, axis=0)
    for name, seconds in zip(envs, best, strict=True):
        print(f"{name}: {seconds * 1e6:.1f} µs a step, {seconds / best[0]:.1f} times the first")
