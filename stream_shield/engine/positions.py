"""Position reports, from the OMS or loaded by an operator."""

from typing import Final

from stream_shield.engine.book import Account, Book
from stream_shield.engine.codes import AlertKind
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.review import review
from stream_shield.model.exact import SECOND, exact, plain
from stream_shield.model.messages import WHOLE_LIST, Execution

OLDEST_REPORT: Final = 365 * 86_400 * SECOND


def adopt(ledger: Ledger, account: Account, report: Execution, now: int) -> None:
    if report.symbol != "*":
        _adopt(ledger, ledger.open_book(account, report.symbol), report, now)
        return
    account.flat_unless_reported = True
    ledger.changes.accounts.add(account)
    for book in ledger.books(account.name):
        if not book.known and not book.lost:
            _adopt(ledger, book, report, now)
        elif report.reason == WHOLE_LIST and book.known and book.position and book.stated_at != report.sent_at:
            # Either could be wrong: clearance could sell what is not held, or a held book get its whole cap again.
            cause = f"The OMS's list of positions leaves out this book, where the ledger has {plain(book.position)}"
            lose_position(ledger, book, AlertKind.POSITION_MISMATCH, cause, now)
            review(ledger, book, now)


def date_of(report: Execution, now: int) -> int:
    """The OMS's own date, so that a backlog is not taken for news; but the shield's, where that cannot be right."""
    return report.sent_at if 0 <= now - report.sent_at <= OLDEST_REPORT else now


def why_outdated(book: Book, as_of: int) -> str:
    """Why a statement of that time could erase a fill, or nothing if it could not."""
    if book.working:
        return "it has working orders"
    if book.account.doubted_at > as_of:
        return "a report that could not be read has come since the statement's time"
    return "its position has moved since the statement's time" if book.moved_at > as_of else ""


def _adopt(ledger: Ledger, book: Book, report: Execution, now: int) -> None:
    account, position = book.account.name, exact(report.position or 0.0)
    if report.as_of is not None and (why := why_outdated(book, report.as_of)):
        message = f"The position of {plain(position)} from {report.by} is refused: {why}. Load a newer statement."
        ledger.alert(now, AlertKind.POSITION_REFUSED, account, book.symbol, message)
        return
    if report.by is not None:
        before = plain(book.position) if book.known else "unknown"
        message = f"{report.by} set the position to {plain(position)}, from {before}: {report.reason}"
        ledger.alert(now, AlertKind.POSITION_LOADED, account, book.symbol, message)
    elif position != book.position and (book.known or book.position):
        message = (
            f"The OMS reports a position of {plain(position)} where the ledger had {plain(book.position)}. "
            "The report is adopted; if no trade was busted or corrected, look for a lost execution."
        )
        ledger.alert(now, AlertKind.POSITION_MISMATCH, account, book.symbol, message)
    if position != book.position or not book.known:
        book.moved_at = max(book.moved_at, date_of(report, now) if report.as_of is None else report.as_of)
    if not book.is_held and now - book.marked_at > book.limits.max_quote_age:
        book.marked_at = 0
    book.position, book.known, book.lost, book.stated_at = position, True, False, report.sent_at
    review(ledger, book, now)


def lose_position(ledger: Ledger, book: Book, kind: str, cause: str, now: int) -> None:
    """Unknown is not zero: nothing trades here until this book is reported again, by name."""
    if not book.lost:
        message = f"{cause}. The position is unknown until the OMS reports it, or `stream-shield positions load` does."
        ledger.alert(now, kind, book.account.name, book.symbol, message)
    book.known, book.lost = False, True
    book.moved_at = max(book.moved_at, now)
