"""Sets a statement against the ledger, and loads the positions that differ."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from stream_shield.engine.views import AccountView, BookView
from stream_shield.errors import InputError
from stream_shield.files.statements import Row
from stream_shield.kafka.connection import Connection, now, partition_of
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import exact
from stream_shield.model.messages import Execution
from stream_shield.operations.projection import read_projections
from stream_shield.operations.sending import submit_reports


@dataclass(frozen=True)
class Choices:
    account: str | None = None
    broker_account: str | None = None
    """What the file calls `account`, if not the same."""
    other_symbols: Literal["load", "skip"] | None = None
    flatten_unlisted: bool = False
    as_of: int | None = None


class Line(Struct):
    """One book. `ledger` is None while its position is unknown, and `statement` where the file does not list it."""

    account: str
    symbol: str
    ledger: float | None
    statement: float | None
    as_of: int | None
    outcome: Literal["same", "differs", "kept", "skipped", "refused", "loaded", "pending"]
    note: str = ""


def reconcile(connection: Connection, rows: list[Row], choices: Choices) -> list[Line]:
    """A line for each row, and for each held or unknown book that the file leaves out of its accounts."""
    accounts = {
        name: a for projection in read_projections(connection) for name, a in projection.ledger.accounts().items()
    }
    lines: list[Line] = []
    for name, own in _by_account(rows, accounts, choices).items():
        lines += _account_lines(accounts[name], own, choices)
    return lines


class _Names:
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


def _by_account(rows: list[Row], accounts: dict[str, AccountView], choices: Choices) -> dict[str, list[Row]]:
    names = _Names(accounts)
    if (chosen := choices.account) is not None:
        if chosen not in accounts:
            raise InputError(f"--account {chosen!r} is not in the limits")
        listed_as = _Names({*accounts, alias} if (alias := choices.broker_account) else accounts)
        own = [r for r in rows if r.account is None or listed_as.find(r.account, r.line) == (alias or chosen)]
        if rows and not own:
            raise InputError(f"no row is of {alias or chosen!r}: give the file's name for it with --broker-account")
        if not own and not (choices.flatten_unlisted and choices.as_of is not None):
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


def _account_lines(account: AccountView, rows: list[Row], choices: Choices) -> Iterator[Line]:
    books = {book.symbol: book for book in account.books()}
    names = _Names(books)
    seen: dict[str, int] = {}
    for row in rows:
        symbol = names.find(row.symbol, row.line) or row.symbol
        if seen.setdefault(symbol, row.line) != row.line:
            raise InputError(
                f"lines {seen[symbol]} and {row.line} both give {account.name}/{symbol}: net them into one"
            )
        if symbol in books:
            yield _line(books[symbol], row.position, row.as_of)
        elif choices.other_symbols == "skip" or not row.position:
            yield Line(account.name, symbol, None, row.position, row.as_of, "skipped", "not in the limits")
        elif choices.other_symbols == "load":
            yield _line(account.book(symbol), row.position, row.as_of, _unlisted_note(account))
        else:
            raise InputError(
                f"line {row.line}: {account.name} has no book in {symbol!r}: "
                "correct the symbol, or give --other-symbols load or --other-symbols skip"
            )
    as_of = min((row.as_of for row in rows), default=choices.as_of or 0)
    for symbol, book in books.items():
        if symbol not in seen and (book.is_held or (book.position is None and (book.is_listed or book.is_lost))):
            if choices.flatten_unlisted:
                yield _line(book, 0.0, as_of, "not in the file, so flat")
            else:
                yield Line(account.name, symbol, book.position, None, None, "kept", "not in the file")


def _unlisted_note(account: AccountView) -> str:
    blinds = ", so it has no mark and the account may only reduce until it is listed" * account.limits.has_portfolio
    return f"not in the limits{blinds}"


def _line(book: BookView, position: float, as_of: int, note: str = "") -> Line:
    line = Line(book.account, book.symbol, book.position, position, as_of, "differs", note)
    if why := book.why_outdated(as_of):
        line.outcome, line.note = "refused", why
    elif book.position is not None and exact(book.position) == exact(position):
        line.outcome = "same"
    elif book.account_limits.trusts_proposals:
        line.note = "the policy's next current_inventory will replace it"
    return line


def load(connection: Connection, lines: list[Line], by: str, reason: str, seconds: float) -> list[int]:
    """Send the lines that differ, and set each one's outcome. Returns the partitions that have not answered."""
    sent, at = {(line.account, line.symbol): line for line in lines if line.outcome == "differs"}, now()
    reports = [
        Execution(account, symbol, "POSITION", at, position=line.statement, as_of=line.as_of, by=by, reason=reason)
        for (account, symbol), line in sent.items()
    ]
    alerts, late = submit_reports(connection, reports, seconds)
    count = connection.require("executions")
    for line in sent.values():
        if partition_of(line.account, count) in late:
            line.outcome = "pending"
        else:
            line.outcome, line.note = "refused", "the shield read it and did not load it: see the alerts"
    for alert in alerts:
        if (answered := sent.get((alert.account or "", alert.symbol or ""))) is not None and alert.by == by:
            if alert.kind == AlertKind.POSITION_LOADED:
                answered.outcome, answered.note = "loaded", ""
            elif alert.kind == AlertKind.POSITION_REFUSED:
                answered.outcome, answered.note = "refused", alert.message
    return late
