"""Which working orders must go."""

from typing import Final

from msgspec.structs import replace

from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.order import TrackedOrder

NEVER: Final = 253_402_300_799_999_999
"""The `send_by` of a cancel: the last microsecond of the year 9999."""


def cancel_what_must_go(ledger: Ledger, book: Book, now: int) -> None:
    """One cancel each for orders under a halt, in the way of clearance, or adding risk where only flat is allowed."""
    time_left = book.time_left(now)
    is_clearing = time_left <= book.limits.terminal_horizon and book.needs_clearing
    if book.episode is not None:
        book.episode.advance(now, is_clearing)
    working = book.working
    if not (is_clearing or book.stops or time_left <= 0 or not book.is_listed):
        return
    if working.cancelling == len(working.by_id):
        return
    for order in working.by_id.values():
        message = order.message
        if order.is_cancelling or message is None:
            continue
        adds_risk = not book.position.is_known or book.committed(order.side) > 0
        if (
            (is_clearing and not order.is_slice)
            or (adds_risk and (time_left <= 0 or book.is_reduce_only(message.policy_id)))
            or book.stop("HALT", message.policy_id) is not None
        ):
            cancel(ledger, book, order, now)


def cancel(ledger: Ledger, book: Book, order: TrackedOrder, now: int) -> None:
    assert order.message is not None
    book.account.orders.cancel(order, book.working)
    if order.unfilled:
        ledger.out.append(replace(order.message, action="CANCEL", send_by=NEVER, sent_at=now))
