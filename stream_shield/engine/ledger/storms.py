"""Sums up the alerts of a fault that repeats record after record, so that every record is counted in one of a few."""

from collections.abc import Iterator
from typing import Final, TypeAlias

from msgspec.structs import replace

from stream_shield.engine.records import Keyed, Storm
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Alert

StormKey: TypeAlias = tuple[str, str | None, str | None, int | None]
"""An alert's kind, account, topic and partition."""

LONGEST_WAIT: Final = 600 * SECOND
"""Between two alerts of a storm. A storm that has been quiet for this long is over."""


class Storms:
    """A storm's first alerts go out at once. Then one follows after 1 s, 2 s, 4 s and so on, for all records since."""

    def __init__(self, storms: list[Storm]) -> None:
        self._by_key: dict[StormKey, Storm] = {(s.kind, s.account, s.topic, s.partition): s for s in storms}
        self._waiting: set[StormKey] = {key for key, storm in self._by_key.items() if storm.unsent is not None}
        self._unsaved: set[StormKey] = set()

    def alerts_sent(self, key: StormKey, now: int) -> int:
        storm = self._current(key, now)
        return 0 if storm is None else storm.alerts_sent

    def add(self, alert: Alert, at_once: int, is_urgent: bool = False) -> Alert | None:
        """Count the alert's records, and return the alert to send now, if any. The first `at_once` need not wait."""
        key, now = (str(alert.kind), alert.account, alert.topic, alert.partition), alert.sent_at
        storm = self._current(key, now) or Storm(key[0], key[1], key[2], key[3], at_once)
        if (first := storm.unsent) is not None:
            alert = replace(first, count=(first.count or 0) + (alert.count or 0), last_offset=alert.last_offset)
        self._store(key, replace(storm, unsent=alert, seen_at=now))
        return self._send(key, now) if is_urgent or _is_due(storm, now) else None

    def has_due(self, now: int) -> bool:
        return bool(self._waiting) and any(_is_due(self._by_key[key], now) for key in self._waiting)

    def take_due(self, now: int) -> list[Alert]:
        return [self._send(key, now) for key in sorted(self._waiting, key=repr) if _is_due(self._by_key[key], now)]

    def take_changes(self) -> list[Keyed]:
        unsaved, self._unsaved = self._unsaved, set()
        return [(("storm", *key), self._by_key[key]) for key in unsaved]

    def records(self) -> Iterator[Keyed]:
        return ((("storm", *key), storm) for key, storm in self._by_key.items())

    def _current(self, key: StormKey, now: int) -> Storm | None:
        storm = self._by_key.get(key)
        is_over = storm is not None and storm.unsent is None and abs(now - storm.seen_at) >= LONGEST_WAIT
        return None if is_over else storm

    def _send(self, key: StormKey, now: int) -> Alert:
        storm = self._by_key[key]
        alert = storm.unsent
        assert alert is not None
        self._store(key, replace(storm, unsent=None, alerts_sent=storm.alerts_sent + 1, alerted_at=now))
        message = alert.message
        if (alert.count or 0) > 1:
            span = "" if alert.offset is None else f", from offset {alert.offset} to {alert.last_offset}"
            message += f" This alert stands for {alert.count:,} records{span}."
        return replace(alert, message=message, sent_at=now)

    def _store(self, key: StormKey, storm: Storm) -> None:
        self._by_key[key] = storm
        self._unsaved.add(key)
        if storm.unsent is None:
            self._waiting.discard(key)
        else:
            self._waiting.add(key)


def _is_due(storm: Storm, now: int) -> bool:
    doublings = storm.alerts_sent - storm.at_once
    return doublings < 0 or abs(now - storm.alerted_at) >= min(LONGEST_WAIT, SECOND << min(doublings, 10))
