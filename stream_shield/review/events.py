"""Limit changes, stops and alerts, in words."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from stream_shield.engine.records import Cause, Stop
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import Alert, Command
from stream_shield.review.limit_changes import LimitChange, described, limit_changes
from stream_shield.review.selection import Selection

MAX_OF_A_KIND = 200
MAX_TEXT = 600
VERBS = {"HALT": "halted", "REDUCE_ONLY": "allowed only reducing orders in", "RESUME": "resumed"}


class Event(NamedTuple):
    """`lane` is `limits`, `stops` or `alerts`."""

    at: int
    lane: str
    kind: str
    text: str


def scope_of(covering: Command | Stop | Alert) -> str:
    named = {"account": covering.account, "symbol": covering.symbol, "policy": getattr(covering, "policy_id", None)}
    return ", ".join(f"{name} {value}" for name, value in named.items() if value) or "the whole firm"


def stop_event(at: int, stop: Command | Stop, cause: Cause | None = None) -> Event:
    """A stop comes with one of its causes."""
    given: Any = cause or stop
    by = "The shield" if cause is not None and cause.alert_kind is not None else given.by or "Someone"
    return Event(
        at, "stops", stop.kind, f"{by} {VERBS[stop.kind]} {scope_of(stop)}: {given.reason or 'no reason given'}"
    )


def alert_event(alert: Alert) -> Event:
    where = " ".join(filter(None, (alert.account, alert.symbol)))
    return Event(alert.sent_at, "alerts", alert.kind, f"{where}: {alert.message}" if where else alert.message)


def limits_event(at: int, command: Command, version: int, changed: list[LimitChange]) -> Event:
    approved = f", approved by {command.approved_by}" if command.approved_by else ""
    changes = f" ({'; '.join(described(changed))})" if changed else ""
    reason = f": {command.reason}" if command.reason else ""
    return Event(at, "limits", "SET_LIMITS", f"{command.by} set limits version {version}{approved}{reason}{changes}")


class Events:
    """Every partition applies each command, and it is listed once."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._listed: dict[object, Event] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        self.stops_at_start: dict[object, Event] = {}

    def in_order(self) -> list[Event]:
        return sorted(self._listed.values(), key=lambda event: event.at)

    def acts(self) -> list[Event]:
        """Stops and changes of limits, without the very first limits."""
        return [event for event in self.in_order() if event.lane != "alerts" and event is not self._listed.get(1)]

    def in_force_at_start(self, stops: Iterable[Stop]) -> None:
        for stop in stops:
            if self._selection.overlaps(stop.account, stop.symbol, stop.policy_id):
                for event in [stop_event(cause.since, stop, cause) for cause in stop.causes]:
                    self.stops_at_start.setdefault(event.text, event)

    def stop_commanded(self, at: int, command: Command) -> None:
        if self._selection.overlaps(command.account, command.symbol, command.policy_id):
            self._add((command.sent_at, command.kind, scope_of(command)), stop_event(at, command))

    def limits_set(self, at: int, command: Command, version: int, old: Limits | None, new: Limits) -> None:
        if version not in self._listed:
            changes = () if old is None else limit_changes(old, new)
            changed = [change for change in changes if self._selection.overlaps(change.account, change.symbol)]
            self._add(version, limits_event(at, command, version, changed))

    def alert(self, alert: Alert) -> None:
        self._add(object(), alert_event(alert))

    def _add(self, identity: object, event: Event) -> None:
        if identity not in self._listed:
            self.counts[event.lane, event.kind] += 1
            if self.counts[event.lane, event.kind] <= MAX_OF_A_KIND * (1 if event.lane == "alerts" else 10):
                text = event.text if len(event.text) <= MAX_TEXT else f"{event.text[:MAX_TEXT]}…"
                self._listed[identity] = event._replace(text=text)
