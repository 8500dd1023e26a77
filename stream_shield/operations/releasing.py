"""Ends a working order whose last report was lost."""

from typing import Literal

from msgspec import Struct

from stream_shield.errors import InputError
from stream_shield.kafka.connection import Connection, now
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double, exact, is_sane, plain
from stream_shield.model.messages import Execution, Side
from stream_shield.operations.marks import price_fault
from stream_shield.operations.sending import submit_reports
from stream_shield.operations.working_orders import require_working_order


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
    account, order = require_working_order(connection, order_id)
    booked, qty = exact(order.filled), exact(order.qty)
    if not (is_sane(filled) and booked <= exact(filled) <= qty):
        raise InputError(
            f"--filled is the order's total, so it must be from {plain(booked)}, which is booked already, "
            f"to {plain(qty)}, the order's quantity"
        )
    book = account.book(order.symbol)
    if avg_price is not None and (fault := price_fault(book, avg_price)):
        raise InputError(f"--avg-price {fault}")
    moved = exact(filled) - booked if order.side == "BUY" else booked - exact(filled)
    return Release(
        order_id=order_id,
        account=account.name,
        symbol=order.symbol,
        side=order.side,
        qty=order.qty,
        booked=order.filled,
        filled=filled,
        avg_price=avg_price,
        position_before=book.position,
        position_after=None if book.position is None else double(exact(book.position) + moved),
        trusts_proposals=account.limits.trusts_proposals,
    )


def release(connection: Connection, plan: Release, by: str, reason: str, seconds: float) -> list[int]:
    """Send the order's last report, and set the outcome. Returns the partition if it has not answered."""
    status: Literal["FILLED", "CANCELED"] = "FILLED" if plan.filled == plan.qty else "CANCELED"
    report = Execution(plan.account, plan.symbol, status, now(), plan.order_id, plan.side, plan.filled, plan.avg_price)
    report.by, report.reason = by, reason
    alerts, late = submit_reports(connection, [report], seconds)
    released = any(a.kind == AlertKind.ORDER_RELEASED and a.order_id == plan.order_id for a in alerts)
    plan.outcome = "pending" if late else "released" if released else "ended"
    return late
