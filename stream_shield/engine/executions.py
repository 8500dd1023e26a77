"""Books the OMS's reports. `cum_qty` only rises, so a repeated or reordered report changes nothing twice."""

from typing import Final

from stream_shield.engine.book import Account, Book
from stream_shield.engine.codes import AlertKind
from stream_shield.engine.decisions import PARTITIONER_REMEDY
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.orders import acknowledge, add_working, charge, forget, release, remember, unfilled
from stream_shield.engine.positions import adopt, date_of, lose_position
from stream_shield.engine.records import Tracked
from stream_shield.engine.review import review
from stream_shield.engine.sense import MAX_ID, senseless, was_ours
from stream_shield.engine.stops import halt_account, halted_remedy
from stream_shield.model.exact import SECOND, exact, plain
from stream_shield.model.messages import UNSENT, Execution

ENDING: Final = frozenset({"FILLED", "CANCELED", "REJECTED", "EXPIRED"})
MAX_SKEW: Final = 3600 * SECOND
MAX_EXTERNAL_ORDERS: Final = 20_000


def book_report(ledger: Ledger, report: Execution, now: int) -> None:
    account = ledger.accounts.get(report.account)
    if account is None:
        _misdirected(ledger, report, now)
    elif account.limits.trusts_proposals and report.by is None:
        return
    elif fault := senseless(account, report):
        message = f"A {report.status} report on {report.order_id or report.symbol} {fault}. {halted_remedy(account)}"
        ledger.alert(now, AlertKind.UNREADABLE_RECORD, account.name, report.symbol[:MAX_ID], message)
        distrust(ledger, account, now)
    elif report.status == "POSITION":
        adopt(ledger, account, report, now)
    else:
        book = ledger.open_book(account, report.symbol)
        tracked = _find(ledger, book, report, now)
        # A client that has lost its place reads old orders again, and cannot know that they were sent.
        if tracked is not None and not (tracked.acked and report.reason == UNSENT):
            _update(ledger, book, tracked, report, now)
        review(ledger, book, now)


def distrust(ledger: Ledger, account: Account, now: int) -> None:
    """A report that cannot be booked may have been a fill."""
    halt_account(ledger, account, AlertKind.UNREADABLE_RECORD, now)
    account.doubted_at = max(account.doubted_at, now)
    ledger.changes.accounts.add(account)


def _misdirected(ledger: Ledger, report: Execution, now: int) -> None:
    name = report.account[:MAX_ID]
    if ledger.owns(report.account):
        message = "The OMS reports on an account that the limits do not list. If it should be shielded, add it."
        ledger.alert_once(now, AlertKind.UNKNOWN_ACCOUNT, name, None, message)
    else:
        message = (
            f"An execution came on partition {ledger.partition}, which is not its account's, and is not booked. "
            f"{PARTITIONER_REMEDY} Then send the account's reports again."
        )
        ledger.alert_once(now, AlertKind.WRONG_PARTITION, name, None, message)


def _find(ledger: Ledger, book: Book, report: Execution, now: int) -> Tracked | None:
    """The order that the report names. One that is not the shield's is tracked from its first fill."""
    account, order_id = book.account, report.order_id or ""
    tracked = account.orders.get(order_id) or account.external.get(order_id)
    if tracked is not None or not report.cum_qty:
        return tracked
    if was_ours(account, order_id) or report.sent_at <= account.external_forgotten_until:
        cause = f"A fill was reported on {order_id}, which ended too long ago to check"
        lose_position(ledger, book, AlertKind.FORGOTTEN_ORDER, cause, now)
        return None
    if len(account.external) >= MAX_EXTERNAL_ORDERS:
        _forget_unfinished(ledger, account, now)
    side = 1 if report.side == "BUY" else -1
    tracked = account.external[order_id] = Tracked(account.name, book.symbol, order_id, side, 0, None)
    message = f"Order {order_id} is not the shield's. Its fills are booked; if nobody traded by hand, check the OMS."
    ledger.alert(now, AlertKind.EXTERNAL_FILL, account.name, book.symbol, message)
    return tracked


def _forget_unfinished(ledger: Ledger, account: Account, now: int) -> None:
    for order_id in sorted(account.external):
        tracked = account.external[order_id]
        if not tracked.ended_no:
            forget(ledger, account, tracked)
            book = account.books[tracked.symbol]
            cause = "Too many orders that are not the shield's were never reported as ended"
            lose_position(ledger, book, AlertKind.FORGOTTEN_ORDER, cause, now)
            review(ledger, book, now)


def _update(ledger: Ledger, book: Book, tracked: Tracked, report: Execution, now: int) -> None:
    account = book.account
    ledger.changes.orders.add(tracked)
    tracked.reported_at = max(tracked.reported_at, min(now + MAX_SKEW, report.sent_at))
    if not tracked.acked:
        acknowledge(account, tracked)
    filled = exact(report.cum_qty) - tracked.filled
    overfilled = filled > 0 and 0 < tracked.qty < tracked.filled + filled
    if filled > 0:
        # Many systems send 0 for "no price". Taken as one, it would count a whole purchase as profit.
        unpriced = report.avg_price == 0 and not book.limits.allow_nonpositive_prices
        _fill(book, tracked, filled, None if unpriced else report.avg_price)
        book.moved_at = max(book.moved_at, date_of(report, now))
    if report.status in ENDING and not tracked.ended_no:
        if tracked.order is not None:
            if account.limits.trusts_proposals:
                # A proposal that does not count this order as settled would leave out its fill.
                book.settled_order_no = max(book.settled_order_no, tracked.order.order_no)
            charge(book, tracked, -unfilled(tracked))
            release(book, tracked)
        remember(ledger, account, tracked, now)
        if report.by is not None:
            message = f"{report.by} released {tracked.order_id} with {plain(tracked.filled)} filled: {report.reason}"
            ledger.alert(now, AlertKind.ORDER_RELEASED, account.name, book.symbol, message)
    if overfilled:
        message = f"Order {tracked.order_id} was for {plain(tracked.qty)} and filled {plain(tracked.filled)}."
        ledger.alert(now, AlertKind.OVERFILL, account.name, book.symbol, f"{message} {halted_remedy(account)}")
        halt_account(ledger, account, AlertKind.OVERFILL, now)
    if filled > 0:
        _throttle(ledger, account, report, now)


def _fill(book: Book, tracked: Tracked, qty: int, avg_price: float | None) -> None:
    expected = 0 if tracked.ended_no else min(qty, unfilled(tracked))
    add_working(book, tracked.side, -expected)
    if tracked.qty:
        charge(book, tracked, qty - expected)
    book.position += tracked.side * qty
    tracked.filled += qty
    # A fill without a price is taken at the mark. Where there is no mark either, `paid` stays 0 for "unknown".
    mark, priced = book.mark, tracked.paid != 0 or tracked.filled == qty
    at_mark = 0 if mark is None else qty * mark
    if avg_price is None:
        tracked.paid = tracked.paid + at_mark if priced and mark is not None else 0
        return
    paid = tracked.filled * exact(avg_price)
    if mark is not None:
        cost = paid - tracked.paid if priced else qty * exact(avg_price)
        book.account.profit += tracked.side * (at_mark - cost) * book.limits.multiplier
    tracked.paid = paid


def _throttle(ledger: Ledger, account: Account, report: Execution, now: int) -> None:
    """Fills count by when they were reported, so that reading a backlog is not taken for a burst."""
    moment = min(now, max(report.sent_at, account.fills.newest))
    fills = account.fills.count(moment) + 1
    account.fills.add(moment)
    if fills > account.limits.max_fills_per_min and halt_account(ledger, account, AlertKind.EXECUTION_THROTTLE, now):
        message = f"{fills} fills in a minute passed max_fills_per_min. {halted_remedy(account)}"
        ledger.alert(now, AlertKind.EXECUTION_THROTTLE, account.name, None, message)
