"""Which of a policy's discrete choices lie in the range that the shield allows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def mask_of(quantities: Sequence[float], min_qty: float, max_qty: float) -> NDArray[np.bool_]:
    """A learner must be left a choice. So if none is in the range, as with an odd slice, the nearest are allowed."""
    distances = [max(min_qty - qty, qty - max_qty, 0.0) for qty in quantities]
    nearest = min(distances)
    return np.array([distance == nearest for distance in distances])
