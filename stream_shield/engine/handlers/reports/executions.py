"""Takes each report from the OMS to the order or the book that it names."""

from typing import Final

from stream_shield.engine.handlers.cancels import recheck_moved
from stream_shield.engine.handlers.marks import book_split, mark_by_hand
from stream_shield.engine.handlers.proposals.decide import PARTITIONER_REMEDY
from stream_shield.engine.handlers.reassess import reassess
from stream_shield.engine.handlers.reports.checks import MAX_ID, fault_in
from stream_shield.engine.handlers.reports.order_reports import update_order
from stream_shield.engine.handlers.reports.positions import adopt, lose_position
from stream_shield.engine.handlers.stops import stop_account, stop_remedy
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.orders.tracked import TrackedOrder
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import exact
from stream_shield.model.messages import Alert, Execution

MAX_EXTERNAL_ORDERS: Final = 20_000


def book_report(ledger: Ledger, report: Execution, now: int) -> None:
    account = ledger.accounts.get(report.account)
    if account is None:
        _alert_misdirected(ledger, report, now)
    elif account.limits.trusts_proposals and report.by is None:
        return
    elif (fault := fault_in(account, report)) is not None:
        message = (
            f"A {report.status} report on {report.order_id or report.symbol} {fault}. {stop_remedy(account, 'HALT')}"
        )
        order_id = report.order_id[:MAX_ID] if report.order_id else None
        symbol = report.symbol[:MAX_ID]
        alert = Alert(AlertKind.UNREADABLE_RECORD, message, now, account.name, symbol, order_id=order_id, count=1)
        distrust(ledger, account, now)
        ledger.alert_summed(alert)
    elif report.status == "POSITION":
        adopt(ledger, account, report, now)
    elif report.status == "MARK":
        mark_by_hand(ledger, ledger.open_book(account, report.symbol), report, now)
    elif report.status == "SPLIT":
        book_split(ledger, ledger.open_book(account, report.symbol), report, now)
    else:
        book = ledger.open_book(account, report.symbol)
        order = _find(ledger, book, report, now)
        # No room was kept for a fill by hand, a correction, or a fill on an order that had ended.
        takes_room = order is not None and (
            order.qty is None
            or report.status == "CORRECTED"
            or (order.state == "ENDED" and exact(report.cum_qty) > order.filled)
        )
        # An OMS client that has lost its offsets reads old orders again, and rejects them as too old to send.
        if order is not None and not (report.never_sent and order.is_acknowledged):
            update_order(ledger, book, order, report, now)
        reassess(ledger, book, now)
        if takes_room:
            recheck_moved(ledger, book, now)


def distrust(ledger: Ledger, account: Account, now: int) -> None:
    """A report that cannot be booked may have been a fill."""
    stop_account(ledger, account, "HALT", AlertKind.UNREADABLE_RECORD, now)
    account.doubt(now)


def _alert_misdirected(ledger: Ledger, report: Execution, now: int) -> None:
    name = report.account[:MAX_ID]
    if ledger.owns(report.account):
        message = "The OMS reports on an account that the limits do not list. If it should be shielded, add it."
        ledger.alert_once(Alert(AlertKind.UNKNOWN_ACCOUNT, message, now, name))
    else:
        message = (
            f"An execution came on partition {ledger.partition}, which is not its account's, and is not booked. "
            f"{PARTITIONER_REMEDY} Then send the account's reports again."
        )
        ledger.alert_once(Alert(AlertKind.WRONG_PARTITION, message, now, name))


def _find(ledger: Ledger, book: Book, report: Execution, now: int) -> TrackedOrder | None:
    """The order that the report names. One that is not the shield's is tracked from its first fill."""
    account, order_id = book.account, report.order_id or ""
    orders = account.orders
    order = orders.find(order_id)
    if order is not None or not (report.cum_qty or report.status == "CORRECTED"):
        return order
    forgotten_until = orders.external_forgotten_until
    if orders.has_issued(order_id) or (forgotten_until is not None and report.sent_at <= forgotten_until):
        cause = f"A fill was reported on {order_id}, which ended too long ago to check"
        lose_position(ledger, book, AlertKind.FORGOTTEN_ORDER, cause, now, order_id)
        return None
    if not report.cum_qty:
        return None
    if len(orders.external) >= MAX_EXTERNAL_ORDERS:
        _forget_unfinished(ledger, account, now)
    message = f"Order {order_id} is not the shield's. Its fills are booked; if nobody traded by hand, check the OMS."
    if not account.limits.is_observed:
        ledger.alert(Alert(AlertKind.EXTERNAL_FILL, message, now, account.name, book.symbol, order_id=order_id))
    return orders.add_external(order_id, book.symbol, 1 if report.side == "BUY" else -1)


def _forget_unfinished(ledger: Ledger, account: Account, now: int) -> None:
    for order_id in sorted(account.orders.external):
        order = account.orders.external[order_id]
        if order.state != "ENDED":
            account.orders.forget(order)
            book = account.books[order.symbol]
            cause = "Too many orders that are not the shield's were never reported as ended"
            lose_position(ledger, book, AlertKind.FORGOTTEN_ORDER, cause, now)
            reassess(ledger, book, now)
