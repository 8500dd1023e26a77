"""A count of an account's orders or fills over a sliding span of time."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Final

from stream_shield.engine.records import AccountRecord, Keyed, WindowPage

PAGE: Final = 32


class RateWindow:
    """What happens at one moment shares an entry. Entries are saved in numbered pages, so only new ones are."""

    def __init__(self, number: int, span: int, account: AccountRecord, changed: Callable[[], None]) -> None:
        self.number = number
        self.first = account.window_starts.get(number, 0)
        """The number of the oldest entry that is kept."""
        self.newest = 0
        self._account = account.name
        self._span = span
        self._changed = changed
        self._times: deque[int] = deque()
        self._counts: deque[int] = deque()
        self._total = 0
        self._saved_first = self._saved_end = self.first
        self._saved_total = 0

    def count(self, now: int) -> int:
        """How many fall in the span that ends at `now`. If the clock has stepped back, all of them do."""
        total = self._total
        if now > self.newest and total and self._times[0] <= now - self._span:
            for time, count in zip(self._times, self._counts, strict=True):
                if time > now - self._span:
                    break
                total -= count
        return total

    def add(self, now: int) -> None:
        if now == self.newest and self._total:
            self._counts[-1] += 1
            self._total += 1
        else:
            self.advance(now)
            self._append(now, 1)
        self._changed()

    def advance(self, now: int) -> None:
        """Drop what has expired. If the clock has stepped back, date all to now, so it counts for one span only."""
        has_stepped_back, total = now < self.newest, self._total
        while self._total and (has_stepped_back or self._times[0] <= now - self._span):
            self._times.popleft()
            self._total -= self._counts.popleft()
            self.first += 1
            self._changed()
        if has_stepped_back and total:
            self._append(now, total)

    def _append(self, time: int, count: int) -> None:
        if time == self.newest and self._total:
            self._counts[-1] += count
        else:
            self._times.append(time)
            self._counts.append(count)
            self.newest = time
        self._total += count

    def restore(self, page: WindowPage) -> None:
        """Give the pages in order."""
        expired = max(0, self.first - page.first)
        for time, count in zip(page.times[expired:], page.counts[expired:], strict=True):
            self._append(time, count)
        self._saved_end, self._saved_total = self.first + len(self._times), self._total

    def take_changes(self) -> list[Keyed]:
        """The page that the last save ended on may have grown. Those before it can only have expired."""
        end = self.first + len(self._times)
        if self.first == self._saved_first and end == self._saved_end and self._total == self._saved_total:
            return []
        last_saved = (self._saved_end - 1) // PAGE
        expired = range(self._saved_first // PAGE, min(last_saved + 1, self.first // PAGE))
        changes: list[Keyed] = [(("window", self._account, self.number, page), None) for page in expired]
        changes += self.records(max(self.first, last_saved * PAGE))
        self._saved_first, self._saved_end, self._saved_total = self.first, end, self._total
        return changes

    def records(self, start: int) -> Iterator[Keyed]:
        """The pages that hold the entries from number `start` on."""
        wanted = self.first + len(self._times) - start
        times = list(islice(reversed(self._times), wanted))[::-1]
        counts = list(islice(reversed(self._counts), wanted))[::-1]
        done = 0
        while done < wanted:
            first = start + done
            upto = done + PAGE - first % PAGE
            page = WindowPage(self._account, self.number, first, times[done:upto], counts[done:upto])
            yield ("window", self._account, self.number, first // PAGE), page
            done = upto
