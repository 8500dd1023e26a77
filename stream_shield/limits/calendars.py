"""Exchanges' calendars. They are looked up when a limits file is read, and are published with the limits."""

import datetime as dt
from functools import cache

from stream_shield.limits.sessions import Calendar

YEARS_BACK = 10
"""So that recorded quotes can be simulated under today's limits."""
YEARS_AHEAD = 2


@cache
def load_calendar(mic: str) -> Calendar:
    """Raises `ValueError` for an exchange that is not known."""
    # It takes over a second to import, and only a file that names an exchange needs it.
    import exchange_calendars
    from exchange_calendars.errors import InvalidCalendarName

    try:
        known = exchange_calendars.get_calendar(mic)
    except InvalidCalendarName:
        raise ValueError(
            f'no calendar is known for "{mic}": give the hours, as in "09:30-16:00 America/New_York"'
        ) from None
    year, bound = dt.date.today().year, known.bound_max()
    start = max(known.first_session.date(), dt.date(year - YEARS_BACK, 1, 1))
    end = min(dt.date(year + YEARS_AHEAD, 12, 31), dt.date.max if bound is None else bound.date())
    days = exchange_calendars.get_calendar(mic, start=start.isoformat(), end=end.isoformat())
    calendar: Calendar = []
    columns = days.opens_nanos, days.break_starts_nanos, days.break_ends_nanos, days.closes_nanos
    for opens, pauses, resumes, closes in zip(*((column // 10**9).tolist() for column in columns), strict=True):
        has_break = opens < pauses < resumes < closes
        calendar += [(opens, pauses, closes), (resumes, closes, closes)] if has_break else [(opens, closes, closes)]
    return calendar
