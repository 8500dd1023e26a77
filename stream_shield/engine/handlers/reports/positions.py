"""Position reports, from the OMS or loaded by an operator."""

from typing import Final

from stream_shield.engine.handlers.cancels import recheck_moved
from stream_shield.engine.handlers.reassess import reassess, record_position
from stream_shield.engine.ledger.account import Account
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import SECOND, double, exact, plain
from stream_shield.model.messages import Alert, Execution

OLDEST_REPORT: Final = 365 * 86_400 * SECOND


def adopt(ledger: Ledger, account: Account, report: Execution, now: int) -> None:
    if report.symbol != "*":
        _adopt(ledger, ledger.open_book(account, report.symbol), report, now)
        return
    account.assume_unreported_flat(True)
    for book in ledger.books(account.name):
        position = book.position
        if not position.is_known and not position.is_lost:
            _adopt(ledger, book, report, now)
        elif report.ends_list and position.is_known and position.qty and position.stated_at != report.sent_at:
            # If the list is right, clearance would sell what is not held. If it is wrong, the cap would be free again.
            cause = f"The OMS's list of positions leaves out this book, where the ledger has {plain(position.qty)}"
            if date_of(report, now) < position.current_as_of:
                message = f"{cause}. The list is dated before the book's last fill, so the ledger's position stands."
                alert_on_report(ledger, book, AlertKind.POSITION_REFUSED, message, report, now)
            else:
                lose_position(ledger, book, AlertKind.POSITION_MISMATCH, cause, now)
                reassess(ledger, book, now)


def date_of(report: Execution, now: int) -> int:
    """The report's own date, since it may have waited in a backlog. If that is in the future or absurdly old, now."""
    return report.sent_at if 0 <= now - report.sent_at <= OLDEST_REPORT else now


def _adopt(ledger: Ledger, book: Book, report: Execution, now: int) -> None:
    position, qty = book.position, exact(report.position or 0.0)
    dated, source = date_of(report, now) if report.as_of is None else report.as_of, report.by or "the OMS"
    if report.as_of is not None:
        why = book.why_outdated(report.as_of)
    else:
        is_news = qty != position.qty or not position.is_known
        why = (
            "it is dated before the book's last fill or report" if is_news and dated < position.current_as_of else None
        )
    if why is not None:
        message = f"The position of {plain(qty)} from {source} is refused: {why}. Send a newer one."
        alert_on_report(ledger, book, AlertKind.POSITION_REFUSED, message, report, now)
        return
    if qty != position.qty and book.working.by_id:
        # It may include a fill whose own report is still to come, or leave out one that has come.
        cause = f"{source} reports {plain(qty)} while orders work, where the ledger has {plain(position.qty)}"
        lose_position(ledger, book, AlertKind.POSITION_MISMATCH, cause[0].upper() + cause[1:], now, disputed=qty)
        reassess(ledger, book, now)
        return
    if report.by is not None:
        before = plain(position.qty) if position.is_known else "unknown"
        message = f"{report.by} set the position to {plain(qty)}, from {before}: {report.reason}"
        alert_on_operator(ledger, book, AlertKind.POSITION_LOADED, message, report, now)
    elif qty != position.qty and (position.is_known or position.qty):
        message = (
            f"The OMS reports a position of {plain(qty)} where the ledger had {plain(position.qty)}. "
            "The report is adopted: look for a lost execution."
        )
        alert_on_report(ledger, book, AlertKind.POSITION_MISMATCH, message, report, now)
    quoted_at = book.mark.quoted_at
    is_opened = bool(qty) and not book.is_held and book.mark.by_hand_until is None
    if is_opened and quoted_at is not None and now - quoted_at > book.limits.max_quote_age:
        book.mark.note_position_is_newer(is_too_old=now - quoted_at > book.limits.max_mark_age)
    has_moved = qty != position.qty
    position.adopt_report(qty, dated, report.sent_at)
    record_position(ledger, book, now)
    reassess(ledger, book, now)
    if has_moved:
        recheck_moved(ledger, book, now)


def alert_on_report(ledger: Ledger, book: Book, kind: str, message: str, report: Execution, now: int) -> None:
    """`position` and `seen` are the report's position and price, and `limit` is the ledger's position before it."""
    alert = Alert(kind, message, now, book.account.name, book.symbol, by=report.by, position=report.position)
    alert.limit, alert.seen = double(book.position.qty) if book.position.is_known else None, report.price
    ledger.alert(alert)


def alert_on_operator(ledger: Ledger, book: Book, kind: str, message: str, report: Execution, now: int) -> None:
    """An operator's report has an alert of its own, unless it is a row of a statement. Those share one."""
    account, rows = book.account, report.statement_rows
    if rows is None:
        alert_on_report(ledger, book, kind, message, report, now)
        return
    account.count_statement_row(report.sent_at)
    if account.statement_rows_read == 1:
        message = f"{report.by} loads a statement of {rows:,} positions and prices: {report.reason}"
        ledger.alert(Alert(AlertKind.POSITION_LOADED, message, now, account.name, by=report.by, count=rows))


def lose_position(
    ledger: Ledger,
    book: Book,
    kind: str,
    cause: str,
    now: int,
    order_id: str | None = None,
    disputed: int | None = None,
) -> None:
    """Unknown is not zero: nothing trades here until this book is reported again by name, or fills reach `disputed`."""
    position = book.position
    # Fills can settle a dispute over the position, but not one that was lost for another reason too.
    heals = disputed is not None and (not position.is_lost or position.disputed is not None)
    if not position.is_lost or (position.disputed is not None and not heals):
        until = "the fills agree, " * heals + "the OMS reports it, or `stream-shield positions load` does"
        message = f"{cause}. The position is unknown, and its orders are cancelled, until {until}."
        alert = Alert(kind, message, now, book.account.name, book.symbol, order_id=order_id)
        alert.position, alert.limit = None if disputed is None else double(disputed), double(position.qty)
        ledger.alert(alert)
    position.lose(now, disputed if heals else None)
    record_position(ledger, book, now)
