"""What one unit and one point of a book's price is worth in its account's currency."""

from collections.abc import Callable

from stream_shield.engine.entries import Reference
from stream_shield.engine.records import RateRecord
from stream_shield.limits.resolved import BookLimits


class Conversion:
    def __init__(self, record: RateRecord | None, limits: BookLimits, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._limits = limits
        self.rate: float | None = None if record is None else record.rate
        self.quoted_at: int | None = None if record is None else record.quoted_at
        self._unconverted = 0 if record is None else record.unconverted
        self.multiplier: int | None = self._worked_out()
        """None while a rate of exchange is needed and there has been none."""

    def record(self) -> RateRecord | None:
        return RateRecord(self.rate, self.quoted_at, self._unconverted) if self.rate or self._unconverted else None

    def is_fresh(self, now: int) -> bool:
        quoted_at, limits = self.quoted_at, self._limits
        return limits.rate_symbol is None or (quoted_at is not None and now - quoted_at <= limits.max_quote_age)

    def is_behind(self, rate: Reference, now: int) -> bool:
        quoted_at = self.quoted_at
        if quoted_at is None or quoted_at > now:
            return True
        return rate.quoted_at > quoted_at or (rate.quoted_at == quoted_at and rate.price != self.rate)

    def follow(self, limits: BookLimits) -> None:
        if (limits.rate_symbol, limits.rate_is_inverse) != (self._limits.rate_symbol, self._limits.rate_is_inverse):
            self.rate, self.quoted_at = None, None
        self._limits = limits
        self.multiplier = self._worked_out()

    def move(self, rate: Reference) -> None:
        self.rate, self.quoted_at = rate.price, rate.quoted_at
        self.multiplier = self._worked_out()
        self._changed()

    def to_money(self, profit: int) -> int:
        """From quantity x price. With no rate yet it is held back, and comes with the first amount that has one."""
        if self.multiplier is None:
            self._unconverted += profit
            self._changed()
            return 0
        if self._unconverted:
            profit, self._unconverted = profit + self._unconverted, 0
            self._changed()
        return profit * self.multiplier

    def _worked_out(self) -> int | None:
        limits = self._limits
        if limits.rate_symbol is None:
            return limits.multiplier
        return None if self.rate is None else limits.converted(self.rate)
