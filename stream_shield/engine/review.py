"""What follows from any change to a book: new portfolio sums, the drawdown stop, and cancels."""

from stream_shield.engine.book import Account, Book
from stream_shield.engine.cancels import cancel_what_must_go
from stream_shield.engine.codes import AlertKind
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.portfolio import equity_of, revalue
from stream_shield.engine.records import Stop
from stream_shield.engine.stops import impose
from stream_shield.model.exact import MONEY, SCALE
from stream_shield.model.messages import SHIELD


def review(ledger: Ledger, book: Book, now: int) -> None:
    ledger.touched.add(book)
    if book.account.limits.has_portfolio:
        revalue(book)
        _watch_drawdown(ledger, book.account, now)
    if not book.listed and book.is_retired:
        message = "The book is held but no longer in the limits. It is reduce-only, on its last limits."
        ledger.alert_once(now, AlertKind.BOOK_RETIRED, book.account.name, book.symbol, message)
    cancel_what_must_go(ledger, book, now)


def _watch_drawdown(ledger: Ledger, account: Account, now: int) -> None:
    """The peak is of profit, so that restating `equity` is neither a gain nor a loss."""
    if account.profit > account.peak_profit:
        account.peak_profit = account.profit
    limit, fall = account.limits.max_drawdown, account.peak_profit - account.profit
    if limit is None or account.drawn_down or not fall:
        return
    peak = equity_of(account) + fall
    if fall * SCALE > limit * peak:
        account.drawn_down = True
        message = (
            f"Equity fell from a peak of {peak / MONEY:,.2f} to {equity_of(account) / MONEY:,.2f}, past max_drawdown "
            f"{limit / SCALE:g}. The account is reduce-only until `stream-shield resume --account {account.name}`."
        )
        ledger.alert(now, AlertKind.DRAWDOWN, account.name, None, message)
        impose(ledger, Stop("REDUCE_ONLY", account.name, None, None, SHIELD, AlertKind.DRAWDOWN.value, now), now)
