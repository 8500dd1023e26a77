"""A set of offsets as runs, so that a storm of consecutive records is two numbers."""

from typing import TypeAlias

OffsetRuns: TypeAlias = tuple[tuple[int, int], ...]
"""The first and last offset of each run, in ascending order."""


def runs_of(offsets: list[int]) -> OffsetRuns:
    """`offsets` are ascending."""
    if not offsets:
        return ()
    if offsets[-1] - offsets[0] == len(offsets) - 1:
        return ((offsets[0], offsets[-1]),)
    runs = []
    first = last = offsets[0]
    for offset in offsets[1:]:
        if offset > last + 1:
            runs.append((first, last))
            first = offset
        last = offset
    return (*runs, (first, last))


def count_in(runs: OffsetRuns) -> int:
    return sum([last - first + 1 for first, last in runs])
