"""Parents as the shield has them, and sending a revision of one."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from stream_shield.engine.views import ParentView
from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import Connection, now, partition_of
from stream_shield.model.messages import Alert, Parent, Side
from stream_shield.operations.projection import read_accounts
from stream_shield.operations.sending import await_booking

State = Literal["waiting", "working", "halted", "observed", "stopped", "filled", "cancelled", "unfinished"]


class ParentRow(Struct):
    """`ends_at` is `end_at`, or the close before it. A `stopped` parent waits for a bad revision to be sent again."""

    account: str
    parent_id: str
    revision: int
    symbol: str
    policy_id: str
    side: Side
    qty: float
    limit_price: float | None
    max_participation: float | None
    must_complete: bool
    state: State
    filled_qty: float
    working_qty: float
    starts_at: int
    ends_at: int
    time_used: float
    """From 0 at its start to 1 at its end."""
    avg_price: float | None
    arrival_price: float | None
    """The mark when it started."""
    cost_bps: float | None
    """How much worse than the arrival price its fills were. Better is negative."""

    @property
    def is_open(self) -> bool:
        """Whether any more of it can fill."""
        return self.state not in ("filled", "cancelled", "unfinished") or self.working_qty > 0


def parent_row(parent: ParentView, at: int) -> ParentRow:
    terms, average, arrival = parent.terms, parent.avg_price, parent.arrival_price
    side = 1 if terms.side == "BUY" else -1
    return ParentRow(
        account=terms.account,
        parent_id=terms.parent_id,
        revision=terms.revision,
        symbol=terms.symbol,
        policy_id=terms.policy_id,
        side=terms.side,
        qty=terms.qty,
        limit_price=terms.limit_price,
        max_participation=terms.max_participation,
        must_complete=terms.must_complete,
        state=_state(parent, at),
        filled_qty=parent.filled,
        working_qty=parent.working,
        starts_at=parent.starts_at,
        ends_at=parent.deadline,
        time_used=min(1.0, max(0.0, (at - parent.starts_at) / max(1, parent.deadline - parent.starts_at))),
        avg_price=average,
        arrival_price=arrival,
        cost_bps=side * (average - arrival) / abs(arrival) * 1e4 if average is not None and arrival else None,
    )


def _state(parent: ParentView, at: int) -> State:
    """By the clock, so that it is right with the shield down."""
    if parent.terms.cancelled:
        return "cancelled"
    if parent.filled >= parent.terms.qty:
        return "filled"
    if at >= parent.deadline:
        return "unfinished"
    if parent.is_stopped:
        return "stopped"
    if parent.is_halted or parent.is_observed:
        return "halted" if parent.is_halted else "observed"
    return "waiting" if at < parent.starts_at else "working"


def read_parents(connection: Connection, account: str | None) -> list[ParentView]:
    accounts = read_accounts(connection, account)
    if account is not None and not accounts:
        raise InputError(f"--account {account!r} is not in the limits")
    return [parent for _, each in sorted(accounts.items()) for parent in each.parents()]


def find_parent(connection: Connection, account: str | None, parent_id: str) -> ParentView | None:
    found = [parent for parent in read_parents(connection, account) if parent.terms.parent_id == parent_id]
    if len(found) > 1:
        raise InputError(f"{found[0].terms.account} and {found[1].terms.account} both have {parent_id}: give --account")
    return found[0] if found else None


class Outcome(Struct):
    parent: ParentRow
    warnings: list[str]
    pending_partitions: list[int]


def submit_parent(connection: Connection, account: str, send: Callable[[], Parent], seconds: float) -> Outcome:
    """`send` writes one revision. Raises `ShieldError` unless the shield has taken it, or will when it reads it."""
    partition = partition_of(account, connection.require("parents"))
    alerts_from = {partition: connection.end_offset("alerts", partition)}
    sent = send()
    written = {partition: connection.end_offset("parents", partition) - 1}
    alerts, late = await_booking(connection, "parents", written, alerts_from, seconds)
    messages = [alert.message for alert in alerts if _is_about(alert, sent)]
    taken = find_parent(connection, account, sent.parent_id)
    if taken is None or (taken.terms.revision, taken.terms.sent_at) != (sent.revision, sent.sent_at):
        raise ShieldError(" ".join(messages) or "it was sent, and is not in force: see `parents list` and the alerts")
    return Outcome(parent_row(taken, now()), messages, late)


def _is_about(alert: Alert, parent: Parent) -> bool:
    return (alert.account, alert.parent_id) == (parent.account, parent.parent_id)
