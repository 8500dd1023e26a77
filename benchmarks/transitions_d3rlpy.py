# /// script
# requires-python = ">=3.11"
# dependencies = ["d3rlpy>=2.8", "stream-shield"]
#
# [tool.uv.sources]
# stream-shield = { path = "..", editable = true }
# ///
"""Trains d3rlpy on exported transitions alone, and compares what it learns with the policy that made them.

uv run benchmarks/transitions_d3rlpy.py

A random policy trades a price that reverts to 100, through a shield with no broker. The last line is the result.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import d3rlpy
import numpy as np
import pyarrow.parquet as pq
import torch

from stream_shield.cli.main import main
from stream_shield.model.messages import Decision, Order

sys.path.append(str(Path(__file__).parents[1]))

from tests.review.desk import flat_desk

SIZES, STEPS = (-100.0, 0.0, 100.0), 20


def features(bid, position, time_remaining_sec):
    return np.array([(bid - 100) * 10, position / 200, time_remaining_sec / STEPS], dtype=np.float32)


def dataset_of(rows):
    """d3rlpy takes the next state from the next row, so a run of rows must be cut wherever a step is missing."""
    chain = ("account", "symbol", "policy_id", "parent_id", "episode_id")
    rows = [row for row in rows if row["shaped_reward"] is not None]
    rows.sort(key=lambda row: (*(row[name] or "" for name in chain), row["step"]))
    is_followed = [
        after is not None and after["step"] == row["step"] + 1 and all(after[name] == row[name] for name in chain)
        for row, after in zip(rows, [*rows[1:], None], strict=True)
    ]
    done = np.array([row["done"] for row in rows])
    return d3rlpy.dataset.MDPDataset(
        observations=np.array([features(row["bid"], row["position"], row["time_remaining_sec"]) for row in rows]),
        actions=np.array([SIZES.index(row["proposed_qty"]) for row in rows]),
        rewards=np.array([row["shaped_reward"] / 10 for row in rows]),
        terminals=done,
        timeouts=~done & ~np.array(is_followed),
    )


def exported(policy, episodes, seed):
    """The rows of `stream-shield export --transitions`, after the policy has traded. Every order fills at the touch."""
    desk = flat_desk(max_inventory=200, terminal_horizon_sec=3)
    chance, gap, position, seen = random.Random(seed), 0.0, 0.0, 0
    for episode in range(episodes):
        # In the last three seconds the policy is silent, and the shield clears what it has left.
        for left in range(STEPS, -3, -1):
            gap = 0.5 * gap + chance.gauss(0, 0.1)
            bid, ask = round(100 + gap, 2), round(100.02 + gap, 2)
            desk.quote(bid, ask)
            if left > 0:
                qty = SIZES[policy(features(bid, position, left))]
                desk.propose(qty, episode_id=f"e{episode}", time_remaining_sec=float(left))
            fresh, seen = desk.outputs[seen:], len(desk.outputs)
            for order in (each for each in fresh if isinstance(each, Order) and each.action == "NEW"):
                price, side = (ask, 1) if order.side == "BUY" else (bid, -1)
                desk.report("FILLED", order_id=order.order_id, cum_qty=order.qty, avg_price=price)
                position += side * order.qty
            desk.now += 1_000_000
    assert position == 0 and any(isinstance(each, Decision) and each.policy_id == "shield" for each in desk.outputs)
    with tempfile.TemporaryDirectory() as folder:
        incident, path = desk.saved(Path(folder, "incident.avro")), Path(folder, "transitions.parquet")
        assert main(["export", str(incident), "--transitions", str(path)]) == 0
        return pq.read_table(path).to_pylist()


def summary(rows):
    profits = {}
    for row in rows:
        profits[row["episode_id"]] = profits.get(row["episode_id"], 0) + row["fill_reward"]
    each = np.array([*profits.values()])
    return {
        "rows": len(rows),
        "profit": round(each.mean(), 1),
        "standard_error": round(each.std() / len(each) ** 0.5, 1),
        "penalised_pct": round(100 * np.mean([row["penalty_applied"] > 0 for row in rows]), 1),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    d3rlpy.seed(0)
    dice = random.Random(1)
    logged = exported(lambda _: dice.randrange(len(SIZES)), episodes=300, seed=0)
    learner = d3rlpy.algos.DiscreteCQLConfig(
        learning_rate=2e-3,
        batch_size=64,
        gamma=0.9,
        target_update_interval=100,
        encoder_factory=d3rlpy.models.VectorEncoderFactory([32, 32]),
    ).create(device="cpu")
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    learner.fit(dataset_of(logged), n_steps=2000, n_steps_per_epoch=2000, **quiet)
    learnt = exported(lambda state: int(learner.predict(state[None])[0]), episodes=100, seed=2)
    print(json.dumps({"random": summary(logged), "trained": summary(learnt)}))
