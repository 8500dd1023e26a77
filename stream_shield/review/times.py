"""The ends of a window as people type them, and moments as people read them."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from stream_shield.errors import InputError
from stream_shield.model.exact import SECOND
from stream_shield.wire.lines import LAST_MOMENT

FORMS = "2027-03-01T14:30:00Z, '2027-03-01 09:30-05:00', 14:30 for today, -15m, or now"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w) ?")
_AGO = re.compile(rf"(?:(?:now)?-)?((?:{_SPAN.pattern})+)(?:ago)?")


def zone_named(name: str) -> tzinfo:
    try:
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{name!r} is no time zone: give an IANA name such as America/New_York") from None


def parse_time(text: str, zone: tzinfo, now: int) -> int:
    """Microseconds since the epoch. A time that names no zone is in `zone`."""
    typed = " ".join(text.lower().replace("−", "-").split())
    if typed == "now":
        return now
    if ago := _AGO.fullmatch(typed):
        seconds = sum(float(count) * _SECONDS[unit[0]] for count, unit in _SPAN.findall(ago[1]))
        return max(0, now - round(seconds * SECOND))
    if re.fullmatch(r"[0-9]{16}", typed):
        return int(typed)
    moment = _written(re.sub(r" ?(utc|gmt|z)$", "+00:00", typed).upper(), as_datetime(now, zone))
    if moment is None:
        raise InputError(f"{text!r} is not a time: write it like {FORMS}")
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise InputError(f"{text!r} comes twice or never in {zone}, as the clocks change: add its offset from UTC")
    return min(LAST_MOMENT, max(0, (moment - _EPOCH) // timedelta(microseconds=1)))


def _written(text: str, today: datetime) -> datetime | None:
    text = re.sub(r"(?<![\d:+-])(?=\d:\d\d)", "0", re.sub(r" (?=[-+]\d)", "", text))
    try:
        if text[2:3] == ":":
            return datetime.combine(today, time.fromisoformat(text))
        # `fromisoformat` takes any character after the date, and would read the offset in 2027-03-01+01:00 as a time.
        return datetime.fromisoformat(re.sub(r"^(\d{4}-\d\d-\d\d)(?=[-+])", r"\1T00", text))
    except ValueError:
        return None


def as_datetime(at: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + timedelta(microseconds=min(max(0, at), LAST_MOMENT))).astimezone(zone)


def iso(at: int, zone: tzinfo = UTC) -> str:
    """To the microsecond, so that it can be given back as the end of a window."""
    return as_datetime(at, zone).isoformat(timespec="microseconds").replace("+00:00", "Z")
