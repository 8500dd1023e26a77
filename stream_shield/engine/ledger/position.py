"""A book's position, and whether it can be trusted."""

from collections.abc import Callable

from stream_shield.engine.records import Knowledge, PositionRecord


class Position:
    """It is `UNREPORTED` until someone states it, and `LOST` once a fill may have been missed. Neither means flat."""

    def __init__(self, record: PositionRecord, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.qty = record.qty
        self.is_known = record.knowledge == "KNOWN"
        self.is_lost = record.knowledge == "LOST"
        self.moved_at = record.moved_at
        """The date of the last fill or statement that changed it."""
        self.stated_at = record.stated_at
        """The `sent_at` of the last position report."""
        self.settled_order_no = record.settled_order_no
        """Where proposals state the position: the last order whose outcome it includes."""

    def record(self) -> PositionRecord:
        knowledge: Knowledge = "KNOWN" if self.is_known else "LOST" if self.is_lost else "UNREPORTED"
        return PositionRecord(knowledge, self.qty, self.moved_at, self.stated_at, self.settled_order_no)

    def fill(self, signed_qty: int, dated: int) -> None:
        self.qty += signed_qty
        self.moved_at = max(self.moved_at, dated)
        self._changed()

    def adopt_report(self, qty: int, dated: int, sent_at: int) -> None:
        if qty != self.qty or not self.is_known:
            self.moved_at = max(self.moved_at, dated)
        self.qty, self.is_known, self.is_lost, self.stated_at = qty, True, False, sent_at
        self._changed()

    def adopt_inventory(self, qty: int, dated: int) -> None:
        """Take the policy's own word for it."""
        self.qty, self.is_known, self.moved_at = qty, True, dated
        self._changed()

    def confirm(self, sent_at: int) -> None:
        """Count it as named in the OMS's list of positions of that time."""
        self.stated_at = sent_at
        self._changed()

    def settle(self, order_no: int) -> None:
        if order_no > self.settled_order_no:
            self.settled_order_no = order_no
            self._changed()

    def lose(self, dated: int) -> None:
        """Only a report that names this book makes it known again. One for `*` does not."""
        self.is_known, self.is_lost = False, True
        self.moved_at = max(self.moved_at, dated)
        self._changed()

    def await_report(self, is_lost: bool) -> None:
        """It is unknown until it is reported again. A position that was lost stays lost."""
        self.is_known, self.is_lost = False, self.is_lost or is_lost
        self._changed()
