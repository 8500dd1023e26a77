"""Bounded memory for any number of decisions: series that keep their peaks, counts by time, and even samples."""

from collections import Counter
from collections.abc import Hashable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_shield.model.exact import SECOND

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

WIDTHS = [
    SECOND // 10,
    SECOND // 2,
    *(seconds * SECOND for seconds in (1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600)),
    *(86_400 * SECOND * 2**doublings for doublings in range(20)),
]
"""Each divides the next, so that counts can be merged exactly."""


class Series:
    """Rows of a time and values. Thinning keeps, of each slice of time, the last row and every column's extremes.

    A slice's width is a power of two and its start a multiple of that. So when a later thinning uses wider slices,
    each old slice falls wholly inside a new one, and no extreme is lost.
    """

    def __init__(self, columns: int) -> None:
        self.fresh: list[tuple[float | None, ...]] = []
        self.rows: NDArray[np.float64] = np.empty((0, columns))
        self.is_thinned = False

    def thin(self, slices: int) -> None:
        if self.fresh:
            rows = np.concatenate([self.rows, np.array(self.fresh, np.float64)])
            rows[np.isinf(rows)] = np.nan
            self.rows, self.fresh = rows[np.argsort(rows[:, 0], kind="stable")], []
        if len(self.rows) <= slices * self.rows.shape[1]:
            return
        times = self.rows[:, 0].astype(np.int64)
        slice_of = times >> int((times[-1] - times[0]) // slices).bit_length()
        starts = np.flatnonzero(np.diff(slice_of, prepend=-1))
        lengths = np.diff(starts, append=len(times))
        keep = np.zeros(len(times), bool)
        keep[0] = keep[starts + lengths - 1] = True
        for values in self.rows.T[1:]:
            for extreme in np.fmax, np.fmin:
                hits = np.flatnonzero(values == np.repeat(extreme.reduceat(values, starts), lengths))
                keep[hits[np.diff(slice_of[hits], prepend=-1) > 0]] = True
        self.rows, self.is_thinned = self.rows[keep], True


class CountsByTime(Generic[K]):
    """Counts by key and by slice of time. The slices widen as the window grows."""

    def __init__(self, slices: int) -> None:
        self._slices = slices
        self.width = WIDTHS[0]
        self.counts: Counter[tuple[int, K]] = Counter()

    def add(self, at: int, key: K) -> None:
        self.counts[at - at % self.width, key] += 1

    def fit(self, span: int) -> None:
        width = next(width for width in WIDTHS if width * self._slices >= span)
        if width > self.width:
            counts, self.counts, self.width = self.counts, Counter(), width
            for (at, key), count in counts.items():
                self.counts[at - at % width, key] += count


class Sample(Generic[T]):
    """All the items while they fit, and then every second, fourth and so on."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._stride = 1
        self.count = 0
        self.items: list[T] = []

    def add(self, item: T) -> None:
        if not self.count % self._stride:
            self.items.append(item)
            if len(self.items) > self._most:
                del self.items[1::2]
                self._stride *= 2
        self.count += 1

    def take(self, most: int) -> list[T]:
        count = min(most, len(self.items))
        return [self.items[place * len(self.items) // count] for place in range(count)]
