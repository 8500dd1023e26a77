"""Which of a replayed ledger's books and alerts a selection covers."""

from stream_shield.engine.book import Book
from stream_shield.engine.ledger import Ledger
from stream_shield.model.messages import Alert
from stream_shield.review.selection import Selection


def covers_book(selection: Selection, book: Book) -> bool:
    return selection.covers_book(book.account.name, book.symbol, book.episode.episode_id if book.episode else None)


def covers_alert(selection: Selection, alert: Alert, ledger: Ledger) -> bool:
    """An alert names no policy or episode, so it goes with those of the books that it is about."""
    if not (selection.since <= alert.sent_at < selection.until and selection.overlaps(alert.account, alert.symbol)):
        return False
    return (selection.policy is None and selection.episode is None) or any(
        covers_book(selection, book) and (selection.policy is None or selection.policy in book.account.limits.policies)
        for book in ledger.books(alert.account, alert.symbol)
    )
