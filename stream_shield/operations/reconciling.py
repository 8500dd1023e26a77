"""Sets a statement against the ledger, and loads the positions that differ and the prices that it gives."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from stream_shield.engine.views import AccountView, BookView
from stream_shield.errors import InputError
from stream_shield.files.statements import Row
from stream_shield.kafka.connection import Connection, now, partition_of
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import exact
from stream_shield.model.messages import Execution
from stream_shield.operations.marks import price_fault
from stream_shield.operations.projection import read_accounts
from stream_shield.operations.sending import submit_reports


@dataclass(frozen=True)
class LoadOptions:
    account: str | None = None
    broker_account: str | None = None
    """What the file calls `account`, if not the same."""
    other_symbols: Literal["load", "skip"] | None = None
    flatten_unlisted: bool = False
    as_of: int | None = None


class ComparedBook(Struct):
    """One book. `ledger` is None while its position is unknown, and `statement` where the file does not list it."""

    account: str
    symbol: str
    ledger: float | None
    statement: float | None
    as_of: int | None
    outcome: Literal["same", "differs", "kept", "skipped", "refused", "loaded", "pending"]
    note: str = ""
    price: float | None = None
    """The file's price, if the book is to be marked at it."""
    last_mark: float | None = None
    mark_outcome: Literal["marked", "not used", "pending"] | None = None
    """A price is `not used` if the book has a newer believed quote."""


def reconcile(connection: Connection, rows: list[Row], options: LoadOptions) -> list[ComparedBook]:
    """A line for each row, and for each held or unknown book that the file leaves out of its accounts."""
    accounts = read_accounts(connection)
    lines: list[ComparedBook] = []
    for name, own in _by_account(rows, accounts, options).items():
        lines += _account_lines(accounts[name], own, options)
    return lines


class _NameLookup:
    """Finds a name as it is written, or else in another letter case if only one fits."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._folded: dict[str, list[str]] = {}
        for name in names:
            self._folded.setdefault(name.casefold(), []).append(name)

    def find(self, name: str, line: int) -> str | None:
        found = [name] if name in self._names else self._folded.get(name.casefold(), [])
        if len(found) > 1:
            raise InputError(f"line {line}: {name!r} could be {found[0]!r} or {found[1]!r}: spell it as the limits do")
        return found[0] if found else None


def _by_account(rows: list[Row], accounts: dict[str, AccountView], options: LoadOptions) -> dict[str, list[Row]]:
    names = _NameLookup(accounts)
    if (chosen := options.account) is not None:
        if chosen not in accounts:
            raise InputError(f"--account {chosen!r} is not in the limits")
        listed_as = _NameLookup({*accounts, alias} if (alias := options.broker_account) else accounts)
        own = [r for r in rows if r.account is None or listed_as.find(r.account, r.line) == (alias or chosen)]
        if rows and not own:
            raise InputError(f"no row is of {alias or chosen!r}: give the file's name for it with --broker-account")
        if not own and not (options.flatten_unlisted and options.as_of is not None):
            raise InputError("the file has no rows: to say that all is flat, add --flatten-unlisted and --as-of")
        return {chosen: own}
    found: dict[str, list[Row]] = {}
    for row in rows:
        if row.account is None:
            raise InputError("the file has no account column: give --account")
        if (name := names.find(row.account, row.line)) is None:
            raise InputError(
                f"line {row.line}: account {row.account!r:.200} is not in the limits: "
                "correct it, or pick one account's rows with --account and --broker-account"
            )
        found.setdefault(name, []).append(row)
    if not found:
        raise InputError("the file has no rows: to say that all is flat, add --account, --flatten-unlisted and --as-of")
    return found


def _account_lines(account: AccountView, rows: list[Row], options: LoadOptions) -> Iterator[ComparedBook]:
    books = {book.symbol: book for book in account.books()}
    names = _NameLookup(books)
    seen: dict[str, int] = {}
    for row in rows:
        symbol = names.find(row.symbol, row.line) or row.symbol
        if seen.setdefault(symbol, row.line) != row.line:
            raise InputError(
                f"lines {seen[symbol]} and {row.line} both give {account.name}/{symbol}: net them into one"
            )
        if symbol in books:
            yield _row_line(books[symbol], row)
        elif options.other_symbols == "skip" or not row.position:
            yield ComparedBook(account.name, symbol, None, row.position, row.as_of, "skipped", "not in the limits")
        elif options.other_symbols == "load":
            yield _row_line(account.book(symbol), row, _unlisted_note(account))
        else:
            raise InputError(
                f"line {row.line}: {account.name} has no book in {symbol!r}: "
                "correct the symbol, or give --other-symbols load or --other-symbols skip"
            )
    as_of = min((row.as_of for row in rows), default=options.as_of or 0)
    for symbol, book in books.items():
        if symbol not in seen and (book.is_held or (book.position is None and (book.is_listed or book.is_lost))):
            if options.flatten_unlisted:
                yield _line(book, 0.0, as_of, "not in the file, so flat")
            else:
                yield ComparedBook(account.name, symbol, book.position, None, None, "kept", "not in the file")


def _unlisted_note(account: AccountView) -> str:
    effect = ", so it gets no quotes, and while it is unmarked the account may only reduce"
    return "not in the limits" + effect * account.limits.has_portfolio


def _row_line(book: BookView, row: Row, note: str = "") -> ComparedBook:
    """A flat book needs no mark, and brokers often write a price of 0 beside one."""
    line = _line(book, row.position, row.as_of, note)
    if row.price is not None and row.position:
        if fault := price_fault(book, row.price):
            raise InputError(f"line {row.line}: the price {fault}: correct it, leave it empty, or give --no-marks")
        line.price, line.last_mark = row.price, book.mark
    return line


def _line(book: BookView, position: float, as_of: int, note: str = "") -> ComparedBook:
    line = ComparedBook(book.account, book.symbol, book.position, position, as_of, "differs", note)
    if why := book.why_outdated(as_of):
        line.outcome, line.note = "refused", why
    elif book.position is not None and exact(book.position) == exact(position):
        line.outcome = "same"
    elif book.account_limits.trusts_proposals:
        line.note = "the policy's next current_inventory will replace it"
    return line


def has_moved(before: list[ComparedBook], after: list[ComparedBook]) -> bool:
    """Marks do not count, since they move with every quote."""
    return [replace(line, last_mark=None) for line in before] != [replace(line, last_mark=None) for line in after]


def load(connection: Connection, lines: list[ComparedBook], by: str, reason: str, seconds: float) -> list[int]:
    """Send the prices and the positions that differ, and set their outcomes. Returns the partitions that are late."""
    priced = {(line.account, line.symbol): line for line in lines if line.price is not None}
    differing = {(line.account, line.symbol): line for line in lines if line.outcome == "differs"}
    sent_at = now()
    report = partial(Execution, sent_at=sent_at, by=by, reason=reason)
    # Marks go first, so that a newly loaded position shows no profit or loss from a mark that is older than it.
    reports = [report(*book, "MARK", price=line.price, as_of=line.as_of) for book, line in priced.items()]
    reports += [
        report(*book, "POSITION", position=line.statement, as_of=line.as_of) for book, line in differing.items()
    ]
    rows = Counter(each.account for each in reports)
    for each in reports:
        each.statement_rows = rows[each.account] if rows[each.account] > 1 else None
    alerts, late = submit_reports(connection, reports, seconds)
    # The refusal of a mark has the same kind, and no position.
    refusals = {
        (alert.account, alert.symbol): alert.message
        for alert in alerts
        if alert.kind == AlertKind.POSITION_REFUSED and alert.by == by and alert.position is not None
    }
    count, accounts = connection.require("executions"), read_accounts(connection)
    for (name, symbol), line in (priced | differing).items():
        book, is_late = accounts[name].book(symbol), partition_of(name, count) in late
        if line.price is not None:
            is_marked = book.is_marked_by_hand and exact(book.mark or 0.0) == exact(line.price)
            line.mark_outcome = "pending" if is_late else "marked" if is_marked else "not used"
        if line.outcome != "differs":
            continue
        if is_late:
            line.outcome = "pending"
        elif (name, symbol) not in refusals and (book.stated_at or 0) >= sent_at:
            line.outcome, line.note = "loaded", ""
        else:
            line.outcome = "refused"
            line.note = refusals.get((name, symbol), "the shield read it and did not load it: see the alerts")
    return late
