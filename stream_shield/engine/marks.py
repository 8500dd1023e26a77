"""A book's mark: the mid of its latest usable quote within `max_spread`, or until there is one, of any usable quote."""

from stream_shield.engine.book import Book
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.review import review
from stream_shield.model.exact import exact
from stream_shield.model.messages import Quote
from stream_shield.model.quotes import is_usable, width


def is_firm(book: Book, quote: Quote) -> bool:
    return width(quote, book.limits.allow_nonpositive_prices) <= book.limits.max_spread


def can_mark(book: Book, quote: Quote, now: int) -> bool:
    # A new owner reads the last few seconds of quotes again, and the mark that it restored is newer.
    if quote.sent_at < book.marked_at <= now + book.limits.max_quote_age:
        return False
    if book.mark_is_firm:
        return is_firm(book, quote)
    return is_usable(quote.bid, quote.ask, book.limits.allow_nonpositive_prices)


def moves_mark(book: Book, quote: Quote) -> bool:
    return book.mark != _mid(quote) or not book.marked_at or (not book.mark_is_firm and is_firm(book, quote))


def mark(ledger: Ledger, book: Book, quote: Quote, now: int) -> None:
    if book.account.limits.has_portfolio and can_mark(book, quote, now):
        mid = _mid(quote)
        if book.mark is not None:
            profit = book.position * (mid - book.mark) * book.limits.multiplier
            # An undated mark was already stale when the position was reported, so a gain on it may not be real.
            book.account.profit += profit if book.marked_at else min(0, profit)
        book.mark, book.mark_is_firm, book.marked_at = mid, is_firm(book, quote), quote.sent_at
        review(ledger, book, now)


def _mid(quote: Quote) -> int:
    return (exact(quote.bid) + exact(quote.ask)) // 2
