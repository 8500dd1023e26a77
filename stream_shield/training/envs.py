"""Importing this registers the environments' ids with Gymnasium."""

import gymnasium as gym

ENTRY_POINTS = {
    "Quotes-v0": "quote_env:QuoteEnv",
    "Execution-v0": "execution_env:ExecutionEnv",
    "Regime-v0": "regime_env:RegimeEnv",
}

for name, entry_point in ENTRY_POINTS.items():
    gym.register(f"stream_shield/{name}", f"stream_shield.training.{entry_point}")
