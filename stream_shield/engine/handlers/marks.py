"""A book's mark: the mid of its latest usable quote within `max_spread`, or until there is one, of any usable quote."""

from stream_shield.engine.handlers.reassess import reassess
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.exact import exact
from stream_shield.model.messages import Quote
from stream_shield.model.quotes import is_usable, width


def is_firm(book: Book, quote: Quote) -> bool:
    return width(quote, book.limits.allow_nonpositive_prices) <= book.limits.max_spread


def can_mark(book: Book, quote: Quote, now: int) -> bool:
    # A new owner reads the last few seconds of quotes again, and the mark that it restored is newer.
    quoted_at = book.mark.quoted_at
    if quoted_at is not None and quote.sent_at < quoted_at <= now + book.limits.max_quote_age:
        return False
    if book.mark.is_firm:
        return is_firm(book, quote)
    return is_usable(quote.bid, quote.ask, book.limits.allow_nonpositive_prices)


def moves_mark(book: Book, quote: Quote) -> bool:
    mark = book.mark
    return mark.price != _mid(quote) or mark.quoted_at is None or (not mark.is_firm and is_firm(book, quote))


def mark_book(ledger: Ledger, book: Book, quote: Quote, now: int) -> None:
    if book.account.limits.has_portfolio and can_mark(book, quote, now):
        mid, mark = _mid(quote), book.mark
        if mark.price is not None:
            profit = book.position.qty * (mid - mark.price) * book.limits.multiplier
            # An undated mark was already stale when the position was reported, so a gain on it may not be real.
            book.account.portfolio.book_profit(min(0, profit) if mark.quoted_at is None else profit)
        mark.move(mid, is_firm(book, quote), quote.sent_at)
        reassess(ledger, book, now)


def _mid(quote: Quote) -> int:
    return (exact(quote.bid) + exact(quote.ask)) // 2
