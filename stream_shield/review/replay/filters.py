"""Which of a replayed ledger's books and alerts a selection covers."""

from stream_shield.engine.views import BookView, LedgerView
from stream_shield.model.messages import Alert
from stream_shield.review.selection import Selection


def covers_book(selection: Selection, book: BookView) -> bool:
    return selection.covers_book(book.account, book.symbol, book.episode_id)


def covers_alert(selection: Selection, alert: Alert, ledger: LedgerView) -> bool:
    """An alert goes with the policies and the episode of the books that it is about."""
    if not (selection.since <= alert.sent_at < selection.until and selection.overlaps(alert.account, alert.symbol)):
        return False
    return (selection.policy is None and selection.episode is None) or any(
        covers_book(selection, book) and (selection.policy is None or selection.policy in book.account_limits.policies)
        for book in ledger.books(alert.account, alert.symbol)
    )
