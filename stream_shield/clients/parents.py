"""A portfolio manager's or an OMS's side of the shield: give a policy a parent order, amend it or cancel it."""

import uuid
from datetime import datetime
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from stream_shield.clients.closing import Client
from stream_shield.errors import InputError
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.settings import Settings
from stream_shield.model.doubles import as_double
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Parent, Side
from stream_shield.model.parent_terms import fault_in_terms


class OptionalTerms(TypedDict, total=False):
    start_at: datetime | int | None
    limit_price: float | None
    max_participation: float | None
    must_complete: bool


class Amendment(OptionalTerms, total=False):
    qty: float
    policy_id: str
    end_at: datetime | int


class ParentClient(Client):
    """Each call returns the revision that it sent, once Kafka has it. `by` names the sender, for the record.

    A time is a `datetime` with a zone, or microseconds since 1970. Senseless terms raise, and nothing is sent.
    """

    def __init__(self, by: str, settings: Settings | None = None) -> None:
        self._by = by
        self._publisher = Publisher(Connection(settings or Settings.load()))
        self._publisher.prepare("parents")
        super().__init__()

    def _finish_writing(self) -> None:
        """Each call has waited for its own record."""

    def _stop_reading(self, is_clean: bool) -> None:
        """It reads nothing."""

    def place(
        self,
        account: str,
        symbol: str,
        side: Side,
        qty: float,
        *,
        policy_id: str,
        end_at: datetime | int,
        parent_id: str | None = None,
        **terms: Unpack[OptionalTerms],
    ) -> Parent:
        """Give a `parent_id` of your own, and a call that is repeated after a failure cannot place it twice."""
        if side not in ("BUY", "SELL"):
            raise InputError(f"the side is BUY or SELL, not {side!r}")
        parent_id = uuid.uuid4().hex[:12] if parent_id is None else parent_id
        blank = Parent(account, symbol, parent_id, 0, policy_id, side, qty=0.0, end_at=0, by=self._by, sent_at=0)
        return self.amend(blank, qty=qty, end_at=end_at, **terms)

    def amend(self, parent: Parent, **changes: Unpack[Amendment]) -> Parent:
        """`parent` is its last revision. `qty` includes what has filled, and None takes an optional term away."""
        if unknown := changes.keys() - Amendment.__optional_keys__:
            raise InputError(f"{min(unknown)} is none of the terms: {', '.join(sorted(Amendment.__optional_keys__))}")
        if parent.cancelled:
            raise InputError(f"parent {parent.parent_id} is cancelled: place a new one")
        fields = {name: _field(name, value) for name, value in changes.items()}
        revised = replace(parent, revision=parent.revision + 1, **fields)
        if (fault := fault_in_terms(revised, parent.revision > 0, now())) is not None:
            raise InputError(f"parent {parent.parent_id} is not sent: {fault}")
        return self.send(revised)

    def cancel(self, parent: Parent) -> Parent:
        """`parent` is its last revision."""
        return self.send(replace(parent, revision=parent.revision + 1, cancelled=True))

    def send(self, parent: Parent) -> Parent:
        """Send a revision as it is, dated now. Sending the last one again ends a stop for an unreadable record."""
        parent = replace(parent, by=self._by, sent_at=now())
        self._publisher.send("parents", parent)
        self._publisher.flush()
        return parent


def _field(name: str, value: Any) -> Any:
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            raise InputError(f"{name} has no time zone")
        return round(value.timestamp() * SECOND)
    is_number = name in ("qty", "limit_price", "max_participation") and value is not None
    return as_double(value) if is_number else value
