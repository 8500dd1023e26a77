"""A parent order: what it authorises, and how much of that has been used."""

from collections.abc import Callable
from functools import partial

from stream_shield.engine.ledger.episode import Episode
from stream_shield.engine.records import ParentRecord, Volume
from stream_shield.model.exact import SCALE, exact
from stream_shield.model.messages import Parent


class ParentOrder:
    """`PENDING` until its start, `STARTED` until its end or its cancel, then `ENDED`. A revision can reopen it."""

    def __init__(self, record: ParentRecord, note_change: "Callable[[ParentOrder], None]") -> None:
        changed: Callable[[], None] = partial(note_change, self)
        self._changed = changed
        self.terms = record.terms
        self.side = 1 if record.terms.side == "BUY" else -1
        self.qty = exact(record.terms.qty)
        self.limit_price: int | None = None if record.terms.limit_price is None else exact(record.terms.limit_price)
        self.run = Episode(record.run, changed)
        """Its own steps, anchor and deadline. `spent` is what has filled or is working."""
        self.state = record.state
        self.is_suspended = record.is_suspended
        """Whether a record that could not be read may have cut or cancelled it."""
        self.last_end_at = record.last_end_at
        """The latest `end_at` of any revision. After that, no repeat could trade."""
        self.received_at = record.received_at
        self.filled = record.filled
        self.paid = record.paid
        self.arrival_price = record.arrival_price
        self.volume = record.volume

    def record(self) -> ParentRecord:
        return ParentRecord(
            terms=self.terms,
            run=self.run.record(),
            last_end_at=self.last_end_at,
            received_at=self.received_at,
            state=self.state,
            is_suspended=self.is_suspended,
            filled=self.filled,
            paid=self.paid,
            arrival_price=self.arrival_price,
            volume=self.volume,
        )

    @property
    def unfilled(self) -> int:
        return max(0, self.qty - self.filled)

    @property
    def unsent(self) -> int:
        """What is neither filled nor working."""
        return max(0, self.qty - self.run.spent)

    def share_allows(self, volume: float | None) -> int | None:
        """How much it may have filled or working, when the day's volume is this. None if it has no such limit."""
        share, seen = self.terms.max_participation, self.volume
        if share is None:
            return None
        if volume is None or seen is None:
            return 0
        return (seen.earlier + max(0, exact(volume) - seen.base)) * exact(share) // SCALE

    def revise(self, terms: Parent, deadline: int) -> None:
        self.terms, self.qty = terms, exact(terms.qty)
        self.limit_price = None if terms.limit_price is None else exact(terms.limit_price)
        self.last_end_at, self.is_suspended, self.state = max(self.last_end_at, terms.end_at), False, "PENDING"
        self.run.restart_at(deadline)

    def start(self) -> None:
        self.state = "STARTED"
        self._changed()

    def end(self) -> None:
        self.state = "ENDED"
        self._changed()

    def suspend(self, is_suspended: bool) -> None:
        self.is_suspended = is_suspended
        self._changed()

    def note_arrival(self, price: int) -> None:
        self.arrival_price = price
        self._changed()

    def note_volume(self, total: int, now: int, day_ends_at: int) -> None:
        """A total that falls has started again only if the trading day has turned. Otherwise it is a bad tick."""
        seen = self.volume
        if seen is None:
            self.volume = Volume(base=total, last=total, day_ends_at=day_ends_at)
        elif total < seen.last and now >= seen.day_ends_at:
            self.volume = Volume(0, total, day_ends_at, earlier=seen.earlier + max(0, seen.last - seen.base))
        else:
            self.volume = Volume(seen.base, total if total > seen.last else seen.last, day_ends_at, seen.earlier)
        self._changed()

    def fill(self, qty: int, paid: int) -> None:
        self.filled, self.paid = self.filled + qty, self.paid + paid
        self._changed()
