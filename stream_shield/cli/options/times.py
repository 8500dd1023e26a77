"""Flags that name a moment to come."""

import argparse
import re

from stream_shield.errors import InputError

FORMS = "+90m, 16:00-05:00, or 2027-03-01T21:00Z"
_NAMES_ITS_ZONE = re.compile(r"(\d:\d\d\S*?) ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)$|^\d{16}$", re.IGNORECASE)


def add_timezone(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timezone", metavar="ZONE", help=f"of a TIME that names none. A TIME is like {FORMS}")


def time_to_come(flag: str, text: str, zone: str | None, now: int) -> int:
    """A time with no zone is refused, since a guess could be hours out."""
    from stream_shield.review.times import iso, parse_time, zone_named

    text, in_zone = text.strip(), zone_named(zone or "UTC")
    is_span = text.startswith("+")
    if zone is None and not is_span and not _NAMES_ITS_ZONE.search(text):
        raise InputError(f"{flag} needs a time with its zone, like {FORMS}, or else --timezone")
    moment = 2 * now - parse_time(f"-{text[1:]}", in_zone, now) if is_span else parse_time(text, in_zone, now)
    if moment <= now:
        raise InputError(f"{flag} is {iso(moment, in_zone)}, which has passed")
    return moment
