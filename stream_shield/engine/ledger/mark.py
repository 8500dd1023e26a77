"""The price at which a book is valued, and against which its quotes are judged."""

from collections.abc import Callable

from stream_shield.engine.entries import Reference
from stream_shield.engine.records import Jump, MarkRecord
from stream_shield.model.exact import double, exact


class Mark:
    """The book's reference as the journal last gave it, or a price given by hand."""

    def __init__(self, record: MarkRecord, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.price = record.price
        self.reference: float | None = None if record.price is None else double(record.price)
        """The price as a double, to compare with quotes."""
        self.quoted_at = record.quoted_at
        self.firm_at = record.firm_at
        """The date of the last believed quote within `max_spread`."""
        self.by_hand_until = record.by_hand_until
        self.has_expired = record.has_expired
        self.predates_position = record.predates_position
        """Whether it was already stale when the position was reported, so that a gain on it may not be real."""
        self.jump = record.jump
        self.before_split = record.before_split
        """The old price, from when a split is booked until the feed shows it."""

    def record(self) -> MarkRecord:
        return MarkRecord(
            price=self.price,
            quoted_at=self.quoted_at,
            firm_at=self.firm_at,
            by_hand_until=self.by_hand_until,
            has_expired=self.has_expired,
            predates_position=self.predates_position,
            jump=self.jump,
            before_split=self.before_split,
        )

    def is_behind(self, reference: Reference, now: int) -> bool:
        """Whether it should take this reference. A new owner reads old quotes again, and those are passed over."""
        mine, quoted_at, old = self.reference, self.quoted_at, self.before_split
        if mine is None or quoted_at is None:
            return True
        if old is not None and abs(reference.price - old) < abs(reference.price - mine):
            return False
        if reference.quoted_at == quoted_at:
            differs = reference.firm_at != self.firm_at or (
                reference.price != mine and exact(reference.price) != self.price
            )
            return differs and self.by_hand_until is None
        # A date in the future means that the clock has stepped back.
        return reference.quoted_at > quoted_at or quoted_at > now

    def move(self, price: int, reference: Reference) -> None:
        self._set(price, reference.quoted_at)
        self.firm_at, self.by_hand_until = reference.firm_at, None

    def set_by_hand(self, price: int, dated: int, until: int) -> None:
        self._set(price, dated)
        self.by_hand_until = until

    def _set(self, price: int, dated: int) -> None:
        self.price, self.reference, self.quoted_at = price, double(price), dated
        self.has_expired, self.predates_position, self.before_split = False, False, None
        self._changed()

    def note_jump(self, jump: Jump | None) -> None:
        self.jump = jump
        self._changed()

    def split(self, price: int, is_jump: bool) -> None:
        self.before_split = self.reference if is_jump else None
        self.price, self.reference = price, double(price)
        self._changed()

    def note_position_is_newer(self, is_too_old: bool) -> None:
        """A mark that is too old values nothing, and no profit or loss is measured from it."""
        self.predates_position = True
        if is_too_old:
            self.price, self.reference, self.quoted_at, self.by_hand_until = None, None, None, None
        self._changed()

    def expire(self) -> None:
        self.has_expired = True
        self._changed()
