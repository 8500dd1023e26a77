"""Only orders towards flat go under a reduce-only stop, while the OMS is silent, or with too many orders working."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import double, seconds
from stream_shield.model.messages import Alert

REDUCE_ONLY: Final = Code("REDUCE_ONLY", "a reduce-only stop was in force", is_blameless=True)
OMS_SILENT: Final = Code("OMS_SILENT", "the OMS had not acknowledged an order", is_blameless=True)
WORKING_ORDERS: Final = Code("WORKING_ORDERS", "too many orders were working", is_blameless=True)

MAX_WORKING_ORDERS: Final = 10_000
"""Per book. Orders towards flat may take as many again."""


class ReduceOnly(Control):
    def check(self, t: Ticket) -> None:
        if t.is_reduce_only:
            t.clip(REDUCE_ONLY, t.room_to_flat, 0.0, double(t.committed + t.size))
        account = t.book.account
        if account.orders.unacknowledged and not account.limits.trusts_proposals:
            _check_silence(t)
        working = len(t.book.working.by_id)
        if working >= MAX_WORKING_ORDERS:
            allowed = t.room_to_flat if working < 2 * MAX_WORKING_ORDERS else 0
            t.clip(WORKING_ORDERS, allowed, float(MAX_WORKING_ORDERS), float(working))


def _check_silence(t: Ticket) -> None:
    account = t.book.account
    oldest = next(iter(account.orders.unacknowledged))
    silence = t.now - account.orders.unacknowledged[oldest]
    if silence > account.limits.max_unacked:
        limit, seen = seconds(account.limits.max_unacked), seconds(silence)
        if t.clip(OMS_SILENT, t.room_to_flat, limit, seen):
            message = (
                f"Order {oldest} has had no report for {seen} s, so the account may only reduce. "
                "Check the OMS; if the report is lost, use `stream-shield orders release`."
            )
            t.alert(Alert(AlertKind.OMS_SILENT, message, t.now, account.name, order_id=oldest, limit=limit, seen=seen))


ONLY_REDUCING: Final = ReduceOnly("Reduce-only", REDUCE_ONLY, OMS_SILENT, WORKING_ORDERS)
