"""What a book has spent of its daily budget, and when its day turns."""

from collections.abc import Callable

from stream_shield.engine.records import DayRecord
from stream_shield.limits.resolved import AccountLimits


class TradingDay:
    """The day turns only at a time that the policy, the feed and the shield have all reached, and never turns back.

    *Overtime* is while the shield's clock is past the day's end and the others are not. What is spent then counts in
    both days.
    """

    def __init__(self, record: DayRecord, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.ends_at = record.ends_at
        self.spent = record.spent
        self.spent_overtime = record.spent_overtime
        self.refuses_odd_lots = record.refuses_odd_lots
        """Whether the venue has rejected an off-lot order today."""

    def record(self) -> DayRecord:
        return DayRecord(self.ends_at, self.spent, self.spent_overtime, self.refuses_odd_lots)

    def spent_at(self, moment: int, limits: AccountLimits) -> int:
        """What would count as spent in a decision at that moment."""
        if moment < self.ends_at:
            return self.spent
        is_next_day = bool(self.spent_overtime) and moment < limits.day_ends_after(self.ends_at)
        return self.spent_overtime if is_next_day else 0

    def turn(self, agreed: int, limits: AccountLimits) -> None:
        if agreed >= self.ends_at:
            self.spent = self.spent_at(agreed, limits)
            self.ends_at, self.spent_overtime, self.refuses_odd_lots = limits.day_ends_after(agreed), 0, False
            self._changed()

    def spend(self, qty: int, now: int) -> None:
        self.spent += qty
        if now >= self.ends_at:
            self.spent_overtime += qty
        self._changed()

    def adjust(self, qty: int) -> None:
        """For an order of this day that filled more, or less, than it was counted for."""
        self.spent += qty
        self._changed()

    def note_odd_lot_rejected(self) -> None:
        self.refuses_odd_lots = True
        self._changed()
