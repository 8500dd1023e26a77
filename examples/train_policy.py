"""Trains a small policy against the shield with tabular Q-learning, with and without a penalty. It takes seconds.

python examples/train_policy.py
"""

from collections import defaultdict

import numpy as np

from stream_shield.training import shielded_execution_env
from stream_shield.training.execution_env import MAX_CUMULATIVE_QTY, MAX_INVENTORY, STEPS


def situation(observation):
    """The observation, coarsened to what matters for the next order."""
    position, traded, time_left, is_wide, signal = observation.tolist()
    has_budget = round((1 - traded) * MAX_CUMULATIVE_QTY) > 0
    return round(position * MAX_INVENTORY), has_budget, min(round(time_left * STEPS), 8), is_wide, signal


def train(env, situation, episodes):
    """Returns the policy: a function from an observation to one of the environment's discrete actions."""
    random, actions = np.random.default_rng(0), env.action_space.n
    values, visits = (defaultdict(lambda: np.zeros(actions)) for _ in range(2))
    for episode in range(episodes):
        here, done = situation(env.reset(seed=episode)[0]), False
        while not done:
            action = random.integers(actions) if random.random() < 0.2 else values[here].argmax()
            observation, shaped_reward, done, _, _ = env.step(action)
            there = situation(observation)
            target = shaped_reward + (0 if done else 0.9 * values[there].max())
            # The reward goes to the action that was proposed, whatever the shield made of it.
            visits[here][action] += 1
            values[here][action] += (target - values[here][action]) / visits[here][action] ** 0.7
            here = there
    return lambda observation: int(values[situation(observation)].argmax())


def play(policy, env, episodes, options=None):
    """Yields the `info` of each step, on prices that training has not seen."""
    for episode in range(episodes):
        observation, done = env.reset(seed=1_000_000 + episode, options=options)[0], False
        while not done:
            observation, _, done, _, info = env.step(policy(observation))
            yield info


if __name__ == "__main__":
    for penalty in (0, 10):
        policy = train(shielded_execution_env(penalty), situation, episodes=2500)
        steps = list(play(policy, shielded_execution_env(), episodes=200))
        intercepted = np.mean([step["is_intercepted"] for step in steps])
        profit = sum(step["base_reward"] for step in steps) / 200
        print(f"penalty_lambda = {penalty}: {intercepted:.1%} of steps intercepted, profit {profit:.1f} an episode")
