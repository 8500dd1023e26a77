"""Ends a working order whose last report was lost."""

from typing import Literal

from msgspec import Struct

from stream_shield.engine.codes import AlertKind
from stream_shield.errors import InputError
from stream_shield.kafka.connection import Connection, now
from stream_shield.model.exact import SCALE, exact, is_sane, plain
from stream_shield.model.messages import Execution, Side
from stream_shield.operations.projection import read_outlooks
from stream_shield.operations.sending import submit_reports


class Release(Struct):
    """`booked` is what the ledger has of the order's fills, and `filled` what the operator says they came to."""

    order_id: str
    account: str
    symbol: str
    side: Side
    qty: float
    booked: float
    filled: float
    avg_price: float | None
    position_before: float | None
    position_after: float | None
    trusts_proposals: bool
    outcome: Literal["released", "ended", "pending"] | None = None
    """`ended` is an order that the OMS ended first."""


def plan_release(connection: Connection, order_id: str, filled: float, avg_price: float | None) -> Release:
    name = order_id.rpartition("-")[0]
    (outlook,) = read_outlooks(connection, name)
    account = outlook.ledger.accounts.get(name)
    tracked = None if account is None else account.orders.get(order_id)
    if account is None or tracked is None:
        raise InputError(f"{order_id!r} is no working order: `stream-shield status` lists them")
    if tracked.ended_no:
        raise InputError(
            f"{order_id} has already ended, with {plain(tracked.filled)} filled: "
            "if that is wrong, correct the position with `stream-shield positions load`"
        )
    if not (is_sane(filled) and tracked.filled <= exact(filled) <= tracked.qty):
        raise InputError(
            f"--filled is the order's total, so it must be from {plain(tracked.filled)}, which is booked already, "
            f"to {plain(tracked.qty)}, the order's quantity"
        )
    book = account.books[tracked.symbol]
    if avg_price is not None and not (is_sane(avg_price) and (avg_price > 0 or book.limits.allow_nonpositive_prices)):
        raise InputError("--avg-price must be a finite price above zero")
    after = book.position + tracked.side * (exact(filled) - tracked.filled)
    return Release(
        order_id,
        name,
        book.symbol,
        "BUY" if tracked.side > 0 else "SELL",
        tracked.qty / SCALE,
        tracked.filled / SCALE,
        filled,
        avg_price,
        book.position / SCALE if book.known else None,
        after / SCALE if book.known else None,
        account.limits.trusts_proposals,
    )


def release(connection: Connection, plan: Release, by: str, reason: str, seconds: float) -> list[int]:
    """Send the order's last report, and set the outcome. Returns the partition if it has not answered."""
    status: Literal["FILLED", "CANCELED"] = "FILLED" if plan.filled == plan.qty else "CANCELED"
    report = Execution(plan.account, plan.symbol, status, now(), plan.order_id, plan.side, plan.filled, plan.avg_price)
    report.by, report.reason = by, reason
    alerts, late = submit_reports(connection, [report], seconds)
    released = any(a.kind == AlertKind.ORDER_RELEASED and f" {plan.order_id} " in a.message for a in alerts)
    plan.outcome = "pending" if late else "released" if released else "ended"
    return late
