"""Only orders towards flat go under a reduce-only stop, or without a fresh rate, a live OMS or room for an order."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.model.exact import double, seconds

REDUCE_ONLY: Final = Code("REDUCE_ONLY", "a reduce-only stop was in force", is_blameless=True, counts_working=True)
RATE_MISSING: Final = Code(
    "RATE_MISSING", "there was no fresh rate of exchange", is_blameless=True, counts_working=True
)
OMS_SILENT: Final = Code("OMS_SILENT", "the OMS had not acknowledged an order", is_blameless=True, counts_working=True)
WORKING_ORDERS: Final = Code("WORKING_ORDERS", "too many orders were working", is_blameless=True, counts_working=True)

MAX_WORKING_ORDERS: Final = 10_000
"""Per book. Orders towards flat may take as many again."""


class ReduceOnly(Control):
    def check(self, t: Ticket) -> None:
        if t.is_reduce_only:
            t.clip(REDUCE_ONLY, t.room_to_flat, 0.0, double(t.committed + t.size))
        if t.book.limits.rate_symbol is not None and not t.book.conversion.is_fresh(t.now):
            t.clip(RATE_MISSING, t.room_to_flat, None, t.book.conversion.rate)
        account = t.book.account
        if account.orders.unacknowledged and not account.limits.trusts_proposals:
            _check_silence(t)
        working = len(t.book.working.by_id)
        if working >= MAX_WORKING_ORDERS:
            allowed = t.room_to_flat if working < 2 * MAX_WORKING_ORDERS else 0
            t.clip(WORKING_ORDERS, allowed, float(MAX_WORKING_ORDERS), float(working))


def _check_silence(t: Ticket) -> None:
    account = t.book.account
    silence = t.now - next(iter(account.orders.unacknowledged.values()))
    if silence > account.limits.max_unacked:
        t.clip(OMS_SILENT, t.room_to_flat, seconds(account.limits.max_unacked), seconds(silence))


ONLY_REDUCING: Final = ReduceOnly("Reduce-only", REDUCE_ONLY, RATE_MISSING, OMS_SILENT, WORKING_ORDERS)
