"""Plays recorded quotes again as if they were happening now."""

import math
import time
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from stream_shield.errors import InputError
from stream_shield.model.messages import Quote

MAX_BATCH = 1000
NEW_RECORDING = 5_000_000
"""A step back of more microseconds than this is no late quote: midnight has passed, or another symbol's rows begin."""

_LONGEST_SLEEP_SEC = 0.1


def paced(
    quotes: Iterable[Quote],
    speed: float = 1.0,
    max_gap_sec: float = math.inf,
    *,
    clock: Callable[[], float] = time.monotonic,
    now_ns: Callable[[], int] = time.time_ns,
    sleep: Callable[[float], object] = time.sleep,
) -> Iterator[list[Quote]]:
    """Yield the quotes in batches as they fall due, in the same order, restamped to now.

    `speed` is a multiple of the recorded pace, and infinity is flat out. A recorded pause counts for at most
    `max_gap_sec`. While it waits it yields an empty batch every 0.1 s, so that the caller can stop or do other work.

    The shield takes a later stamp with a lower sequence number for a feed reset. So a stamp rises exactly when the
    recorded time passes all before it: ties stay ties, and a late quote ties with the one that overtook it.
    """
    if not (speed > 0 and max_gap_sec >= 0):
        raise InputError("the speed must be above 0, and the longest gap 0 or more")
    max_gap, sec_per_micro = max_gap_sec * 1e6, 1e-6 / speed
    batch: list[Quote] = []
    newest: int | None = None
    due, stamp = 0.0, 0
    try:
        for quote in quotes:
            recorded = quote.sent_at
            if newest is None or not newest - NEW_RECORDING <= recorded <= newest:
                if newest is None:
                    due = clock()
                elif sec_per_micro and recorded > newest:
                    due += min(recorded - newest, max_gap) * sec_per_micro
                    while due > clock():
                        yield batch
                        batch = []
                        sleep(max(0.0, min(due - clock(), _LONGEST_SLEEP_SEC)))
                newest = recorded
                stamp = max(now_ns() // 1000, stamp + 1)
            batch.append(replace(quote, sent_at=stamp))
            if len(batch) == MAX_BATCH:
                yield batch
                batch = []
    except InputError:
        yield batch  # Everything above a bad row is published, so that the error's line says where it stopped.
        raise
    yield batch
