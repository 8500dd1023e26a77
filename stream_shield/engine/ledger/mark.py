"""The price at which a book is valued."""

from collections.abc import Callable

from stream_shield.engine.records import MarkRecord


class Mark:
    def __init__(self, record: MarkRecord | None, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.price: int | None = None if record is None else record.price
        self.is_firm = record is not None and record.is_firm
        """Whether it came from a quote within `max_spread`."""
        self.quoted_at: int | None = None if record is None else record.quoted_at
        """None also for a mark that was already stale when the book's position was reported."""

    def record(self) -> MarkRecord | None:
        return None if self.price is None else MarkRecord(self.price, self.is_firm, self.quoted_at)

    def move(self, price: int, is_firm: bool, quoted_at: int) -> None:
        self.price, self.is_firm, self.quoted_at = price, is_firm, quoted_at
        self._changed()

    def forget_date(self) -> None:
        self.quoted_at = None
        self._changed()

    def clear(self) -> None:
        self.price, self.is_firm, self.quoted_at = None, False, None
        self._changed()
