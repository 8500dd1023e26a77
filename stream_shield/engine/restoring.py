"""Builds a ledger from its records."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Final

from stream_shield.engine.book import Account
from stream_shield.engine.commands import install
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.orders import add_working, unfilled
from stream_shield.engine.portfolio import revalue
from stream_shield.engine.records import (
    AccountRecord,
    BookRecord,
    LedgerRecord,
    LimitsRecord,
    Record,
    Standing,
    Stop,
    Tracked,
    Waiting,
    WindowPage,
)
from stream_shield.limits.file import parse_limits
from stream_shield.limits.resolved import AccountLimits, BookLimits

DERIVED: Final = ("account", "window_starts", "last_limits")
ACCOUNT_FIELDS: Final = [name for name in AccountRecord.__struct_fields__ if name not in DERIVED]
BOOK_FIELDS: Final = [name for name in BookRecord.__struct_fields__ if name not in DERIVED]


def restore(records: Iterable[Record], partition: int, owns: Callable[[str], bool]) -> tuple[Ledger, list[Waiting]]:
    """The records may come in any order. Whatever can be derived from them is."""
    of: defaultdict[type[Record], list[Any]] = defaultdict(list)
    for record in records:
        of[type(record)].append(record)
    ledger = Ledger(partition, owns)
    for counters in of[LedgerRecord]:
        ledger.decision_no = counters.decision_no
    ledger.standing = {(each.kind, each.account, each.symbol): each for each in of[Standing]}
    for limits in of[LimitsRecord]:
        install(ledger, parse_limits(limits.text), limits.version)
    for account in of[AccountRecord]:
        _account(ledger, account)
    for book in of[BookRecord]:
        _book(ledger, book)
    for stop in of[Stop]:
        ledger.stops[stop.kind, stop.account, stop.symbol, stop.policy_id] = stop
        for covered in ledger.books(stop.account, stop.symbol):
            covered.stops.append(stop)
    for tracked in sorted(of[Tracked], key=lambda each: each.order.order_no if each.order else 0):
        _order(ledger.accounts[tracked.account], tracked)
    for page in sorted(of[WindowPage], key=lambda each: each.first):
        _page(ledger.accounts[page.account], page)
    for valued in ledger.books():
        if valued.account.limits.has_portfolio:
            revalue(valued)
    ledger.touched.clear()
    return ledger, sorted(of[Waiting], key=lambda each: each.number)


def _account(ledger: Ledger, record: AccountRecord) -> None:
    if record.last_limits is not None:
        ledger.accounts[record.name] = Account(record.name, AccountLimits(record.last_limits))
    account = ledger.accounts[record.name]
    for field in ACCOUNT_FIELDS:
        setattr(account, field, getattr(record, field))
    for window, first in zip((account.routed, account.fills), record.window_starts, strict=True):
        window.first = window.saved_first = window.saved_end = first


def _book(ledger: Ledger, record: BookRecord) -> None:
    book = ledger.open_book(ledger.accounts[record.account], record.symbol)
    for field in BOOK_FIELDS:
        setattr(book, field, getattr(record, field))
    if record.last_limits:
        book.limits = BookLimits(record.last_limits)


def _order(account: Account, tracked: Tracked) -> None:
    (account.orders if tracked.qty else account.external)[tracked.order_id] = tracked
    if tracked.ended_no:
        account.ended[tracked.ended_no] = tracked
    elif tracked.order is not None:
        book = account.books[tracked.symbol]
        book.working[tracked.order_id] = tracked
        book.cancelling += int(tracked.cancelled)
        add_working(book, tracked.side, unfilled(tracked))
        if not tracked.acked:
            account.unacked[tracked.order_id] = tracked.order.sent_at


def _page(account: Account, page: WindowPage) -> None:
    window = account.fills if page.window else account.routed
    expired = max(0, window.first - page.first)
    for time, count in zip(page.times[expired:], page.counts[expired:], strict=True):
        window.add(time, count)
    window.saved_end, window.saved_total = window.first + len(window.times), window.total
