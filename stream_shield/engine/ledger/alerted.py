"""The conditions that have had their alert, so that one which lasts alerts once."""

from collections.abc import Iterator
from typing import Final, TypeAlias

from stream_shield.engine.records import AlertedCondition, Keyed
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Alert

ConditionKey: TypeAlias = tuple[str, str | None, str | None]
"""An alert's kind, account and symbol."""

MAX_CONDITIONS: Final = 10_000
LAPSES_AFTER: Final = 600 * SECOND


class AlertedConditions:
    def __init__(self, conditions: list[AlertedCondition]) -> None:
        self._by_key: dict[ConditionKey, AlertedCondition] = {(c.kind, c.account, c.symbol): c for c in conditions}
        self._unsaved: set[ConditionKey] = set()

    def note(self, alert: Alert) -> bool:
        """Note that the alert's condition holds. True if it is new, or has not been seen for ten minutes."""
        key, conditions = (str(alert.kind), alert.account, alert.symbol), self._by_key
        before = conditions.get(key)
        unseen_for = LAPSES_AFTER if before is None else abs(alert.sent_at - before.seen_at)
        # Saving every sighting would cost a record in every transaction.
        if unseen_for >= LAPSES_AFTER // 10:
            conditions[key] = AlertedCondition(key[0], alert.account, alert.symbol, alert.sent_at)
            self._unsaved.add(key)
        if len(conditions) > MAX_CONDITIONS:
            by_age = sorted(conditions, key=lambda each: (conditions[each].seen_at, repr(each)))
            for oldest in by_age[: MAX_CONDITIONS // 2]:
                del conditions[oldest]
                self._unsaved.add(oldest)
        return unseen_for >= LAPSES_AFTER

    def take_changes(self) -> list[Keyed]:
        unsaved, self._unsaved = self._unsaved, set()
        return [(("standing", *key), self._by_key.get(key)) for key in unsaved]

    def records(self) -> Iterator[Keyed]:
        return ((("standing", *key), condition) for key, condition in self._by_key.items())
