"""When a book's market is open: by an exchange's calendar, or by hours in a time zone."""

import datetime as dt
import re
from bisect import bisect_right
from typing import Final, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from stream_shield.model.exact import SECOND

Calendar: TypeAlias = list[tuple[int, int, int]]
"""Each stretch of trading in order, in seconds since 1970: its start, its end, and its day's close.

A day with a lunch break has two.
"""

DAYS: Final = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
HOURS: Final = re.compile(r"(?:([a-z]{3})-([a-z]{3}) +)?(\d\d?:\d\d) ?- ?(\d\d?:\d\d) +(\S+)", re.IGNORECASE)
MIC: Final = re.compile(r"[A-Z0-9]{4}")


class Session:
    """Times are microseconds since 1970."""

    def __init__(self) -> None:
        self.known_until: int | None = None
        """Where its calendar runs out. From then on it is closed."""
        self._last = 0, (0, 0, 0)

    def stretch_after(self, moment: int) -> tuple[int, int, int] | None:
        """The start, the end and the day's close of the first stretch of trading that ends after this moment."""
        asked_at, stretch = self._last
        if not asked_at <= moment < stretch[1]:
            found = self._find(moment // SECOND)
            if found is None:
                return None
            stretch = found[0] * SECOND, found[1] * SECOND, found[2] * SECOND
            self._last = moment, stretch
        return stretch

    def is_open(self, moment: int) -> bool:
        stretch = self.stretch_after(moment)
        return stretch is not None and stretch[0] <= moment

    def last_open_by(self, moment: int, since: int) -> int | None:
        """The moment itself if the market is open then, or else its last close. None if that is before `since`."""
        last = None
        # No market stays closed for a month, so the search need not start further back.
        stretch = self.stretch_after(max(since, min(moment, self.known_until or moment) - 31 * 86_400 * SECOND))
        while stretch is not None and stretch[0] < moment:
            last = min(moment, stretch[1])
            stretch = self.stretch_after(stretch[1])
        return last

    def _find(self, second: int) -> tuple[int, int, int] | None:
        raise NotImplementedError


class ExchangeSession(Session):
    def __init__(self, calendar: Calendar) -> None:
        super().__init__()
        self.calendar = calendar
        self._ends = [end for _, end, _ in calendar]
        self.known_until = (self._ends[-1] if calendar else 0) * SECOND

    def _find(self, second: int) -> tuple[int, int, int] | None:
        place = bisect_right(self._ends, second)
        return self.calendar[place] if place < len(self.calendar) else None


class HoursSession(Session):
    def __init__(self, text: str) -> None:
        """Such as "09:30-16:00 America/New_York", or "Sun-Thu 18:00-17:00 America/Chicago". Raises `ValueError`.

        The days are those on which it opens, by default Monday to Friday. It may close on the next day.
        """
        super().__init__()
        found = HOURS.fullmatch(text.strip())
        try:
            if found is None:
                raise ValueError
            first, last = DAYS.index((found[1] or "mon").lower()), DAYS.index((found[2] or "fri").lower())
            self._days = {(first + n) % 7 for n in range((last - first) % 7 + 1)}
            self._opens, self._closes = (
                dt.time.fromisoformat(found[3].zfill(5)),
                dt.time.fromisoformat(found[4].zfill(5)),
            )
            self._zone = ZoneInfo(found[5])
        except (ValueError, ZoneInfoNotFoundError, OSError):
            raise ValueError(
                'must be an exchange\'s MIC such as "XNYS", or hours such as "Mon-Fri 09:30-16:00 America/New_York"'
            ) from None

    def _find(self, second: int) -> tuple[int, int, int] | None:
        today = dt.datetime.fromtimestamp(second, self._zone).date()
        for day in [today + dt.timedelta(days) for days in range(-1, 8)]:
            last_day = day if self._closes > self._opens else day + dt.timedelta(1)
            close = int(dt.datetime.combine(last_day, self._closes, self._zone).timestamp())
            if day.weekday() in self._days and close > second:
                return int(dt.datetime.combine(day, self._opens, self._zone).timestamp()), close, close
        return None
