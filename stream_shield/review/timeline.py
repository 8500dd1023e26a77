"""Limit changes, stops and alerts, in words and in order of time."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

from stream_shield.engine.records import Cause, Stop
from stream_shield.limits.resolved import Limits
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Alert, Command
from stream_shield.review.limit_changes import LimitChange, described, limit_changes
from stream_shield.review.selection import Selection

MAX_OF_A_KIND = {"alerts": 200, "stops": 2000, "limits": 2000}
MAX_TEXT = 600
VERBS = {"HALT": "halted", "REDUCE_ONLY": "allowed only reducing orders in", "RESUME": "sent a resume for"}


class TimelineItem(NamedTuple):
    at: int
    lane: Literal["limits", "stops", "alerts"]
    kind: str
    text: str


def command_item(at: int, command: Command) -> TimelineItem:
    """What an operator sent, whatever came of it."""
    if command.kind == "SET_LIMITS":
        return TimelineItem(at, "limits", command.kind, f"{_sender(command)} sent new limits: {_reason(command)}")
    if command.kind == "CANCEL_ORDER":
        what = f"asked to cancel order {command.order_id}"
    else:
        what = f"{VERBS[command.kind]} {_scope(command)}{_approval(command)}"
    return TimelineItem(at, "stops", command.kind, f"{_sender(command)} {what}: {_reason(command)}")


def alert_item(alert: Alert) -> TimelineItem:
    where = " ".join(filter(None, (alert.account, alert.symbol)))
    return TimelineItem(alert.sent_at, "alerts", alert.kind, f"{where}: {alert.message}" if where else alert.message)


def _limits_item(at: int, command: Command | None, version: int, changed: list[LimitChange]) -> TimelineItem:
    changes = f" ({'; '.join(described(changed))})" if changed else ""
    if command is None:
        text = f"The shield ended the temporary limits, and those before them became version {version}{changes}"
    else:
        lasting = "" if command.until is None else f" for {max(0, command.until - at) / (60 * SECOND):,.0f} min"
        reason = f": {command.reason}" if command.reason else ""
        text = f"{command.by} set limits version {version}{lasting}{_approval(command)}{reason}{changes}"
    return TimelineItem(at, "limits", "SET_LIMITS", text)


def _cause_item(stop: Stop, cause: Cause) -> TimelineItem:
    by = _sender(cause) if cause.alert_kind is None else "The shield"
    return TimelineItem(cause.since, "stops", stop.kind, f"{by} {VERBS[stop.kind]} {_scope(stop)}: {_reason(cause)}")


def _scope(covering: Command | Stop) -> str:
    symbols = [covering.symbol, *(covering.symbols if isinstance(covering, Command) else ())]
    named = {"account": covering.account, "symbol": " ".join(filter(None, symbols)), "policy": covering.policy_id}
    return ", ".join(f"{name} {value}" for name, value in named.items() if value) or "the whole firm"


def _approval(command: Command) -> str:
    return f", approved by {command.approved_by}" if command.approved_by else ""


def _sender(given: Command | Cause) -> str:
    return given.by or "Someone"


def _reason(given: Command | Cause) -> str:
    return given.reason or "no reason given"


class Timeline:
    """What bears on the selection. Every partition obeys each command, and it is listed once."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._items: dict[Hashable, TimelineItem] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        """By lane and kind, including those past `MAX_OF_A_KIND`, which are not listed."""
        self.stops_at_start: dict[str, TimelineItem] = {}

    def in_order(self) -> list[TimelineItem]:
        return sorted(self._items.values(), key=lambda item: item.at)

    def interventions(self) -> list[TimelineItem]:
        """Stops, resumes and changes of limits. The very first limits are no change."""
        first_limits = self._items.get(("limits", 1))
        return [item for item in self.in_order() if item.lane != "alerts" and item is not first_limits]

    def in_force_at_start(self, stops: Iterable[Stop]) -> None:
        for stop in filter(self._covers, stops):
            for item in [_cause_item(stop, cause) for cause in stop.causes]:
                self.stops_at_start.setdefault(item.text, item)

    def commanded(self, at: int, command: Command) -> None:
        """New limits are listed only once they are set. A resume is reworded once it lifts something."""
        if command.kind != "SET_LIMITS" and self._selection.covers_command(command):
            item = command_item(at, command)
            if command.kind == "RESUME":
                item = item._replace(text=f"{item.text} (it lifted nothing)")
            self._add(_identity(command), item)

    def limits_set(self, at: int, command: Command | None, version: int, old: Limits | None, new: Limits) -> None:
        if ("limits", version) not in self._items:
            changes = () if old is None else limit_changes(old, new)
            changed = [change for change in changes if self._selection.overlaps(change.account, change.symbol)]
            self._add(("limits", version), _limits_item(at, command, version, changed))

    def stop_imposed(self, stop: Stop) -> None:
        """An operator's stop is already listed, as a command."""
        for cause in stop.causes:
            if cause.alert_kind is not None and self._covers(stop):
                self._add((stop.key, cause.since, cause.alert_kind), _cause_item(stop, cause))

    def stop_lifted(self, at: int, stop: Stop, command: Command | None, remaining: list[Cause]) -> None:
        still = f" (still stopped for {', '.join(map(_reason, remaining))})" if remaining else ""
        if command is None or command.kind != "RESUME":
            if self._covers(stop):
                text = f"The shield ended its stop of {_scope(stop)}: {', '.join(map(_reason, stop.causes))}{still}"
                self._add((stop.key, at), TimelineItem(at, "stops", "RESUME", text))
        elif (listed := self._items.get(_identity(command))) is not None:
            text = f"{_sender(command)} resumed {_scope(command)}{_approval(command)}: {_reason(command)}{still}"
            self._items[_identity(command)] = listed._replace(text=_shortened(text))

    def alert(self, alert: Alert) -> None:
        self._add(object(), alert_item(alert))

    def _covers(self, stop: Stop) -> bool:
        return self._selection.overlaps(stop.account, stop.symbol, stop.policy_id)

    def _add(self, identity: Hashable, item: TimelineItem) -> None:
        if identity not in self._items:
            self.counts[item.lane, item.kind] += 1
            if self.counts[item.lane, item.kind] <= MAX_OF_A_KIND[item.lane]:
                self._items[identity] = item._replace(text=_shortened(item.text))


def _identity(command: Command) -> Hashable:
    return command.sent_at, command.kind, _scope(command), command.order_id


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}…"
