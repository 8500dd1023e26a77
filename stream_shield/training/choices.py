"""Discrete actions: a list of choices, and which of them lie in the range that the shield allows."""

from collections.abc import Sequence
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from stream_shield.errors import InputError

T = TypeVar("T")


def space_of(choices: Sequence[object]) -> gym.Space[Any]:
    if not len(choices):
        raise InputError("choices is empty: list the quantities that the policy may propose")
    return gym.spaces.Discrete(len(choices))


def chosen(choices: Sequence[T], action: Any) -> T:
    place = np.asarray(action).item()
    if place not in range(len(choices)):
        raise InputError(f"the action must be a whole number from 0 to {len(choices) - 1}, not {place!r}")
    return choices[int(place)]


def mask_of(quantities: Sequence[float], min_qty: float, max_qty: float) -> NDArray[np.bool_]:
    """A learner must be left a choice. So if none is in the range, as with an odd slice, the nearest are allowed."""
    distances = [max(min_qty - qty, qty - max_qty, 0.0) for qty in quantities]
    nearest = min(distances)
    return np.array([distance == nearest for distance in distances])
