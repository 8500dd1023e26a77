"""A ledger as keyed records: those that changed, for the state topic, or all of them, for a snapshot."""

from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import Final, TypeAlias

from stream_shield.engine.book import Account, Book
from stream_shield.engine.join import Join
from stream_shield.engine.ledger import Changes, Ledger
from stream_shield.engine.records import (
    AccountRecord,
    BookRecord,
    LedgerRecord,
    LimitsRecord,
    Record,
    Tracked,
    WindowPage,
)
from stream_shield.engine.window import Window

Key: TypeAlias = tuple[str | int | None, ...]
"""The record's kind, then what tells it from others of that kind."""
Keyed: TypeAlias = tuple[Key, Record | None]

PAGE: Final = 32
_account_fields: Final = attrgetter(*AccountRecord.__struct_fields__)
_book_fields: Final = attrgetter(
    *["account.name" if name == "account" else name for name in BookRecord.__struct_fields__]
)


def take_changes(ledger: Ledger, join: Join) -> Iterator[Keyed]:
    """What changed since the last call, with None for a record that is gone. A later record outranks an earlier."""
    changes, ledger.changes = ledger.changes, Changes()
    books = changes.books | ledger.touched
    yield ("ledger",), LedgerRecord(ledger.decision_no)
    if changes.limits:
        yield from _limits(ledger)
    for account in changes.accounts | {book.account for book in books}:
        yield _account(account)
        yield from _changed_pages(account, 0, account.routed)
        yield from _changed_pages(account, 1, account.fills)
    yield from map(_book, books)
    yield from ((_order_key(tracked), None) for tracked in changes.forgotten)
    for tracked in changes.orders:
        tracked.saved = True
        yield _order_key(tracked), tracked
    yield from ((("stop", *scope), ledger.stops.get(scope)) for scope in changes.stops)
    yield from ((("standing", *condition), ledger.standing.get(condition)) for condition in changes.standing)
    decided, unsaved, join.decided, join.unsaved = join.decided, join.unsaved, [], {}
    yield from ((("waiting", number), None) for number in decided)
    yield from ((("waiting", number), waiting) for number, waiting in unsaved.items())


def snapshot(ledger: Ledger) -> Iterator[Keyed]:
    """The whole ledger. Waiting proposals are not in it: they reach the journal when they are decided."""
    yield ("ledger",), LedgerRecord(ledger.decision_no)
    yield from _limits(ledger)
    for account in ledger.accounts.values():
        yield _account(account)
        for number, window in enumerate((account.routed, account.fills)):
            yield from _pages(account, number, window, window.first)
        yield from map(_book, account.books.values())
        for tracked in *account.orders.values(), *account.external.values():
            yield _order_key(tracked), tracked
    yield from ((("stop", *scope), stop) for scope, stop in ledger.stops.items())
    yield from ((("standing", *condition), standing) for condition, standing in ledger.standing.items())


def _limits(ledger: Ledger) -> Iterator[Keyed]:
    if ledger.limits is not None:
        yield ("limits",), LimitsRecord(ledger.limits_version, ledger.limits.text)


def _account(account: Account) -> Keyed:
    return ("account", account.name), AccountRecord(*_account_fields(account))


def _book(book: Book) -> Keyed:
    return ("book", book.account.name, book.symbol), BookRecord(*_book_fields(book))


def _order_key(tracked: Tracked) -> Key:
    return "order" if tracked.qty else "external", tracked.account, tracked.order_id


def _changed_pages(account: Account, number: int, window: Window) -> Iterator[Keyed]:
    """The page that the last save ended on may have grown; those before it can only have expired."""
    end = window.first + len(window.times)
    if (window.first, end, window.total) == (window.saved_first, window.saved_end, window.saved_total):
        return
    last_saved = (window.saved_end - 1) // PAGE
    for page in range(window.saved_first // PAGE, min(last_saved + 1, window.first // PAGE)):
        yield ("window", account.name, number, page), None
    yield from _pages(account, number, window, max(window.first, last_saved * PAGE))
    window.saved_first, window.saved_end, window.saved_total = window.first, end, window.total


def _pages(account: Account, number: int, window: Window, start: int) -> Iterator[Keyed]:
    newest = window.first + len(window.times) - start
    times = list(islice(reversed(window.times), newest))[::-1]
    counts = list(islice(reversed(window.counts), newest))[::-1]
    done = 0
    while done < newest:
        first = start + done
        upto = done + PAGE - first % PAGE
        page = WindowPage(account.name, number, first, times[done:upto], counts[done:upto])
        yield ("window", account.name, number, first // PAGE), page
        done = upto
