"""Books the OMS's reports on orders. `cum_qty` only rises, so a repeated or reordered report changes nothing twice."""

from typing import Final

from stream_shield.engine.handlers.positions import adopt, date_of, lose_position
from stream_shield.engine.handlers.proposals import PARTITIONER_REMEDY
from stream_shield.engine.handlers.reassess import reassess, record_position
from stream_shield.engine.handlers.report_checks import MAX_ID, fault_in
from stream_shield.engine.handlers.stops import halted_remedy, stop_account
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.engine.ledger.order import TrackedOrder
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import SECOND, double, exact, plain
from stream_shield.model.messages import Alert, Execution

ENDING: Final = frozenset({"FILLED", "CANCELED", "REJECTED", "EXPIRED"})
MAX_SKEW: Final = 3600 * SECOND
MAX_EXTERNAL_ORDERS: Final = 20_000
ENDED_KEPT_IN_ALL: Final = 50_000
ENDED_KEPT_AT_LEAST: Final = 20
ENDED_KEPT_AT_MOST: Final = 10_000
"""The accounts share the first number evenly, within the other two."""


def book_report(ledger: Ledger, report: Execution, now: int) -> None:
    account = ledger.accounts.get(report.account)
    if account is None:
        _alert_misdirected(ledger, report, now)
    elif account.limits.trusts_proposals and report.by is None:
        return
    elif (fault := fault_in(account, report)) is not None:
        message = f"A {report.status} report on {report.order_id or report.symbol} {fault}. {halted_remedy(account)}"
        order_id = report.order_id[:MAX_ID] if report.order_id else None
        symbol = report.symbol[:MAX_ID]
        ledger.alert(Alert(AlertKind.UNREADABLE_RECORD, message, now, account.name, symbol, order_id=order_id))
        distrust(ledger, account, now)
    elif report.status == "POSITION":
        adopt(ledger, account, report, now)
    else:
        book = ledger.open_book(account, report.symbol)
        order = _find(ledger, book, report, now)
        # An OMS client that has lost its offsets reads old orders again, and rejects them as too old to send.
        if order is not None and not (report.never_sent and order.is_acknowledged):
            _update(ledger, book, order, report, now)
        reassess(ledger, book, now)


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
    if order is not None or not report.cum_qty:
        return order
    forgotten_until = orders.external_forgotten_until
    if orders.has_issued(order_id) or (forgotten_until is not None and report.sent_at <= forgotten_until):
        cause = f"A fill was reported on {order_id}, which ended too long ago to check"
        lose_position(ledger, book, AlertKind.FORGOTTEN_ORDER, cause, now, order_id)
        return None
    if len(orders.external) >= MAX_EXTERNAL_ORDERS:
        _forget_unfinished(ledger, account, now)
    message = f"Order {order_id} is not the shield's. Its fills are booked; if nobody traded by hand, check the OMS."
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


def _update(ledger: Ledger, book: Book, order: TrackedOrder, report: Execution, now: int) -> None:
    account = book.account
    account.orders.note_report(order, min(now + MAX_SKEW, report.sent_at))
    more = exact(report.cum_qty) - order.filled
    ends = report.status in ENDING and order.state != "ENDED"
    if more > 0:
        _fill(book, order, more, report, now)
    if ends:
        end_order(ledger, book, order, now)
        if report.by is not None:
            message = f"{report.by} released {order.order_id} with {plain(order.filled)} filled: {report.reason}"
            alert = Alert(AlertKind.ORDER_RELEASED, message, now, account.name, book.symbol)
            alert.order_id, alert.by, alert.seen = order.order_id, report.by, double(order.filled)
            ledger.alert(alert)
    if more > 0 or ends:
        record_position(ledger, book, now)
    if more > 0:
        _check_overfill(ledger, book, order, now)
        _check_fill_rate(ledger, account, report, now)


def end_order(ledger: Ledger, book: Book, order: TrackedOrder, now: int) -> None:
    """Its unfilled rest comes back to the budgets."""
    assert ledger.in_force is not None
    if order.message is not None:
        if book.account.limits.trusts_proposals:
            # From now on, an inventory that does not include this order would leave out its fill.
            book.position.settle(order.message.order_no)
        book.charge(order, -order.unfilled)
    share = ENDED_KEPT_IN_ALL // len(ledger.in_force.limits.accounts)
    book.account.orders.end(order, book.working, now, max(ENDED_KEPT_AT_LEAST, min(ENDED_KEPT_AT_MOST, share)))


def _fill(book: Book, order: TrackedOrder, qty: int, report: Execution, now: int) -> None:
    if order.qty is not None:
        # The budgets already hold what was still working.
        book.charge(order, qty if order.state == "ENDED" else max(0, qty - order.unfilled))
    # Many systems send 0 for "no price". Taken as a price, it would count a whole purchase as profit.
    avg_price = None if report.avg_price == 0 and not book.limits.allow_nonpositive_prices else report.avg_price
    mark, paid = book.mark.price, order.paid
    if avg_price is None:
        paid = None if paid is None or mark is None else paid + qty * mark
    else:
        total = (order.filled + qty) * exact(avg_price)
        if mark is not None:
            cost = qty * exact(avg_price) if paid is None else total - paid
            book.account.portfolio.book_profit(order.side * (qty * mark - cost) * book.limits.multiplier)
        paid = total
    book.account.orders.fill(order, book.working, qty, paid)
    book.position.fill(order.side * qty, date_of(report, now))


def _check_overfill(ledger: Ledger, book: Book, order: TrackedOrder, now: int) -> None:
    account, qty = book.account, order.qty
    if qty is not None and order.filled > qty:
        message = f"Order {order.order_id} was for {plain(qty)} and filled {plain(order.filled)}."
        alert = Alert(AlertKind.OVERFILL, f"{message} {halted_remedy(account)}", now, account.name, book.symbol)
        alert.order_id, alert.limit, alert.seen = order.order_id, double(qty), double(order.filled)
        ledger.alert(alert)
        stop_account(ledger, account, "HALT", AlertKind.OVERFILL, now)


def _check_fill_rate(ledger: Ledger, account: Account, report: Execution, now: int) -> None:
    """Fills count by when they were reported, so that reading a backlog is not taken for a burst."""
    moment, limit = min(now, max(report.sent_at, account.fill_rate.newest)), account.limits.max_fills_per_min
    account.fill_rate.add(moment)
    fills = account.fill_rate.count(moment)
    if fills > limit and stop_account(ledger, account, "HALT", AlertKind.EXECUTION_THROTTLE, now):
        message = f"{fills} fills in a minute passed max_fills_per_min. {halted_remedy(account)}"
        kind = AlertKind.EXECUTION_THROTTLE
        ledger.alert(Alert(kind, message, now, account.name, limit=float(limit), seen=float(fills)))
