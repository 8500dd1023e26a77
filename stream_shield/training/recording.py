"""One symbol's recorded quotes, in memory, and the stretches of them that an episode can run in."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from stream_shield.errors import InputError
from stream_shield.files.quotes import QuoteFile
from stream_shield.limits.sessions import Session
from stream_shield.model.messages import Quote

MAX_QUOTES = 10_000_000


class Recording:
    """`quotes` are in the order of arrival, and `times` are their `sent_at`, which never fall.

    A quote that was recorded late is dated like the one that overtook it, as `feed` dates it.
    """

    def __init__(self, quotes: Iterable[Quote]) -> None:
        self.quotes: list[Quote] = []
        self.times: list[int] = []
        for quote in quotes:
            if self.quotes and quote.symbol != self.quotes[0].symbol:
                raise InputError(f"the quotes are of {self.quotes[0].symbol!r} and {quote.symbol!r}: give one symbol's")
            if len(self.quotes) == MAX_QUOTES:
                raise InputError(f"there are more than {MAX_QUOTES:,} quotes: give a part of them")
            is_late = bool(self.times) and quote.sent_at < self.times[-1]
            self.quotes.append(replace(quote, sent_at=self.times[-1]) if is_late else quote)
            self.times.append(self.quotes[-1].sent_at)

    @classmethod
    def read(cls, path: Path | str, symbol: str) -> "Recording":
        """`symbol` picks its rows, or names them all. For other columns or formats, pass a `QuoteFile` to the class."""
        return cls(QuoteFile(Path(path), symbol))

    def __iter__(self) -> Iterator[Quote]:
        return iter(self.quotes)

    def __len__(self) -> int:
        return len(self.quotes)

    def between(self, start: int, end: int) -> "Recording":
        """From `start` to `end`, both included."""
        return Recording(self.quotes[bisect_left(self.times, start) : bisect_right(self.times, end)])

    def split(self, test_share: float) -> tuple["Recording", "Recording"]:
        """The earlier quotes, and the last `test_share` of them. Every one of the second is later than the first."""
        if not 0 < test_share < 1:
            raise InputError(f"test_share must be above 0 and below 1, not {test_share!r}")
        cut = bisect_left(self.times, self.times[int(len(self) * (1 - test_share))]) if self.times else 0
        return Recording(self.quotes[:cut]), Recording(self.quotes[cut:])

    def stretches(self, max_gap: int, session: Session | None = None) -> list[tuple[int, int]]:
        """The start and end of each span that lies within the session and has no pause longer than `max_gap`."""
        times = self.times
        edges = [0, *(place for place in range(1, len(times)) if times[place] - times[place - 1] > max_gap), len(times)]
        spans = [(times[first], times[after - 1]) for first, after in pairwise(edges) if after > first]
        return spans if session is None else [part for span in spans for part in _while_open(session, *span)]


def _while_open(session: Session, start: int, end: int) -> Iterator[tuple[int, int]]:
    while (stretch := session.stretch_after(start)) is not None and stretch[0] < end and start < end:
        yield max(start, stretch[0]), min(end, stretch[1])
        start = stretch[1]
