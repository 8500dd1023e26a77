"""The halts and reduce-only stops in force, each with its causes."""

from collections.abc import Callable, Iterator
from typing import Final

from msgspec.structs import replace

from stream_shield.engine.records import Cause, Keyed, Stop, StopKey

MAX_OPERATORS_CAUSES: Final = 20
"""Of one stop. The control topic keeps the rest."""


class Stops:
    def __init__(self, stops: list[Stop]) -> None:
        self.by_key: dict[StopKey, Stop] = {stop.key: stop for stop in stops}
        self._by_symbol: dict[str | None, set[StopKey]] = {}
        for key in self.by_key:
            self._by_symbol.setdefault(key[2], set()).add(key)
        self._unsaved: set[StopKey] = set()

    def covering(self, account: str, symbol: str) -> list[Stop]:
        keys = [key for name in (None, symbol) for key in self._by_symbol.get(name, ()) if key[1] in (None, account)]
        return [self.by_key[key] for key in sorted(keys, key=repr)]

    def has_cause(self, key: StopKey, alert_kind: str) -> bool:
        stop = self.by_key.get(key)
        return stop is not None and any(cause.alert_kind == alert_kind for cause in stop.causes)

    def impose(self, stop: Stop) -> bool:
        """Add the stop's one cause to any that its scope has. False if nothing is new."""
        (new,), old = stop.causes, self.by_key.get(stop.key)
        causes = [] if old is None else old.causes
        if any((each.by, each.reason, each.alert_kind) == (new.by, new.reason, new.alert_kind) for each in causes):
            return False
        if new.alert_kind is None and len(causes) >= MAX_OPERATORS_CAUSES:
            return False
        self.by_key[stop.key] = Stop(stop.kind, stop.account, stop.symbol, stop.policy_id, [*causes, new])
        self._by_symbol.setdefault(stop.symbol, set()).add(stop.key)
        self._unsaved.add(stop.key)
        return True

    def lift(self, key: StopKey, lifts: Callable[[Cause], bool]) -> Stop | None:
        """Lift the causes that `lifts` chooses. Returns what was lifted."""
        stop = self.by_key.get(key)
        lifted = [] if stop is None else [cause for cause in stop.causes if lifts(cause)]
        if stop is None or not lifted:
            return None
        if kept := [cause for cause in stop.causes if not lifts(cause)]:
            self.by_key[key] = replace(stop, causes=kept)
        else:
            del self.by_key[key]
            self._by_symbol[key[2]].discard(key)
        self._unsaved.add(key)
        return replace(stop, causes=lifted)

    def take_changes(self) -> list[Keyed]:
        unsaved, self._unsaved = self._unsaved, set()
        return [(("stop", *key), self.by_key.get(key)) for key in unsaved]

    def records(self) -> Iterator[Keyed]:
        return ((("stop", *key), stop) for key, stop in self.by_key.items())
