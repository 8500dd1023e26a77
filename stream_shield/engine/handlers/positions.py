"""Position reports, from the OMS or loaded by an operator."""

from typing import Final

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
            lose_position(ledger, book, AlertKind.POSITION_MISMATCH, cause, now)
            reassess(ledger, book, now)


def date_of(report: Execution, now: int) -> int:
    """The report's own date, since it may have waited in a backlog. If that is in the future or absurdly old, now."""
    return report.sent_at if 0 <= now - report.sent_at <= OLDEST_REPORT else now


def _adopt(ledger: Ledger, book: Book, report: Execution, now: int) -> None:
    position, qty = book.position, exact(report.position or 0.0)
    if report.as_of is not None and (why := book.why_outdated(report.as_of)) is not None:
        message = f"The position of {plain(qty)} from {report.by} is refused: {why}. Load a newer statement."
        _alert(ledger, book, AlertKind.POSITION_REFUSED, message, report, now)
        return
    if report.by is not None:
        before = plain(position.qty) if position.is_known else "unknown"
        message = f"{report.by} set the position to {plain(qty)}, from {before}: {report.reason}"
        _alert(ledger, book, AlertKind.POSITION_LOADED, message, report, now)
    elif qty != position.qty and (position.is_known or position.qty):
        message = (
            f"The OMS reports a position of {plain(qty)} where the ledger had {plain(position.qty)}. "
            "The report is adopted; if no trade was busted or corrected, look for a lost execution."
        )
        _alert(ledger, book, AlertKind.POSITION_MISMATCH, message, report, now)
    quoted_at = book.mark.quoted_at
    if not book.is_held and quoted_at is not None and now - quoted_at > book.limits.max_quote_age:
        book.mark.forget_date()
    position.adopt_report(qty, date_of(report, now) if report.as_of is None else report.as_of, report.sent_at)
    record_position(ledger, book, now)
    reassess(ledger, book, now)


def _alert(ledger: Ledger, book: Book, kind: str, message: str, report: Execution, now: int) -> None:
    alert = Alert(kind, message, now, book.account.name, book.symbol, by=report.by, position=report.position)
    alert.limit = double(book.position.qty) if book.position.is_known else None
    ledger.alert(alert)


def lose_position(ledger: Ledger, book: Book, kind: str, cause: str, now: int, order_id: str | None = None) -> None:
    """Unknown is not zero: nothing trades here until this book is reported again, by name."""
    if not book.position.is_lost:
        message = f"{cause}. The position is unknown until the OMS reports it, or `stream-shield positions load` does."
        ledger.alert(Alert(kind, message, now, book.account.name, book.symbol, order_id=order_id))
    book.position.lose(now)
    record_position(ledger, book, now)
